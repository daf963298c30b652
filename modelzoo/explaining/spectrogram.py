"""Any front end's features as a spectrogram, and their attribution as a heat map of the same shape."""

import numpy as np
import scipy.fft

from codegen.ir import Array
from feature_extraction.frames import dct_matrix
from feature_extraction.spec import FeatureSpec, Step
from feature_extraction.statistics import SLOPE_FRAMES, slopes

TINY = 1e-12


class Spectrogram:
    """Arrays have a frame's features, or its bands, along their last axis."""

    def __init__(self, spec: FeatureSpec) -> None:
        self._spec, rate = spec, spec.sampling_rate / spec.decimation
        self._of_samples = not (spec.has(Step.MEL) or spec.has(Step.FFT_FE))
        self.is_window = not (self._of_samples or spec.has(Step.DCT) or spec.has(Step.STATISTICS))
        if spec.has(Step.MEL):
            corners = spec.mel_bank.edges * rate / spec.mel_bank.fft_size
            edges = (corners[:-1] + corners[1:]) / 2
        elif self._of_samples:
            edges = (np.arange(spec.band_count // 2 + 2) - 0.5) * rate / (spec.band_count * spec.band_width)
        else:
            lines = spec.first_value + spec.band_width * np.arange(spec.band_count + 1) - 0.5
            centres = (lines[:-1] + lines[1:]) / 2
            own = centres[: max(1, int(np.sum(centres <= spec.frame_size / 2)))]
            # The upper half of a whole DFT mirrors the lower, and moments belong to every frequency.
            places = np.interp(np.minimum(centres, spec.frame_size - centres), own, np.arange(len(own)))
            self._places, edges = places.round().astype(int), lines[: len(own) + 1] * rate / spec.frame_size
        self.edges = edges.clip(0, rate / 2)  # in hertz, or without a sampling rate in cycles per row

    def levels(self, features: Array) -> Array:
        """On a logarithmic scale, or PCEN's."""
        spec = self._spec
        if self._of_samples:
            centred = features - features.mean(axis=-1, keepdims=True)
            return np.asarray(np.log(np.abs(scipy.fft.rfft(centred * np.hanning(spec.band_count))) + TINY))
        bands = self._uncoded(features)[..., : len(self.edges) - 1]
        return bands if spec.has(Step.LOG_DB) or spec.has(Step.PCEN) else np.log(bands + TINY)

    def heat(self, weights: Array, changes: Array, frames: Array) -> Array:
        """`weights` and `changes` are in the units of features, and `frames` those that the windows were made from.

        Each is (windows, channels, frames, features). Every step keeps the sum of weights times changes.
        """
        if not self._spec.has(Step.STATISTICS):
            return self._by_band(weights, changes)
        weights, changes = (each.reshape(*frames.shape[:2], 4, 1, -1) for each in (weights, changes))
        totals, swings = weights * changes, frames - frames.mean(axis=2, keepdims=True)
        margins = ((0, 0), (0, 0), (SLOPE_FRAMES // 2,) * 2, (0, 0))
        steps = np.pad(np.moveaxis(slopes(np.moveaxis(frames, 2, 0)), 0, 2), margins)
        heat = self._by_band(weights[:, :, 0] / frames.shape[2], swings + changes[:, :, 0])
        # The other statistics go to the frames that stray furthest.
        for total, series in ((totals[:, :, 1], swings), (totals[:, :, 2:].sum(axis=2), steps)):
            heat += self._by_band(total * series / (np.square(series).sum(axis=2, keepdims=True) + TINY), series)
        return heat

    def _uncoded(self, features: Array) -> Array:
        spec = self._spec
        return features @ dct_matrix(spec.mel_filters, spec.band_count).T if spec.has(Step.DCT) else features

    def _by_band(self, weights: Array, changes: Array) -> Array:
        """The DCT and the DFT are orthogonal, so a sum of products is the same on either side of them."""
        count = self._spec.band_count
        if self._spec.has(Step.MEL):
            return np.asarray(self._uncoded(weights) * self._uncoded(changes))
        if self._of_samples:
            mirrored = np.where(2 * np.arange(count // 2 + 1) % count, 2, 1)
            return np.asarray((scipy.fft.rfft(weights).conj() * scipy.fft.rfft(changes)).real * mirrored / count)
        products, bands = weights * changes, len(self.edges) - 1
        heat = products[..., :bands] + products[..., count:].sum(axis=-1, keepdims=True) / bands
        np.add.at(heat.T, self._places[bands:], products[..., bands:count].T)
        return np.asarray(heat)
