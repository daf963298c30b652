"""The integer meaning of PCEN. It works on logarithms, where its division and its first power are a subtraction."""

import numpy as np

from codegen.fixed_point import LOG_BITS, fixed, high_product
from codegen.ir import Array, Compress, Smooth

UNSET = -(2**31)  # the smoothed level before the first frame
STEP_BITS = LOG_BITS - 3  # a table has eight entries an octave
OCTAVES = 16  # that the tables reach
OUTPUT_BITS = 20
SUM_TABLE = fixed(np.log2(1 + 2.0 ** (-np.arange(8 * OCTAVES + 1) / 8)), LOG_BITS)


def _interpolate(table: Array, position: Array) -> Array:
    position = np.clip(position, 0, ((len(table) - 1) << STEP_BITS) - 1)
    entry, within = position >> STEP_BITS, position % 2**STEP_BITS
    return np.asarray(table[entry] + high_product(2 * np.diff(table)[entry], within << (31 - STEP_BITS)))


def log_weights(op: Smooth) -> Array:
    """Of the past, and of the new frame."""
    return fixed(np.log2([1 - op.weight, op.weight]), LOG_BITS)


def smooth(op: Smooth, levels: Array, previous: Array) -> Array:
    past, new = previous.astype(np.int64) + log_weights(op)[0], levels + log_weights(op)[1]
    return np.where(previous == UNSET, levels, np.maximum(past, new) + _interpolate(SUM_TABLE, np.abs(past - new)))


def compression_table(op: Compress) -> Array:
    ratios = 2.0 ** (np.arange(16 * OCTAVES + 1) / 8 - OCTAVES)
    return fixed((ratios + op.bias) ** op.power - op.bias**op.power, OUTPUT_BITS)


def compression_constants(op: Compress) -> tuple[int, Array]:
    """The gain in Q30, and what brings each channel's ratio to its place in the table."""
    return round(op.gain * 2**30), fixed((1 - op.gain) * op.zero + OCTAVES, LOG_BITS)


def compress(op: Compress, levels: Array, smoothed: Array) -> Array:
    gain, offsets = compression_constants(op)
    return _interpolate(compression_table(op), levels - high_product(4 * smoothed.astype(np.int64), gain) + offsets)
