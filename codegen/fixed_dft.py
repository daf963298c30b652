"""The integer meaning of a DFT whose length is no power of two: one pass for each prime factor, without reordering.

Before a pass, row j of the slots holds slot j of each of `count` half-complex transforms of every `count`-th sample.
"""

from dataclasses import dataclass

import numpy as np

from codegen.ir import Array


@dataclass(frozen=True)
class Pass:
    radix: int
    length: int  # of the transforms that it joins
    count: int  # of those that it makes
    left_shift: int  # keeps their values as large as the samples


def _primes(number: int) -> list[int]:
    """The largest first, because the first pass has only real inputs and costs half."""
    smallest = next((each for each in range(2, number + 1) if number % each == 0), None)
    return [*_primes(number // smallest), smallest] if smallest else []


def table_bits(size: int) -> int:
    """Few enough that a pass's sums cannot overflow."""
    return min(30, 34 - (max(_primes(size), default=1) - 1).bit_length())


def circle(size: int) -> Array:
    """(step, cosine or sine)"""
    angles = np.arange(size) * (2 * np.pi / size)
    return np.asarray(np.rint(np.stack([np.cos(angles), np.sin(angles)], axis=-1) * 2.0 ** table_bits(size)), np.int64)


def passes(size: int) -> list[Pass]:
    found, length = [], 1
    for radix in _primes(size):
        growth = (length * radix - 1).bit_length() - (length - 1).bit_length()
        found.append(Pass(radix, length, size // length // radix, 32 - table_bits(size) - growth))
        length *= radix
    return found


def dft(values: Array) -> Array:
    """(channels, size) to slots that are 2 ** ceil(log2(size)) times too small."""
    (channels, size), table = values.shape, circle(values.shape[1])
    for each in passes(size):
        rows, longer = values.reshape(channels, each.length, each.radix, each.count), each.length * each.radix
        values = np.empty((channels, longer, each.count), np.int64)
        for line in range(longer // 2 + 1):
            # A line of the upper half is the conjugate of one of the lower, so the circle is walked backwards.
            source = line % each.length
            sign, source = (-1, each.length - source) if 2 * source > each.length else (1, source)
            cosine, sine = table[sign * line * each.count * np.arange(each.radix) % size].T[..., None]
            real, imaginary = rows[:, source], rows[:, -source] * (0 < 2 * source < each.length)
            parts = (
                sign * ((real * sine >> 32) + (imaginary * cosine >> 32)),
                (real * cosine >> 32) - (imaginary * sine >> 32),
            )
            for slot, terms in zip((-line, line), parts, strict=True):
                total = terms.sum(axis=1)
                values[:, slot] = total << each.left_shift if each.left_shift >= 0 else total >> -each.left_shift
    return values.reshape(channels, size)
