"""The ways to multiply a tile of filters by a tile of positions.

A scheme is a pair: how weights and inputs are packed, and the instructions that consume them. `pack.c.j2` spells
its inputs, and `steps.j2` its instructions. Packed schemes work on groups of four inputs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import ClassVar

import numpy as np

from codegen.ir import Array
from codegen.kernels.kernel import narrowest
from codegen.kernels.schedule import Instruction, Schedule, schedule
from targets.cores import Isa


@dataclass(frozen=True)
class Tile:
    filters: int
    positions: int

    def __str__(self) -> str:
        return f"{self.filters}x{self.positions}"

    @property
    def sums(self) -> int:
        return self.filters * self.positions


@dataclass(frozen=True)
class Scheme:
    """Portable C: plain rows of weights times plain rows of inputs."""

    isa: Isa
    name: ClassVar[str] = "rows"
    template: ClassVar[str] = "kernels/gemm_rows.c.j2"
    packed: ClassVar[bool] = False
    group: ClassVar[int] = 1
    weights_per_group: ClassVar[int] = 1  # elements of the encoded table
    input_bytes: ClassVar[int] = 1  # of one position's packed group
    widened_bytes: ClassVar[int] = 0  # of one filter's group, where weights are unpacked into scratch first
    sum_shift: ClassVar[int] = 0  # sums come out scaled by this power of two

    @property
    def tiles(self) -> tuple[Tile, ...]:
        return (Tile(2, 2), Tile(4, 1), Tile(1, 1))

    def encode(self, weights: Array, tile: Tile) -> Array:
        """(filters, inputs), padded to whole tiles and groups, in the order that the loop reads them."""
        return weights.ravel()

    def sum_offsets(self, weights: Array) -> Array:
        """What each filter's scaled sum holds beside its products."""
        return np.zeros(len(weights), np.int64)

    def sums_fit(self, weights: Array) -> bool:
        reach = np.abs(weights.astype(np.int64)).sum(axis=1) << (7 + self.sum_shift) if self.sum_shift else 0
        return bool((reach + np.abs(self.sum_offsets(weights))).max() < 2**31)

    def corrections(self, weights: Array, tile: Tile) -> Array | None:
        """The parts of weights that `encode` leaves out, if it can leave out any."""
        return None

    def correction_count(self, weights: Array) -> int:
        return 0

    def group_cycles(self, tile: Tile) -> float:
        return 2 * tile.sums + 2 * (tile.filters + tile.positions) + 3


class FloatRows(Scheme):
    name = "floats"
    input_bytes = 4

    @property
    def tiles(self) -> tuple[Tile, ...]:
        """An FPU's 32 registers hold 16 sums and their operands."""
        return (Tile(4, 4), Tile(4, 3), Tile(8, 1), *super().tiles) if self.isa is Isa.DSP else super().tiles


class EvenRows(Scheme):
    """For the C28x: one plain sum at a time, over rows of even length."""

    name, template = "even", "kernels/gemm_even.c.j2"
    group = weights_per_group = input_bytes = 2

    @property
    def tiles(self) -> tuple[Tile, ...]:
        return (Tile(1, 1),)


class WordRows(Scheme):
    """For the ESP8266, whose flash can be read only in whole words."""

    name, template = "words", "kernels/gemm_words.c.j2"
    group = input_bytes = 4

    def encode(self, weights: Array, tile: Tile) -> Array:
        return PackedScheme.by_group(weights, tile).astype(np.int8).ravel().view("<u4")


def plain_scheme(isa: Isa, matrix: Array) -> Scheme:
    """For a layer that gets no assembly."""
    if matrix.dtype.kind == "f":
        return FloatRows(isa)
    if isa is Isa.LX106 and narrowest(matrix).itemsize == 1:
        return WordRows(isa)
    return EvenRows(isa) if isa is Isa.C28X else Scheme(isa)


class PackedScheme(Scheme):
    packed = True
    group = 4
    input_bytes = 8
    header_bytes: ClassVar[int] = 0  # ahead of the groups
    dense_registers: ClassVar[int] = 0  # left for operands beside a dense tile's sums; 0 where it has no dense form
    dense_unroll: ClassVar[int] = 0  # groups in a trip

    def accepts(self, weights: Array) -> bool:
        """`weights` is (filters, inputs), padded to whole groups."""
        return bool(weights.min() >= -128 and weights.max() < 128)

    def program(self, tile: Tile) -> Iterator[Instruction]:
        raise NotImplementedError

    def operand_registers(self, tile: Tile) -> int:
        """Two registers are the stream pointers."""
        if tile.positions == 1:
            return self.dense_registers
        return 6 - tile.sums if self.isa is Isa.V6M else min(12 - tile.sums, 6)

    def schedule(self, tile: Tile) -> Schedule:
        return _schedule(self, tile)

    def unroll(self, tile: Tile) -> int:
        """Groups per trip. More would outgrow a 1 KB flash cache, or the reach of a Thumb-1 branch."""
        return 8 if self.isa is Isa.DSP else 4

    def group_cycles(self, tile: Tile) -> float:
        return self.schedule(tile).cycles + 5 / self.unroll(tile)

    @staticmethod
    def by_group(weights: Array, tile: Tile) -> Array:
        """(tile, group, filter, input)"""
        return weights.astype(np.int64).reshape(-1, tile.filters, weights.shape[1] // 4, 4).swapaxes(1, 2)


@cache
def _schedule(scheme: PackedScheme, tile: Tile) -> Schedule:
    found = schedule(tuple(scheme.program(tile)), scheme.operand_registers(tile), scheme.isa is not Isa.V6M)
    assert found, f"{scheme.name} has too few registers for {tile}"
    return found


class DualMultiply(PackedScheme):
    """SMLAD on weights that stay 8-bit, with one unpacking for four weights instead of two.

    A halfword of inputs is y = 256 p + u, where u is the even input plus 128 and p the odd one. A halfword of
    weights is h = 256 c + d, where c is minus the even weight and d the odd one. Then
    h * ~u + d * y = 256 (d p - c u) - h: the wanted sum times 256, plus a constant.
    """

    name = "dual"
    sum_shift = 8
    dense_registers, dense_unroll = 6, 11

    @property
    def tiles(self) -> tuple[Tile, ...]:
        return (Tile(2, 4), Tile(2, 3), Tile(3, 2))

    def accepts(self, weights: Array) -> bool:
        halfwords = self._halfwords(weights)
        return super().accepts(weights) and bool(halfwords.max() < 2**15 and halfwords.min() >= -(2**15))

    @staticmethod
    def _halfwords(weights: Array) -> Array:
        return np.asarray(weights[..., 1::2].astype(np.int64) - 256 * weights[..., ::2].astype(np.int64))

    def encode(self, weights: Array, tile: Tile) -> Array:
        return self._halfwords(self.by_group(weights, tile)).astype("<i2").ravel().view("<u4")

    def sum_offsets(self, weights: Array) -> Array:
        return np.asarray(
            256 * 128 * weights[:, ::2].sum(axis=1, dtype=np.int64) - self._halfwords(weights).sum(axis=1)
        )

    def program(self, tile: Tile) -> Iterator[Instruction]:
        # With one position the inputs stay in registers; otherwise the weights do.
        for filters in [[f] for f in range(tile.filters)] if tile.positions == 1 else [list(range(tile.filters))]:
            for p, f in product(range(tile.positions), filters):
                yield Instruction("smlad", (f"w{f}", f"x{p}"), sum=f * tile.positions + p)
            for f in filters:
                yield Instruction("sxtb16", (f"w{f}",), f"odd{f}")
            for p, f in product(range(tile.positions), filters):
                yield Instruction("smlad", (f"odd{f}", f"x{tile.positions + p}"), sum=f * tile.positions + p)


class TwoLanes(PackedScheme):
    """Two products from one 32-bit multiply: the top half of (x0 + x2 2^16)(w2 + w0 2^16) is w0 x0 + w2 x2.

    The bottom half is small and signed. Shifting it out leaves its sign in the carry, which repays the borrow.
    """

    name = "lanes"
    widened_bytes = 8

    @property
    def tiles(self) -> tuple[Tile, ...]:
        return (Tile(1, 3), Tile(1, 2)) if self.isa is Isa.V6M else (Tile(2, 3), Tile(3, 2))

    def accepts(self, weights: Array) -> bool:
        return super().accepts(weights) and bool(weights.reshape(-1, 2, 2).sum(axis=1, dtype=np.int64).min() > -256)

    def encode(self, weights: Array, tile: Tile) -> Array:
        pairs = self.by_group(weights, tile)[..., [[2, 0], [3, 1]]].swapaxes(2, 3)
        # `widen` makes one operand of a word's even bytes, and the next of its odd bytes.
        return np.asarray(pairs.reshape(-1, 2, 2).swapaxes(1, 2) + 128, np.uint8).ravel().view("<u4")

    def program(self, tile: Tile) -> Iterator[Instruction]:
        for half, p, f in product(range(2), range(tile.positions), range(tile.filters)):
            both = f"product{half}_{p}_{f}"
            yield Instruction("mul", (f"x{half * tile.positions + p}", f"w{half * tile.filters + f}"), both)
            yield Instruction("add_top", (both,), sum=f * tile.positions + p, cycles=2)


class FlooredLanes(TwoLanes):
    """Two lanes without the carry, which saves a cycle in three on a core that shifts for free.

    With x0 + 129 in its place, the bottom half has the sign of w2, so every borrow is known beforehand. The top half
    then overflows unless 2 |w0| + |w2| < 256. For the few pairs that break this, 64 of w0 is added on its own.
    """

    name = "floored"

    @property
    def tiles(self) -> tuple[Tile, ...]:
        return (Tile(2, 3), Tile(3, 2), Tile(2, 4))

    def accepts(self, weights: Array) -> bool:
        return super().accepts(weights) and bool(weights.min() > -128)

    @staticmethod
    def _excess(weights: Array) -> Array:
        """(filter, group, pair): the sign of the 64 that each w0 gives up, or 0."""
        first, second = np.moveaxis(weights.astype(np.int64).reshape(len(weights), -1, 2, 2), 2, 0)
        # Every 127th pair from the end gives it up too, so that the distance to the next always fits a byte.
        stepping_stone = np.arange(first[0].size, 0, -1).reshape(-1, 2) % 127 == 0
        return np.asarray(np.where(first < 0, -1, 1) * ((2 * np.abs(first) + np.abs(second) > 255) | stepping_stone))

    def encode(self, weights: Array, tile: Tile) -> Array:
        excess = np.pad(self._excess(weights), ((0, 0), (0, 0), (0, 2)))
        return super().encode(weights - 64 * excess.reshape(weights.shape), tile)

    def corrections(self, weights: Array, tile: Tile) -> Array | None:
        """For each filter, a list that ends in 0: the pairs to step back from the last one, with that sign."""
        lists = []
        for row in self._excess(weights).reshape(len(weights), -1)[:, ::-1]:
            places = np.flatnonzero(row)
            lists += [row[places] * np.diff(places, prepend=-1), [0]]
        return np.concatenate(lists).astype(np.int8)

    def correction_count(self, weights: Array) -> int:
        return int(np.count_nonzero(self._excess(weights)) + len(weights) // 2)

    def sum_offsets(self, weights: Array) -> Array:
        pairs = weights.astype(np.int64).reshape(len(weights), -1, 2, 2)
        return np.asarray((129 * pairs[:, :, 0] - (pairs[:, :, 1] < 0)).sum(axis=(1, 2)))

    def program(self, tile: Tile) -> Iterator[Instruction]:
        for each in super().program(tile):
            yield replace(each, kind="add_floor", cycles=1) if each.kind == "add_top" else each


class MaskedLanes(TwoLanes):
    """Two lanes for one position, straight from the stored bytes.

    Each pair of inputs comes with an addend that takes the weights' 128 off again, and rounds.
    """

    name = "masked"
    input_bytes, widened_bytes = 16, 0
    dense_registers, dense_unroll = 7, 6

    def encode(self, weights: Array, tile: Tile) -> Array:
        return np.asarray(self.by_group(weights, tile)[..., [2, 3, 0, 1]] + 128, np.uint8).ravel().view("<u4")

    def program(self, tile: Tile) -> Iterator[Instruction]:
        for half, f in product(range(2), range(tile.filters)):
            yield Instruction("mask", (f"w{f}",), f"lanes{half}_{f}", constant=8 * half)
            yield Instruction(
                "mla", (f"lanes{half}_{f}", f"x{2 * half}", f"x{2 * half + 1}"), f"product{half}_{f}", cycles=2
            )
            yield Instruction("add_floor", (f"product{half}_{f}",), sum=f)


class ShiftedWords(PackedScheme):
    """For one position, where unpacking a weight would cost more than using it.

    Byte i of a word W is (W >> 8i) - 256 (W >> 8i + 8). So the sum over i of (W >> 8i)(x[i] - 256 x[i - 1]) is the
    dot product, modulo 2^32, and no byte is ever masked out. Bytes are weights plus 128, so each sum starts from
    -128 times the sum of the inputs, which heads their stream.
    """

    name = "shifted"
    input_bytes = 16
    header_bytes = 4
    dense_registers, dense_unroll = 6, 5

    def encode(self, weights: Array, tile: Tile) -> Array:
        return np.asarray(self.by_group(weights, tile) + 128, np.uint8).ravel().view("<u4")

    def program(self, tile: Tile) -> Iterator[Instruction]:
        for f in range(tile.filters):
            for byte in (3, 2, 1, 0):
                shifted = f"shifted{f}_{byte}" if byte else f"w{f}"
                if byte:
                    yield Instruction("lsr", (f"w{f}",), shifted, constant=8 * byte)
                yield Instruction("mul", (shifted, f"x{3 - byte}"), f"product{f}_{byte}")
                yield Instruction("add", (f"product{f}_{byte}",), sum=f)


SchemeTable = Mapping[Isa, Sequence[type[PackedScheme]]]
CONV_SCHEMES: SchemeTable = {Isa.DSP: (DualMultiply, TwoLanes), Isa.V7M: (FlooredLanes, TwoLanes), Isa.V6M: (TwoLanes,)}
DENSE_SCHEMES: SchemeTable = {Isa.DSP: (DualMultiply, MaskedLanes), Isa.V7M: (MaskedLanes,), Isa.V6M: (ShiftedWords,)}


def usable_schemes(table: SchemeTable, isa: Isa, matrix: Array) -> list[PackedScheme]:
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % 4)))
    return [scheme for kind in table.get(isa, ()) if (scheme := kind(isa)).accepts(padded)]
