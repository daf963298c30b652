"""The integer arithmetic of each rounding rule."""

from typing import Any

import numpy as np

from codegen.ir import ADD_BITS, Array, Quant, Requant, Rounding

INT8_BOUNDS = (-128, 127)


def shift_rounded(values: Array, shift: Array | int, rounding: Rounding) -> Array:
    half = (np.int64(1) << shift) >> 1
    tie_goes_down = values < 0 if rounding is Rounding.TFLITE else (values >> shift) & 1 == 0
    return np.asarray((values + half - (tie_goes_down & (half > 0))) >> shift)


def make_requant(scales: Array, rounding: Rounding, zero_point: int) -> Requant:
    """`scales` is the real factor of each channel."""
    mantissa, exponent = np.frexp(np.asarray(scales, np.float64))
    multiplier = np.floor(mantissa * 2**31 + 0.5).astype(np.int64)
    carried = multiplier >> 31
    shift = 31 - exponent - carried
    vanishing = shift > 62
    return Requant(np.where(vanishing, 0, multiplier >> carried), np.where(vanishing, 32, shift), rounding, zero_point)


def requantize(sums: Array, requant: Requant) -> Array:
    """Unclamped. Channels are on the last axis."""
    product, shift = sums.astype(np.int64) * requant.multiplier, requant.shift
    if requant.rounding is Rounding.TFLITE:
        first = np.minimum(shift, 31)
        product, shift = (product + (np.int64(1) << (first - 1))) >> first, shift - first
    return shift_rounded(product, shift, requant.rounding) + requant.zero_point


def quantize(values: Array, quant: Quant, rounding: Rounding) -> Array:
    scaled = (np.asarray(values, np.float32) / np.float32(quant.scale)).astype(np.float64)
    rounded = np.rint(scaled) if rounding is Rounding.ONNX else np.trunc(scaled + np.copysign(0.5, scaled))
    return np.asarray(np.clip(rounded + quant.zero_point, *INT8_BOUNDS), np.int8)


def add_requants(
    first: float, second: float, output: Quant, rounding: Rounding, dtype: Any = np.float64
) -> tuple[Requant, ...]:
    """Of an add or sub whose inputs have these scales. The quotients are taken in `dtype`."""
    a, b, result = np.array([first, second, output.scale], dtype)
    common = 2 * max(a, b)
    terms = (make_requant(scale / common, rounding, 0) for scale in (a, b))
    return (*terms, make_requant(common / (result * 2**ADD_BITS), rounding, output.zero_point))


def stored_bounds(bounds: tuple[float, float], quant: Quant, rounding: Rounding) -> tuple[int, int]:
    low, high = quantize(np.array(bounds), quant, rounding)
    return int(low), int(high)
