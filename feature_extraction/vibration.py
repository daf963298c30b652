"""The envelope of a frame, and the shape of its distribution."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feature_extraction.spec import FeatureSpec

Array = NDArray[Any]
ENVELOPE_TAPS, TAP_BITS = 31, 11  # taps this coarse need no long multiply, and leak no more than the filter's window


def envelope_taps(spec: FeatureSpec) -> Array:
    from scipy.signal import firwin  # it takes half a second to import

    taps = firwin(ENVELOPE_TAPS, spec.envelope_edges, pass_zero=False, scale=False, fs=1)
    return np.asarray(np.rint(taps * 2**TAP_BITS) / 2**TAP_BITS)


def envelope(spec: FeatureSpec, frames: Array) -> Array:
    """Band-passed and rectified. Before a frame, the signal is taken to have rested at its first sample."""
    from scipy.signal import lfilter

    return np.asarray(np.abs(lfilter(envelope_taps(spec), 1, frames - frames[..., :1])))


def moment_levels(spec: FeatureSpec, frames: Array) -> Array:
    """RMS, peak, crest factor and kurtosis about each frame's mean, in the units of LOG_DB."""
    deviations, floor = np.abs(frames - frames.mean(axis=-1, keepdims=True)) / spec.scale, spec.moment_floor
    squares = np.square(deviations)
    peak = np.log2(deviations.max(axis=-1) + floor)
    second, fourth = np.log2(squares.mean(axis=-1) + floor**2), np.log2(np.square(squares).mean(axis=-1) + floor**4)
    levels = np.stack([second / 2, peak, peak - second / 2, fourth - 2 * second], axis=-1)
    return np.asarray(spec.units_per_octave * levels)
