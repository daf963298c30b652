"""Finds held-out recordings that are training ones again: louder, noisier, shifted or saved another way."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import fft
from sklearn.neighbors import NearestNeighbors

from codegen.ir import Array
from modelzoo.auditing.findings import Finding
from modelzoo.data.layout import Recording
from modelzoo.errors import some_of
from modelzoo.preparation import Prepared

NEIGHBOURS, MOST_ROWS = 3, 1 << 15
LEAST_LIKENESS, CHANCE_DEVIATIONS = 0.35, 10
NOISE_FLOOR = 1e-9  # of the strongest line; below it lies only leakage, which any two recordings share


def near_copies(data: Prepared) -> Iterator[Finding]:
    """The nearest spectra name the candidates, and the waveforms decide."""
    trained = [each.recording for each in data.windows["train"].segments]
    held_out = {each.recording: None for name in ("val", "test") for each in data.windows[name].segments}
    others = list(held_out.keys() - set(trained))
    if not trained or not others:
        return

    def shapes(recordings: list[Recording]) -> Array:
        spectra = np.array([data.profiles.spectra[each].ravel() for each in recordings])
        return np.asarray(spectra - spectra.mean(axis=1, keepdims=True))

    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(trained)), algorithm="brute").fit(shapes(trained))
    pairs = sorted(
        (each.name, trained[at].name)
        for each, nearest in zip(others, search.kneighbors(shapes(others), return_distance=False), strict=True)
        for at in nearest
        if same_signal(data.samples.of[each][:MOST_ROWS], data.samples.of[trained[at]][:MOST_ROWS])
    )
    if pairs:
        yield Finding(
            "near duplicates",
            "held-out recordings repeat training ones, which flatters the score. Remove them, or give them one group: "
            f"{some_of((f'{copy} = {original}' for copy, original in pairs), 2)}.",
            list(dict.fromkeys(name for pair in pairs for name in pair)),
        )


@lru_cache(16)
def _taper(count: int) -> Array:
    return np.asarray(np.sin(np.pi * np.minimum(5 * np.bartlett(count), 1) / 2) ** 2)


def same_signal(first: Array, second: Array) -> bool:
    """The phase transform weighs all frequencies alike: a machine's tones repeat, but its noise does not."""
    size, channel = fft.next_fast_len(len(first) + len(second), real=True), np.argmax(list(map(np.ptp, first.T)))
    signals = (each[:, channel] - each[:, channel].mean() for each in (first, second))
    spectra = [fft.rfft((each * _taper(len(each)) / (np.ptp(each) or 1)).astype(np.float32), size) for each in signals]
    cross = spectra[0] * spectra[1].conj()
    if not (strongest := (level := np.abs(cross)).max()):
        return False
    peak = np.abs(fft.irfft(cross / (level + NOISE_FLOOR * strongest), size)).max()
    return bool(peak > max(LEAST_LIKENESS, CHANCE_DEVIATIONS / np.sqrt(size)))
