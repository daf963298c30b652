"""A window's statistics in integers, as the device gathers them frame by frame."""

from dataclasses import dataclass

import numpy as np

from codegen.fixed_mel import COARSE_SHIFT, cepstrum_shift
from codegen.fixed_point import FIX_LIMIT, bit_length
from codegen.ir import Array
from feature_extraction.spec import FeatureSpec, Step
from feature_extraction.statistics import SLOPE_DIVISOR, SLOPE_FRAMES, slopes


@dataclass(frozen=True)
class PeakOffset:
    """The sums of the first `features` lose (the peak's level * `gain`) >> `shift`."""

    features: int
    gain: int
    shift: int


def peak_offset(spec: FeatureSpec) -> PeakOffset | None:
    if not spec.has(Step.PEAK_NORMALIZE):
        return None
    gain = 2 * spec.frames_per_window  # a power has twice an amplitude's logarithm
    if spec.has(Step.DCT):
        return PeakOffset(1, gain * spec.mel_filters, cepstrum_shift(spec.mel_filters))
    return PeakOffset(spec.features_per_frame, gain, 0)


def statistic_factor(spec: FeatureSpec) -> int:
    """Scales up the sums of a short window, so that standardisation can resolve them."""
    return max(256 // spec.frames_per_window, 1)


def statistic_gains(spec: FeatureSpec) -> Array:
    """What one unit of each of the four is worth in units of a frame's feature."""
    counts = (spec.frames_per_window, (spec.frames_per_window - SLOPE_FRAMES + 1) * SLOPE_DIVISOR)
    return np.asarray(2**COARSE_SHIFT / statistic_factor(spec) / np.repeat(counts, 2))


def summarise(spec: FeatureSpec, frames: Array) -> Array:
    """(windows, channels, features and any peak, frames) to (windows, channels, 4 * features)."""
    coarse = frames.astype(np.int64) >> COARSE_SHIFT
    values, parts = np.moveaxis(coarse[:, :, : spec.features_per_frame], -1, 0), []
    for series in (values, slopes(values)):
        total, squares = series.sum(axis=0), np.square(series).sum(axis=0).astype(np.uint64)
        parts += [total, _root(squares * np.uint64(len(series)) - np.square(total.astype(np.uint64)))]
    if offset := peak_offset(spec):
        parts[0][..., : offset.features] -= (coarse[:, :, -1:].max(axis=-1) * offset.gain) >> offset.shift
    return np.asarray(np.clip(np.concatenate(parts, axis=-1) * statistic_factor(spec), -FIX_LIMIT, FIX_LIMIT), np.int32)


def _root(values: Array) -> Array:
    """To 16 bits."""
    drop = (bit_length((values >> np.uint64(32)).astype(np.int64)) + 1) // 2
    return np.asarray(np.sqrt(values >> (2 * drop).astype(np.uint64)).astype(np.int64) << drop)
