"""Brings the features of the training windows to mean 0 and deviation 1."""

from dataclasses import replace

import numpy as np

from codegen.front_end import Standardisation
from codegen.ir import Array
from feature_extraction.spec import FeatureSpec, Step

SILENCE_OCTAVES = 23  # about 140 dB below a channel's strongest training feature
LEAST_PCEN_DEVIATION = 0.002
LIMITS = (8.0, 32.0)  # standardised features are clipped at this many deviations: more for heavy tails


def by_frame(features: Array, spec: FeatureSpec) -> Array:
    return features.reshape(len(features), *spec.window_parts)


def silence_level(training: Array, spec: FeatureSpec) -> Array:
    """For each channel. Only a logarithm with next to no floor can fall this far."""
    strongest = by_frame(training, spec).max(axis=(0, 2, 3), initial=-np.inf)
    return np.asarray(
        strongest
        - (SILENCE_OCTAVES * spec.units_per_octave if spec.has(Step.LOG_DB) and not spec.has(Step.MEL) else np.inf)
    )


def fit_standardisation(training: Array, spec: FeatureSpec) -> Standardisation:
    """By channel and band for a spectrum, and by channel alone for samples. All frames of a window share it."""
    values = by_frame(training, spec)
    axes = (0, 2) if spec.has(Step.FFT_FE) or spec.has(Step.MEL) else (0, 2, 3)
    audible = values >= silence_level(training, spec)[:, None, None]  # a single line can be exactly zero by chance
    audible |= ~audible.any(axis=axes, keepdims=True)
    mean = values.mean(axis=axes, dtype=np.float64, where=audible).reshape(spec.channels, -1)
    deviation = values.std(axis=axes, dtype=np.float64, where=audible).reshape(mean.shape)
    # A feature that hardly varies would otherwise turn rounding errors into anomalies.
    least = 2e-6 * (np.abs(mean) + LIMITS[1] * deviation).max(axis=1, keepdims=True)
    least = np.maximum(least, LEAST_PCEN_DEVIATION * spec.has(Step.PCEN))
    deviation = np.maximum(
        deviation, 0.02 * spec.units_per_octave if spec.has(Step.LOG_DB) else np.where(least, least, 1)
    )
    spread = np.abs(values - mean[:, None].astype(np.float32)) / deviation[:, None].astype(np.float32)
    return Standardisation(
        mean, deviation, float(np.clip(np.ceil(1.25 * np.quantile(spread[audible], 0.9999)), *LIMITS))
    )


def with_power_of_two_step(scaling: Standardisation) -> Standardisation:
    """Moves the limit to the nearest 127 steps of such a size."""
    return replace(scaling, limit=float(127 * 2 ** np.rint(np.log2(scaling.limit / 127))))


def over_window(values: Array, spec: FeatureSpec) -> Array:
    """A table of `Standardisation`, repeated to the window's shape."""
    return np.broadcast_to(values[:, None], spec.window_parts).reshape(spec.window_shape).astype(np.float32)


def standardised(features: Array, scaling: Standardisation, spec: FeatureSpec) -> Array:
    centred = features - over_window(scaling.mean, spec)
    return np.asarray(np.clip(centred / over_window(scaling.deviation, spec), -scaling.limit, scaling.limit))
