"""The integer meaning of a frame's RMS, peak, crest factor and kurtosis."""

import numpy as np

from codegen.fixed_point import FRAME_BITS, bit_length, ceil_log2, folded, frame_mean
from codegen.ir import Array

KEPT_BITS = 15  # of each deviation from the mean, so that its square fits 32 bits
SQUARE_DROP = 14  # likewise, of each square
ORDERS = np.array([1, 2, 4])  # of the peak, and of the two moments


def moments(samples: Array) -> Array:
    values = samples.T.astype(np.int64)
    values, size_bits = values - values[:, :1], ceil_log2(values.shape[1])
    shift = FRAME_BITS - bit_length(folded(values).max(axis=1, keepdims=True))
    deviations = np.abs((values << shift) - frame_mean(values << shift))
    peak = deviations.max(axis=1, keepdims=True)
    drop = bit_length(peak >> KEPT_BITS)
    squares = np.square(deviations >> drop)
    second, fourth = (each.sum(axis=1, keepdims=True) for each in (squares, np.square(squares >> SQUARE_DROP)))
    mantissas = np.hstack([peak, second >> size_bits, fourth >> (size_bits + 2)])
    exponents = np.hstack([-shift, 2 * (drop - shift), 4 * (drop - shift) + 2 * SQUARE_DROP + 2])
    return np.stack([mantissas, exponents], axis=2)


def moment_gains(size: int) -> Array:
    """What one unit of each, times its power of two, is worth in sample units raised to its order."""
    return np.where(ORDERS > 1, 2 ** ceil_log2(size) / size, 1)


def shape_levels(levels: Array) -> Array:
    peak, second, fourth = levels.T
    return np.stack([second >> 1, peak, peak - (second >> 1), fourth - 2 * second], axis=1)
