"""The float definition of the features."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from feature_extraction.mel import MelBank
from feature_extraction.spec import FeatureSpec, Step
from feature_extraction.statistics import summarise
from feature_extraction.vibration import envelope, moment_levels

Array = NDArray[Any]
VALUES_AT_ONCE = 1 << 16  # they stay in the processor's cache


def split_frames(spec: FeatureSpec, samples: Array) -> Array:
    """(rows, channels) to a view of (frames, channels, frame_size). An incomplete tail is dropped."""
    return sliding_window_view(samples[:: spec.decimation], spec.frame_size, axis=0)[:: spec.hop]


def frame_features(spec: FeatureSpec, frames: Array) -> Array:
    """(frames, channels, frame_size) to (frames, channels, features)."""
    batch = 16 * (VALUES_AT_ONCE // frames[0].size // 16) or 1  # the FFT takes several frames in each vector
    batches = [frames[at : at + batch] for at in range(0, len(frames), batch)]
    if not spec.has(Step.MEL):
        return np.concatenate([_band_features(spec, each) for each in batches])
    if spec.has(Step.PCEN):
        return _pcen(spec, np.concatenate(list(_mel_powers(spec, batches))).reshape(*frames.shape[:2], -1))
    levels = (spec.units_per_octave * np.log2(powers) for powers in _mel_powers(spec, batches))
    if spec.has(Step.DCT):
        levels = (each @ dct_matrix(spec.mel_filters, spec.features_per_frame) for each in levels)
    return np.concatenate(list(levels)).reshape(*frames.shape[:2], -1)


def _mel_powers(spec: FeatureSpec, batches: list[Array]) -> Iterator[Array]:
    """(frames * channels, filters) for each batch, with the floor."""
    bank = spec.mel_bank
    padded = np.zeros((*batches[0].shape[:2], bank.fft_size), np.float32)
    window = (bank.window / spec.scale).astype(np.float32)
    for frames in batches:
        np.multiply(frames, window, out=padded[: len(frames), :, : spec.frame_size], casting="same_kind")
        parts = scipy.fft.rfft(padded[: len(frames)].reshape(-1, bank.fft_size).T, axis=0).view(np.float32)
        parts *= parts
        sums = _sparse_weights(bank) @ parts
        yield (sums[:, ::2] + sums[:, 1::2] + spec.log_threshold).T


@lru_cache
def _sparse_weights(bank: MelBank) -> Any:
    """A dense product would wait for BLAS threads, which is slow where the other cores are busy."""
    return scipy.sparse.csr_array(bank.weights.T.astype(np.float32))


def _pcen(spec: FeatureSpec, powers: Array) -> Array:
    """The smoother starts from a recording's first frame."""
    from scipy.signal import lfilter  # it takes half a second to import

    weight, bias = spec.pcen_weight, spec.pcen_bias
    smoothed, _ = lfilter([weight], [1, weight - 1], powers, axis=0, zi=(1 - weight) * powers[:1])
    return np.asarray((powers / smoothed**spec.pcen_gain + bias) ** spec.pcen_power - bias**spec.pcen_power)


@lru_cache
def dct_matrix(filters: int, count: int) -> Array:
    return np.asarray(scipy.fft.dct(np.eye(filters), norm="ortho")[:, :count], np.float32)


def _band_features(spec: FeatureSpec, frames: Array) -> Array:
    frames = np.asarray(frames, np.float64)
    values = frames.copy("K")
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
    statistics = summarise(np.ascontiguousarray(frames.transpose(3, 0, 1, 2)))
    return statistics.reshape(-1, *spec.window_shape)


def extract(spec: FeatureSpec, samples: Array) -> Array:
    """Every window of one recording of (rows, channels)."""
    samples = np.asarray(samples, np.float32 if spec.has(Step.MEL) else None)  # it holds 24-bit audio exactly
    windows = join_windows(spec, frame_features(spec, split_frames(spec, samples)))
    if spec.has(Step.PEAK_NORMALIZE):  # dividing samples by their peak lowers each power by its square
        means = windows.reshape(-1, spec.channels, 4, spec.features_per_frame)[:, :, 0]
        means -= 2 * _peak_levels(spec, samples)[..., None] * level_response(spec)
    return windows


def _peak_levels(spec: FeatureSpec, samples: Array) -> Array:
    """(windows, channels)"""
    rows = (spec.frames_per_window - 1) * spec.hop + spec.frame_size
    clips = sliding_window_view(samples[:: spec.decimation], rows, axis=0)[:: spec.window_step * spec.hop]
    if spec.hop > spec.frame_size:  # the device never sees the rows between frames
        clips = clips[..., np.arange(rows) % spec.hop < spec.frame_size]
    peaks = np.maximum(clips.max(axis=-1), -clips.min(axis=-1)) / spec.scale
    return np.asarray(spec.units_per_octave * np.log2(peaks + math.sqrt(spec.log_threshold)))


def gain_response(spec: FeatureSpec) -> Array:
    """What a decibel of gain adds to each logarithmic feature of a window that lies well above `log_threshold`."""
    loud = np.random.default_rng(0).normal(0, 1e4 * spec.scale, (spec.rows_for(1), spec.channels))
    return np.asarray((extract(spec, 10 * loud) - extract(spec, loud))[0] / 20)
