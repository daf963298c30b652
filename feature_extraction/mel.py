"""Slaney's mel filters, as librosa has them by default: triangles of equal area on a power spectrum."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
KNEE_HZ, KNEE_MEL = 1000, 15  # linear below, logarithmic above
LOG_STEP = math.log(6.4) / 27


def _to_mel(hertz: float) -> float:
    return KNEE_MEL * hertz / KNEE_HZ if hertz < KNEE_HZ else KNEE_MEL + math.log(hertz / KNEE_HZ) / LOG_STEP


@dataclass(frozen=True)
class MelBank:
    filters: int
    lowest: float
    highest: float
    rate: float
    frame_size: int

    @property
    def fft_size(self) -> int:
        """A frame is padded with zeros to a power of two."""
        return 1 << (self.frame_size - 1).bit_length()

    @cached_property
    def window(self) -> Array:
        return np.hanning(self.frame_size + 1)[:-1]

    @cached_property
    def edges(self) -> Array:
        """In lines. Filter j rises from edge j to the next, and falls to the one after."""
        mels = np.linspace(_to_mel(self.lowest), _to_mel(self.highest), self.filters + 2)
        hertz = KNEE_HZ * np.where(mels < KNEE_MEL, mels / KNEE_MEL, np.exp(LOG_STEP * (mels - KNEE_MEL)))
        return np.asarray(np.round(hertz * self.fft_size / self.rate, 9))

    @property
    def heights(self) -> Array:
        return np.asarray(2 * self.fft_size / self.rate / (self.edges[2:] - self.edges[:-2]))

    @cached_property
    def weights(self) -> Array:
        """(lines, filters)"""
        lines, edges = np.arange(self.fft_size // 2 + 1), self.edges
        triangles = [np.interp(lines, edges[index : index + 3], [0, 1, 0]) for index in range(self.filters)]
        return np.asarray(np.transpose(triangles) * self.heights)
