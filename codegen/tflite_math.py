"""TensorFlow Lite's fixed-point exponential and reciprocal, on which its int8 softmax, sigmoid and tanh rest.

Values are 31-bit fractions unless a count of integer bits is given.
"""

import math

import numpy as np

from codegen.fixed_point import bit_length
from codegen.ir import Array, Quant, Rounding
from codegen.rounding import make_requant, requantize, shift_rounded

ONE = 2**31 - 1
NEWTON_START, NEWTON_SLOPE = round(48 / 17 * 2**29), round(-32 / 17 * 2**29)
SUM_BITS = 12
GAIN_BITS = 20


def _fraction(value: float) -> int:
    return round(value * 2**31)


def product(a: Array | int, b: Array | int) -> Array:
    return np.asarray(a * b + 2**30, np.int64) >> 31


def shift_right(values: Array, bits: Array | int) -> Array:
    return shift_rounded(values, bits, Rounding.TFLITE)


def exp_of_negative(values: Array, integer_bits: int) -> Array:
    """A series around -1/8 gives the last quarter, and each higher bit multiplies by a constant."""
    fraction_bits = 31 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    rest = (values & (quarter - 1)) - quarter
    x = (rest << integer_bits) + (1 << 28)
    square = product(x, x)
    higher = shift_right(
        product(shift_right(product(square, square), 2) + product(square, x), _fraction(1 / 3)) + square, 1
    )
    result = _fraction(math.exp(-1 / 8)) + product(_fraction(math.exp(-1 / 8)), x + higher)
    for exponent in range(-2, integer_bits):
        has_bit = (rest - values) >> (fraction_bits + exponent) & 1
        result = np.where(has_bit, product(result, _fraction(math.exp(-(2.0**exponent)))), result)
    return np.where(values == 0, ONE, result)


def _twice_reciprocal(values: Array) -> Array:
    """2 / (1 + value), with two integer bits, by three Newton steps."""
    half = (values + ONE + 1) >> 1
    x = NEWTON_START + product(half, NEWTON_SLOPE)
    for _ in range(3):
        x = x + 4 * product(x, 2**29 - product(half, x))
    return x


def reciprocal(values: Array) -> Array:
    """1 / (1 + value)"""
    return np.asarray(np.minimum(2 * _twice_reciprocal(values), ONE))


def _rescaled(steps: Array, scale: float, integer_bits: int) -> tuple[Array, int]:
    """steps * scale with these integer bits, and the most steps that fit."""
    factor = make_requant(np.array(min(scale * 2.0 ** (31 - integer_bits), ONE)), Rounding.TFLITE, 0)
    radius = math.floor((2**integer_bits - 1) * 2.0 ** (int(factor.shift) - integer_bits))
    return requantize(np.clip(steps, -radius, radius), factor), radius


def sigmoid_table(steps: Array, scale: float) -> Array:
    x, radius = _rescaled(steps, scale, 4)
    positive = reciprocal(exp_of_negative(-np.abs(x), 4))
    result = shift_right(np.where(x == 0, 2**30, np.where(x > 0, positive, ONE - positive)), 23) - 128
    return np.where(steps <= -radius, -128, np.where(steps >= radius, 127, result))


def tanh_table(steps: Array, scale: float) -> Array:
    x, radius = _rescaled(steps, scale, 4)
    magnitude = np.minimum(4 * (_twice_reciprocal(exp_of_negative(-np.abs(x), 5)) - 2**29), ONE)
    return np.where(steps <= -radius, -128, np.where(steps >= radius, 127, shift_right(np.sign(x) * magnitude, 24)))


def softmax_table(scale: float) -> Array:
    """exp(-steps * scale) for each number of steps below a row's maximum, until it counts as zero."""
    x, radius = _rescaled(-np.arange(256), scale, 5)
    return exp_of_negative(x, 5)[: radius + 1]


def softmax_gain(output: Quant) -> int:
    """Of the output's scale over TensorFlow Lite's, which is always 1/256."""
    return round((1 << GAIN_BITS) / (256 * output.scale))


def softmax(stored: Array, scale: float, output: Quant) -> Array:
    table = np.pad(softmax_table(scale), (0, 256))
    powers = table[stored.max(axis=-1, keepdims=True) - stored]
    total = shift_right(powers, SUM_BITS).sum(axis=-1, keepdims=True)
    bits = bit_length(total)
    shares = product(reciprocal((total << (32 - bits)) - 2**31), powers)
    return np.asarray(
        np.clip(shift_right(shares * softmax_gain(output), bits + 3 + GAIN_BITS) + output.zero_point, -128, 127)
    )
