"""The float definition of the features."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from feature_extraction.spec import FeatureSpec, Step
from feature_extraction.statistics import summarise
from feature_extraction.vibration import envelope, moment_levels

Array = NDArray[Any]
VALUES_AT_ONCE = 1 << 16  # they stay in the processor's cache


def split_frames(spec: FeatureSpec, samples: Array) -> Array:
    """(rows, channels) to a view of (frames, channels, frame_size). An incomplete tail is dropped."""
    return sliding_window_view(samples[:: spec.decimation], spec.frame_size, axis=0)[:: spec.hop]


def frame_features(spec: FeatureSpec, frames: Array) -> Array:
    """(frames, channels, frame_size) to (frames, channels, features). PEAK_NORMALIZE adds the peak's level."""
    batch = 1 + VALUES_AT_ONCE // frames[0].size
    batches = (frames[at : at + batch] for at in range(0, len(frames), batch))
    if not spec.has(Step.MEL):
        return np.concatenate([_band_features(spec, each) for each in batches])
    powers = spec.log_threshold + np.concatenate(
        list(_mel_powers(spec, batches, (min(batch, len(frames)), frames.shape[1])))
    )
    levels = _pcen(spec, powers) if spec.has(Step.PCEN) else spec.units_per_octave * np.log2(powers)
    if spec.has(Step.DCT):
        levels = np.tensordot(levels, _dct_matrix(spec.mel_filters, spec.features_per_frame), 1)
    if spec.has(Step.PEAK_NORMALIZE):
        peaks = np.maximum(frames.max(axis=-1), -frames.min(axis=-1))[..., None] / spec.scale
        levels = np.concatenate([levels, spec.units_per_octave * np.log2(peaks + math.sqrt(spec.log_threshold))], -1)
    return np.asarray(levels)


def _mel_powers(spec: FeatureSpec, batches: Iterable[Array], largest: tuple[int, int]) -> Iterator[Array]:
    bank = spec.mel_bank
    padded, window = np.zeros((*largest, bank.fft_size), np.float32), (bank.window / spec.scale).astype(np.float32)
    weights = bank.weights.astype(np.float32)
    for frames in batches:
        np.multiply(frames, window, out=padded[: len(frames), :, : spec.frame_size], casting="same_kind")
        parts = scipy.fft.rfft(padded[: len(frames)]).view(np.float32).ravel()
        parts *= parts
        yield ((parts[::2] + parts[1::2]).reshape(-1, len(weights)) @ weights).reshape(*frames.shape[:2], -1)


def _pcen(spec: FeatureSpec, powers: Array) -> Array:
    """The smoother starts from a recording's first frame."""
    from scipy.signal import lfilter  # it takes half a second to import

    weight, bias = spec.pcen_weight, spec.pcen_bias
    smoothed, _ = lfilter([weight], [1, weight - 1], powers, axis=0, zi=(1 - weight) * powers[:1])
    return np.asarray((powers / smoothed**spec.pcen_gain + bias) ** spec.pcen_power - bias**spec.pcen_power)


@lru_cache
def _dct_matrix(filters: int, count: int) -> Array:
    return np.asarray(scipy.fft.dct(np.eye(filters), norm="ortho")[:, :count], np.float32)


def _band_features(spec: FeatureSpec, frames: Array) -> Array:
    values = frames.astype(np.float64)
    if spec.has(Step.ENVELOPE):
        values = envelope(spec, values)
    if spec.has(Step.WINDOWING):
        values *= np.hanning(spec.frame_size)
    if spec.centred:
        values -= values.mean(axis=-1, keepdims=True)
    if spec.has(Step.FFT_FE):
        lines = np.arange(spec.value_count)
        values = np.abs(np.fft.rfft(values))[..., np.minimum(lines, spec.frame_size - lines)]
    elif spec.has(Step.ABS):
        values = np.abs(values)
    starts = spec.first_value + spec.band_width * np.arange(spec.band_count)
    end = min(spec.value_count, starts[-1] + spec.band_width)
    bands = np.add.reduceat(values[..., :end], starts, axis=-1) * spec.band_gain
    bands = spec.units_per_octave * np.log2(bands + spec.log_threshold) if spec.has(Step.LOG_DB) else bands
    return np.concatenate([bands, moment_levels(spec, frames)], axis=-1) if spec.has(Step.MOMENTS) else bands


def level_response(spec: FeatureSpec) -> Array:
    """What each mel feature gains when every filter's level rises by 1."""
    first = np.arange(spec.features_per_frame) == 0
    return np.asarray(first * math.sqrt(spec.mel_filters) if spec.has(Step.DCT) else np.ones(len(first)))


def window_frames(spec: FeatureSpec, features: Array) -> Array:
    """(frames, channels, features) to a view of (windows, channels, features, frames), oldest frame first."""
    first = spec.first_window_end - spec.frames_per_window + 1
    return sliding_window_view(features, spec.frames_per_window, axis=0)[first :: spec.window_step]


def join_windows(spec: FeatureSpec, features: Array) -> Array:
    """(frames, channels, features) to (windows, *window_shape)."""
    frames = window_frames(spec, features)
    if not spec.has(Step.STATISTICS):
        return frames.swapaxes(2, 3).reshape(-1, *spec.window_shape)
    statistics = summarise(np.ascontiguousarray(frames[:, :, : spec.features_per_frame].transpose(3, 0, 1, 2)))
    if spec.has(Step.PEAK_NORMALIZE):  # dividing samples by their peak lowers each power by its square
        statistics[:, :, 0] -= 2 * frames[:, :, -1:].max(axis=-1) * level_response(spec)
    return statistics.reshape(-1, *spec.window_shape)


def extract(spec: FeatureSpec, samples: Array) -> Array:
    """Every window of one recording of (rows, channels)."""
    samples = samples.astype(np.float32) if spec.has(Step.MEL) else samples  # it holds 24-bit audio exactly
    return join_windows(spec, frame_features(spec, split_frames(spec, samples)))


def gain_response(spec: FeatureSpec) -> Array:
    """What a decibel of gain adds to each logarithmic feature of a window that lies well above `log_threshold`."""
    loud = np.random.default_rng(0).normal(0, 1e4 * spec.scale, (spec.rows_for(1), spec.channels))
    return np.asarray((extract(spec, 10 * loud) - extract(spec, loud))[0] / 20)
