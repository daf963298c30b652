"""The integer meaning of the mel operators, and the tables that their kernels share with it.

A segment is the lines between two neighbouring edges. Its weights are straight lines, so two running sums of its
powers give both the filter that rises over it and the one that falls, with no multiply for each line's weight.
Each segment is scaled on its own, which keeps squares in 32 bits however far it lies below the strongest.
"""

from dataclasses import dataclass

import numpy as np

from codegen.fixed_point import (
    FRAME_BITS,
    LOG_BITS,
    bit_length,
    ceil_log2,
    fft,
    fixed,
    folded,
    high_product,
    pass_lengths,
    window_table,
)
from codegen.ir import Array, Cepstrum
from feature_extraction.mel import MelBank

COARSE_SHIFT = LOG_BITS - 8  # levels that are multiplied keep steps of 0.012 dB
LEVEL_SPAN = 2**14  # in those steps: 192 dB on either side of the first filter


@dataclass(frozen=True, eq=False)
class Segments:
    first_line: int
    lines: Array
    bits: Array  # that a line may keep
    weights: Array  # (segment, rising or falling, of the weighted or the plain sum), in Q31 of the tallest filter


def segments(bank: MelBank) -> Segments:
    edges, heights = bank.edges, np.pad(bank.heights / bank.heights.max(), 1)
    starts = np.minimum(np.floor(edges).astype(np.int64) + 1, bank.fft_size // 2)
    lines = np.diff(starts)
    per_line = np.stack([heights[1:], heights[:-1]], axis=1) / np.diff(edges)[:, None]
    gaps = np.stack([starts[:-1] - edges[:-1], edges[1:] - (starts[1:] - 1)], axis=1)
    weights = np.stack([per_line * (lines > 1)[:, None], per_line * gaps * (lines > 0)[:, None]], axis=2)
    bits = (30 - bit_length(lines * (lines + 1) // 2)) // 2
    return Segments(int(starts[0]), lines, bits, np.minimum(fixed(weights, 31), 2**31 - 1))


def mel_gain(bank: MelBank) -> float:
    """What one unit of `Mel`, times its power of two, is worth in squared sample units."""
    return float(2 * bank.heights.max() * (2 * 4.0 ** len(pass_lengths(bank.fft_size))) ** 2)


def mel(bank: MelBank, samples: Array, peaks: Array) -> Array:
    values = samples.T.astype(np.int64)
    shift, plan = FRAME_BITS - bit_length(peaks[:, :1]), segments(bank)
    windowed = high_product(values << shift, window_table(bank.window))
    slots = fft(np.pad(windowed, ((0, 0), (0, bank.fft_size - bank.frame_size))))

    # (channel, segment, real or imaginary, line), with zeros past a segment's end
    place, lines = np.arange(plan.lines.max()), plan.lines[:, None]
    line = np.where(place < lines, plan.first_line + lines.cumsum(axis=0) - lines + place, 1)
    parts = np.stack([slots[:, line], slots[:, -line]], axis=2) * (place < lines)[:, None]
    drop = np.maximum(bit_length(folded(parts).max(axis=(2, 3))) - plan.bits, 0)
    powers = np.square(parts >> drop[..., None, None]).sum(axis=2)
    rising, falling = (
        high_product((powers * steps).sum(axis=2), weights[:, 0]) + high_product(powers.sum(axis=2), weights[:, 1])
        for steps, weights in zip((place, lines - 1 - place), plan.weights.swapaxes(0, 1), strict=True)
    )
    common = np.maximum(drop[:, :-1], drop[:, 1:])
    total = (rising[:, :-1] >> np.minimum(2 * (common - drop[:, :-1]), 31)) + (
        falling[:, 1:] >> np.minimum(2 * (common - drop[:, 1:]), 31)
    )
    return np.stack([total, 2 * (common - shift)], axis=2)


def peak(samples: Array) -> Array:
    return np.pad(np.abs(samples.astype(np.int64)).max(axis=0)[:, None], ((0, 0), (0, 1)))


def cosine_bits(filters: int) -> int:
    return 16 - ceil_log2((filters + 1) // 2)


def cepstrum_shift(filters: int) -> int:
    """It keeps a coefficient near the size that the orthonormal transform gives it."""
    return ceil_log2(filters) // 2


def cosines(op: Cepstrum, filters: int) -> Array:
    """Of coefficients 1 and up, for the first half of the filters: the second half mirrors it."""
    place = np.arange((filters + 1) // 2)
    values = np.cos(np.pi / filters * np.outer(np.arange(1, op.count), place + 0.5))
    return np.minimum(fixed(values / (1 + (2 * place + 1 == filters)), cosine_bits(filters)), 2**15 - 1)


def cepstrum_gains(op: Cepstrum, filters: int) -> Array:
    """What one unit of each coefficient is worth in the orthonormal transform."""
    return np.asarray(2 ** cepstrum_shift(filters) * np.sqrt((1 + (np.arange(op.count) > 0)) / filters))


def cepstrum(op: Cepstrum, levels: Array) -> Array:
    filters, coarse = levels.shape[1], levels >> COARSE_SHIFT
    # Only coefficient 0 sees a common level, and without it the cosines' rounding hardly counts.
    relative, table = np.clip(coarse - coarse[:, :1], -LEVEL_SPAN, LEVEL_SPAN - 1), cosines(op, filters)
    near, far = relative[:, : table.shape[1]], relative[:, ::-1][:, : table.shape[1]]
    others = np.where(np.arange(1, op.count) % 2, (near - far) @ table.T, (near + far) @ table.T)
    sums = np.hstack([coarse.sum(axis=1, keepdims=True), others >> cosine_bits(filters)])
    return np.asarray(sums << (COARSE_SHIFT - cepstrum_shift(filters)))
