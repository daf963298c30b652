"""A window as the means and deviations of its frames' features, and of their slopes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SLOPE_FRAMES, SLOPE_DIVISOR = 5, 10


def slopes(frames: Array) -> Array:
    """`SLOPE_DIVISOR` times the least-squares slope through each five neighbours along the first axis."""
    return np.asarray(2 * (frames[4:] - frames[:-4]) + frames[3:-1] - frames[1:-3])


def summarise(frames: Array) -> Array:
    """(frames, ..., features) to (..., 4, features)."""
    parts = []
    for series in (frames, slopes(frames) / SLOPE_DIVISOR):
        mean = series.sum(axis=0) / len(series)
        parts += [mean, np.sqrt(np.square(series - mean).sum(axis=0) / len(series))]
    return np.stack(parts, axis=-2)
