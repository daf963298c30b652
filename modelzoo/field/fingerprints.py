"""Hashes of short stretches of the training samples, by which a copy or an excerpt of them is known again."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from codegen.ir import Array
from feature_extraction.spec import FeatureSpec

FILE = "fingerprints.npy"
STRETCH = 32  # rows
LEAST_VALUES = 8  # a flatter stretch may occur anywhere
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _hashes(rows: Array, step: int) -> tuple[Array, Array]:
    """Of the stretch at every step-th row, and those stretches."""
    stretches = np.lib.stride_tricks.sliding_window_view(rows, min(STRETCH, len(rows)), axis=0)[::step]
    hashes = np.zeros(len(stretches), np.uint64)
    for channel, row in np.ndindex(stretches.shape[1:]):
        hashes = (hashes + (stretches[:, channel, row] + 0.0).astype(np.float32).view(np.uint32)) * MULTIPLIER
    return hashes, stretches


def save_fingerprints(folder: Path, recordings: Iterable[Array], spec: FeatureSpec) -> None:
    """An excerpt that is a window long, or 64 rows if that is more, holds one of the stretches."""
    kept = []
    for rows in recordings:
        hashes, stretches = _hashes(rows, max(STRETCH, spec.rows_for(1) - STRETCH))
        kept.append(hashes[np.count_nonzero(np.diff(np.sort(stretches), axis=2), axis=2).sum(axis=1) >= LEAST_VALUES])
    np.save(folder / FILE, np.unique(np.concatenate(kept)))


def is_known(rows: Array, fingerprints: Array) -> bool:
    hashes = _hashes(rows, 1)[0]
    return bool(
        len(fingerprints) and (fingerprints.take(np.searchsorted(fingerprints, hashes), mode="clip") == hashes).any()
    )
