"""Finds held-out recordings that are training ones again: louder, noisier, shifted or saved another way."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft
from sklearn.neighbors import NearestNeighbors

from codegen.ir import Array
from modelzoo.data.layout import Recording
from modelzoo.data.profiles import Profiles
from modelzoo.data.samples import Samples
from modelzoo.data.split import Segment
from modelzoo.errors import some_of
from modelzoo.reporter import Reporter

NEIGHBOURS, MOST_ROWS, PIECE_ROWS, MOST_PIECES = 3, 1 << 15, 32, 9
LEAST_LIKENESS, CHANCE_DEVIATIONS = 0.35, 10
SURE_LIKENESS = 0.75  # short recordings of a very steady machine can come close to it
NOISE_FLOOR = 1e-9  # of the strongest line; below it lies only leakage, which any two recordings share


@dataclass(frozen=True)
class NearCopy:
    held_out: Recording
    original: Recording
    likeness: float

    def __str__(self) -> str:
        return f"{self.held_out.name} (like {self.original.name})"


def find_near_copies(splits: dict[str, list[Segment]], samples: Samples, profiles: Profiles) -> list[NearCopy]:
    """The nearest spectra name the candidates, and the waveforms decide."""
    trained = [each.recording for each in splits["train"]]
    others = list({each.recording for name in ("val", "test") for each in splits[name]} - set(trained))
    if not trained or not others:
        return []

    def shapes(recordings: list[Recording]) -> Array:
        spectra = np.array([profiles.spectra[each].ravel() for each in recordings])
        return np.asarray(spectra - spectra.mean(axis=1, keepdims=True))

    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(trained)), algorithm="brute").fit(shapes(trained))
    found = [
        NearCopy(each, trained[at], likeness(samples.of[each][:MOST_ROWS], samples.of[trained[at]][:MOST_ROWS]))
        for each, nearest in zip(others, search.kneighbors(shapes(others), return_distance=False), strict=True)
        for at in nearest
    ]
    return sorted((each for each in found if each.likeness), key=str)


def without_near_copies(
    splits: dict[str, list[Segment]], found: list[NearCopy], reporter: Reporter
) -> dict[str, list[Segment]]:
    sure = {each.held_out: each for each in found if each.likeness > SURE_LIKENESS}
    if sure:
        reporter.warn(
            f"these held-out recordings repeat training ones, so they are not used: {some_of(sure.values())}."
        )
    return {name: [each for each in segments if each.recording not in sure] for name, segments in splits.items()}


@lru_cache(16)
def _taper(count: int, ramps: float) -> Array:
    """Tukey's window, without the import of scipy.signal."""
    return np.asarray(np.sin(np.pi * np.minimum(np.bartlett(count) / ramps, 1) / 2) ** 2)


def likeness(first: Array, second: Array) -> float:
    """Up to 1, and 0 where they do not match. Any two recordings with a loud click do, but only around the click."""
    size, channel = fft.next_fast_len(len(first) + len(second), real=True), np.argmax(list(map(np.ptp, first.T)))
    first, second = first[:, channel], second[:, channel]
    by_lag = np.abs(_whitened_correlation(first, second, size, ramps=0.2))
    if (peak := float(by_lag[lag := int(by_lag.argmax())])) <= max(LEAST_LIKENESS, CHANCE_DEVIATIONS / np.sqrt(size)):
        return 0
    first, second = (first[lag:], second) if lag < len(first) else (first, second[size - lag :])
    shared = min(len(first), len(second))
    pieces = (np.array_split(each[:shared], np.clip(shared // PIECE_ROWS, 1, MOST_PIECES)) for each in (first, second))
    matches = [
        abs(_whitened_correlation(one, other, len(one), ramps=1)[0])
        for one, other in zip(*pieces, strict=True)
        if len(one) and np.ptp(one) and np.ptp(other)
    ]
    return peak if matches and np.median(matches) > peak / 2 else 0


def _whitened_correlation(first: Array, second: Array, size: int, ramps: float) -> Array:
    """The phase transform weighs all frequencies alike: a machine's tones repeat, but not its noise."""
    signals = ((each - each.mean()) * _taper(len(each), ramps) / (np.ptp(each) or 1) for each in (first, second))
    spectra = [fft.rfft(each.astype(np.float32), size) for each in signals]
    level = np.abs(cross := spectra[0] * spectra[1].conj())
    return np.asarray(fft.irfft(cross / (level + (NOISE_FLOOR * level.max() or 1)), size))
