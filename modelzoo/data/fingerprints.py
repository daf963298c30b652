"""Hashes of short stretches of a recording before resampling, by which a copy or an excerpt is known again."""

import numpy as np

from codegen.ir import Array
from modelzoo.data.clock import SECONDS, Clock

FILE = "fingerprints.npy"
STRETCH, SECONDS_APART = 32, 0.2
AT_ONCE = 4096
LEAST_VALUES = 8  # a flatter stretch may occur anywhere
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _hashes(rows: Array, step: int) -> tuple[Array, Array]:
    """Of the stretch at every step-th row, and those stretches."""
    stretches = np.lib.stride_tricks.sliding_window_view(rows, min(STRETCH, len(rows)), axis=0)[::step]
    weights = np.full(stretches[0].size, MULTIPLIER).cumprod()
    parts = (
        stretches[at : at + AT_ONCE].astype(np.float32, order="C") + np.float32(0)
        for at in range(0, len(stretches), AT_ONCE)
    )
    return np.concatenate([each.view(np.uint32).reshape(len(each), -1) @ weights for each in parts]), stretches


def fingerprints_of(rows: Array, clock: Clock | None) -> Array:
    """An excerpt holds one of the stretches if it has 64 rows and, where the rate is known, 0.4 s."""
    step = int(clock.slowest * SECONDS_APART) if clock and clock.unit == SECONDS else 0
    hashes, stretches = _hashes(rows, max(STRETCH, step))
    return np.asarray(hashes[np.count_nonzero(np.diff(np.sort(stretches), axis=2), axis=2).sum(axis=1) >= LEAST_VALUES])


def is_known(rows: Array, fingerprints: Array) -> bool:
    hashes = _hashes(rows, 1)[0]
    return bool(
        len(fingerprints) and (fingerprints.take(np.searchsorted(fingerprints, hashes), mode="clip") == hashes).any()
    )
