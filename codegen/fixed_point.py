"""The integer meaning of the front-end operators, and the tables that their kernels share with it.

Values are 32-bit. Each frame is first scaled to fill `FRAME_BITS`, so a faint signal on a large offset keeps its
precision. A spectrum is half-complex: slot k holds the real part of line k, and slot N - k its imaginary part.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from codegen.fixed_dft import dft
from codegen.ir import Array, Bands, Log2, Standardise
from feature_extraction.vibration import TAP_BITS

SAMPLE_BITS = 26  # signed; samples saturate there as they arrive
FRAME_BITS = 27
ENVELOPE_DROP = 8  # bits that samples lose before the envelope's filter, so that its sums fit 32
ENVELOPE_SHIFT = 4  # brings those sums back within FRAME_BITS
FIX_LIMIT = 2**29
LOG_BITS = 16
LOG_TABLE = np.rint(np.log2(1 + np.arange(33) / 32) * 2**LOG_BITS).astype(np.int32)
SQRT_HALF = round(math.sqrt(0.5) * 2**30)
CORDIC_SHIFTS = (1, 2, 3)
# The last step projects and does not rotate, so it errs low by up to 0.2%. The constant centres that error.
CORDIC_GAIN = math.sqrt(2) * math.prod(math.hypot(1, 2.0**-shift) for shift in range(1, 5)) * 0.99935


def high_product(a: Array, b: Array | int) -> Array:
    return np.asarray(a * b, np.int64) >> 32


def fixed(values: Array, bits: int) -> Array:
    return np.asarray(np.rint(values * 2.0**bits), np.int64)


def bit_length(values: Array) -> Array:
    return np.asarray(np.frexp(values)[1], np.int64)


def ceil_log2(count: int) -> int:
    return (count - 1).bit_length()


def uses_fft(size: int) -> bool:
    return size >= 8 and size.bit_count() == 1


def first_radix(size: int) -> int:
    return 2 if ceil_log2(size) % 2 else 4


def pass_lengths(size: int) -> list[int]:
    """The length of the transforms that each radix-4 pass joins."""
    return [first_radix(size) * 4**index for index in range((ceil_log2(size) - 1) // 2)]


def input_order(size: int) -> Array:
    """The first sample of each of the first pass's transforms."""
    order = np.zeros(1, np.int64)
    for _ in pass_lengths(size):
        order = np.concatenate([4 * order + quarter for quarter in range(4)])
    return order


def twiddles(length: int) -> Array:
    """(line, quarter, cosine or sine) in Q30, which makes each pass divide by 4."""
    angles = np.outer(np.arange(1, length // 2), np.arange(4)) * (2 * np.pi / (4 * length))
    return fixed(np.stack([np.cos(angles), np.sin(angles)], axis=-1), 30)


def window_table(window: Array) -> Array:
    return np.asarray(np.minimum(fixed(window, 31), 2**31 - 1))


def mean_factor(size: int) -> int:
    return (1 << (30 + ceil_log2(size))) // size


def removes_offset(op: Bands) -> bool:
    """Whether subtracting a constant from the frame leaves every band as it is."""
    return op.envelope is not None or (not op.windowed and (op.centred or (op.spectrum and op.first > 0)))


def bands_gain(op: Bands, size: int) -> float:
    """What one unit of `Bands`, times its power of two, is worth in sample units."""
    gain = 2.0 ** (
        ceil_log2(op.width) + op.windowed + (ENVELOPE_DROP + ENVELOPE_SHIFT - TAP_BITS) * (op.envelope is not None)
    )
    if op.spectrum:
        gain *= (4.0 ** len(pass_lengths(size)) if uses_fft(size) else 2.0 ** ceil_log2(size)) / CORDIC_GAIN
    return gain


def frame_mean(values: Array) -> Array:
    size = values.shape[1]
    return 4 * high_product(values.sum(axis=1, keepdims=True) >> ceil_log2(size), mean_factor(size))


def _envelope(values: Array, taps: Array) -> Array:
    spans = sliding_window_view(np.pad(values >> ENVELOPE_DROP, ((0, 0), (len(taps) - 1, 0))), len(taps), axis=1)
    return np.asarray(np.abs(spans @ taps) >> ENVELOPE_SHIFT)


def bands(op: Bands, samples: Array) -> Array:
    values = samples.T.astype(np.int64)
    size = values.shape[1]
    if removes_offset(op):
        values = values - values[:, :1]
    shift = FRAME_BITS - bit_length(folded(values).max(axis=1, keepdims=True))
    values = values << shift
    if op.envelope is not None:
        values = _envelope(values, fixed(op.envelope, TAP_BITS))
    if op.windowed:
        values = high_product(values, window_table(np.hanning(size)))
    if op.centred:
        values = values - frame_mean(values)
    if op.spectrum:
        values = _magnitudes(fft(values) if uses_fft(size) else dft(values))
    elif op.absolute:
        values = np.abs(values)
    terms = values[:, : min(op.end, op.first + op.width * op.count)] >> ceil_log2(op.width)
    return np.hstack([np.add.reduceat(terms, op.first + op.width * np.arange(op.count), axis=1), -shift])


def folded(values: Array) -> Array:
    """The ones' complement magnitude: a single instruction on Arm."""
    return np.asarray(values ^ (values >> 31))


def fft(values: Array) -> Array:
    channels, size = values.shape
    radix = first_radix(size)
    legs = [values[:, input_order(size) + leg * size // radix] for leg in range(radix)]
    slots = np.stack(_real_butterfly(*legs) if radix == 4 else [legs[0] + legs[1], legs[0] - legs[1]], axis=-1)
    for length in pass_lengths(size):
        slots = _radix4_pass(slots.reshape(channels, -1, 4, length))
    return slots.reshape(channels, size)


def _real_butterfly(y0: Array, y1: Array, y2: Array, y3: Array) -> list[Array]:
    return [y0 + y2 + y1 + y3, y0 - y2, y0 + y2 - y1 - y3, y3 - y1]


def _radix4_pass(parts: Array) -> Array:
    """(..., 4, length) half-complex transforms of every fourth sample to (..., 4, length) slots of the whole."""
    length = parts.shape[-1]
    out = np.empty_like(parts)
    out[..., 0] = np.stack(_real_butterfly(*np.moveaxis(parts[..., 0] >> 2, -1, 0)), axis=-1)

    y0, y1, y2, y3 = np.moveaxis(parts[..., length // 2], -1, 0)
    u, v = high_product(y1 - y3, SQRT_HALF), high_product(y1 + y3, -SQRT_HALF)
    out[..., length // 2] = np.stack([(y0 >> 2) + u, (y0 >> 2) - u, v + (y2 >> 2), v - (y2 >> 2)], axis=-1)

    up = np.arange(1, length // 2)
    real, imaginary = parts[..., up], parts[..., length - up]
    cosine, sine = twiddles(length).T
    r0, r1, r2, r3 = np.moveaxis(high_product(real, cosine) + high_product(imaginary, sine), -2, 0)
    i0, i1, i2, i3 = np.moveaxis(high_product(imaginary, cosine) + high_product(real, -sine), -2, 0)
    ar, ai, br, bi, cr, ci, dr, di = r0 + r2, i0 + i2, r0 - r2, i0 - i2, r1 + r3, i1 + i3, r3 - r1, i1 - i3
    out[..., up] = np.stack([ar + cr, br + di, ci - ai, dr - bi], axis=-2)
    out[..., length - up] = np.stack([br - di, ar - cr, bi + dr, ai + ci], axis=-2)
    return out


def _magnitudes(slots: Array) -> Array:
    """Of every line, mirrored ones too, by shifts and adds alone."""
    size = slots.shape[1]
    slots = np.pad(slots, ((0, 0), (0, 1)))
    if size % 2 == 0:
        slots[:, size // 2] = 4 * high_product(slots[:, size // 2], SQRT_HALF)  # it is read as both parts
    real, imaginary = folded(slots[:, :size]), folded(slots[:, :0:-1])
    x, y = real + imaginary, folded(real - imaginary)
    for shift in CORDIC_SHIFTS:
        x, y = x + (y >> shift), folded(y - (x >> shift))
    return np.asarray(x + (y >> 4))


def floor_parts(op: Log2) -> tuple[Array, Array, Array]:
    """The floor as a 30-bit mantissa and an exponent, and its logarithm."""
    mantissa, exponent = np.frexp(op.floor)
    return (mantissa * 2**30).astype(np.int64), exponent - 30, fixed(np.log2(op.floor), LOG_BITS)


def log2(op: Log2, blocks: Array) -> Array:
    floor, floor_exponent, log_of_floor = floor_parts(op)
    mantissas, exponent = blocks[:, :-1].astype(np.int64), blocks[:, -1:].astype(np.int64)
    common = np.maximum(exponent, floor_exponent)
    total = (mantissas >> np.minimum(common - exponent, 31)) + (floor >> np.minimum(common - floor_exponent, 31))
    bits = bit_length(total)
    normal = total << (32 - bits)
    segment, within = (normal >> 26) & 31, (normal >> 10) & 0xFFFF
    fraction = LOG_TABLE[segment] + ((np.diff(LOG_TABLE)[segment] * within) >> 16)
    return np.where(total > 0, ((bits - 1 + common) << LOG_BITS) + fraction, log_of_floor)


def fix(bits: Array, blocks: Array) -> Array:
    mantissas, shift = blocks[:, :-1].astype(np.int64), np.clip(blocks[:, -1:].astype(np.int64) + bits, -31, 29)
    return np.asarray(np.clip((mantissas << np.maximum(shift, 0)) >> np.maximum(-shift, 0), -FIX_LIMIT, FIX_LIMIT))


def gain_parts(op: Standardise) -> tuple[Array, int]:
    """Multipliers for `high_product`, and the fractional bits of its result."""
    bits = min(-2 - math.frexp(op.gain.max())[1], 24)
    return fixed(op.gain, 32 + bits), bits


def standardise(op: Standardise, values: Array, offsets: Array) -> Array:
    multipliers, bits = gain_parts(op)
    scaled = high_product(values.astype(np.int64) - offsets, multipliers)
    return np.asarray(np.clip((scaled + (1 << (bits - 1))) >> bits, -op.limit, op.limit))
