"""Each recording's mean spectrum, and the faults of its sensor."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from codegen.ir import Array
from modelzoo.cache import cached_folder, code_key, content_key
from modelzoo.data.layout import Recording
from modelzoo.data.samples import Samples

FAULTS = ("silent", "clipped", "wrapped")
BANDS, MOST_FRAMES, LONGEST_FRAME, FLOOR = 32, 128, 512, 1e-10
LEAST_CLIPPED, CLIPPED_SHARE, PILED_UP = 8, 0.002, 5


@dataclass(frozen=True, eq=False)
class Profiles:
    spectra: dict[Recording, Array]  # (channels, bands) in dB
    faults: dict[Recording, Array]  # (channels, FAULTS), true or false


def profile_recordings(samples: Samples) -> Profiles:
    size = int(np.clip(np.median(list(map(len, samples.of.values()))) // 2, 8, LONGEST_FRAME))

    def fill(folder: Path) -> None:
        spectra, faults = zip(*((_spectrum(rows, size), _faults(rows)) for rows in samples.of.values()), strict=True)
        np.savez(folder / "profiles.npz", spectra=spectra, faults=faults)

    with np.load(
        cached_folder("profiles", content_key(samples.key, size, code_key()), fill) / "profiles.npz"
    ) as stored:
        return Profiles(*(dict(zip(samples.of, stored[name], strict=True)) for name in ("spectra", "faults")))


def _spectrum(rows: Array, size: int) -> Array:
    starts = np.linspace(0, max(len(rows) - size, 0), min(MOST_FRAMES, 1 + 2 * len(rows) // size), dtype=int)
    frames = rows[(starts[:, None] + np.arange(size)) % len(rows)].astype(np.float64)
    lines = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(size)[:, None], axis=1)[:, 1:]
    edges = np.unique(np.geomspace(1, lines.shape[1], BANDS, endpoint=False).astype(int)) - 1
    power = np.add.reduceat((lines.real**2 + lines.imag**2).mean(axis=0), edges).T
    return np.asarray(10 * np.log10(power + FLOOR * (power.max(axis=1, keepdims=True) + FLOOR)))


def _faults(rows: Array) -> list[tuple[bool, bool, bool]]:
    found = []
    for channel in np.ascontiguousarray(rows.T):
        low, high = channel.min(), channel.max()
        clipped = low < high and (_piles_up(channel, high) or _piles_up(channel, low))
        found.append((low == high, clipped, low < high and _wraps(channel, low, high)))
    return found


def _piles_up(channel: Array, end: float) -> bool:
    """Far more samples lie at that end than at the next value, so coarse steps alone are no fault."""
    count = np.count_nonzero(at_end := channel == end)
    if count < max(LEAST_CLIPPED, CLIPPED_SHARE * len(channel)):
        return False
    distances = np.abs(channel[~at_end] - end)
    return bool(len(distances) > count / 4 and count > PILED_UP * np.count_nonzero(distances == distances.min()))


def _wraps(channel: Array, low: float, high: float) -> bool:
    """Now and then it leaps from end to end, but it seldom steps half as far. A spike or a square wave is no wrap."""
    steps = np.abs(np.diff(channel))
    if (leaps := np.count_nonzero(steps > 0.8 * (high - low))) < 2:
        return False
    strides = np.count_nonzero(steps > 0.4 * (high - low)) - leaps
    between = np.mean(np.abs(channel - (high + low) / 2) < 0.3 * (high - low))
    return bool(leaps > 2 * strides and leaps < len(steps) / 4 and between > 0.2)
