"""The float64 definition of TI's features."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from feature_extraction.spec import FeatureSpec, Step

Array = NDArray[Any]


def split_frames(spec: FeatureSpec, samples: Array) -> Array:
    """(rows, channels) to a view of (frames, channels, frame_size). An incomplete tail is dropped."""
    return sliding_window_view(samples[:: spec.decimation], spec.frame_size, axis=0)[:: spec.hop]


def frame_features(spec: FeatureSpec, frames: Array) -> Array:
    """(frames, channels, frame_size) to (frames, channels, features)."""
    values = frames.astype(np.float64)
    if spec.has(Step.WINDOWING):
        values *= np.hanning(spec.frame_size)
    if spec.centred:
        values -= values.mean(axis=-1, keepdims=True)
    if spec.has(Step.FFT_FE):
        lines = np.arange(spec.value_count)
        values = np.abs(np.fft.rfft(values))[..., np.minimum(lines, spec.frame_size - lines)]
    elif spec.has(Step.ABS):
        values = np.abs(values)
    starts = spec.first_value + spec.band_width * np.arange(spec.features_per_frame)
    end = min(spec.value_count, starts[-1] + spec.band_width)
    bands = np.add.reduceat(values[..., :end], starts, axis=-1) * spec.band_gain
    return spec.units_per_octave * np.log2(bands + spec.log_threshold) if spec.has(Step.LOG_DB) else bands


def join_windows(spec: FeatureSpec, features: Array) -> Array:
    """(frames, channels, features) to (windows, *window_shape), oldest frame first."""
    first = spec.first_window_end - spec.frames_per_window + 1
    joined = sliding_window_view(features, spec.frames_per_window, axis=0)[first :: spec.window_step]
    return joined.swapaxes(2, 3).reshape(-1, *spec.window_shape)


def extract(spec: FeatureSpec, samples: Array) -> Array:
    """Every window of one recording of (rows, channels)."""
    return join_windows(spec, frame_features(spec, split_frames(spec, samples)))
