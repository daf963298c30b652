"""Chooses a convolution's scheme, tile and blocks: the fewest estimated cycles that fit the scratch budget.

    for each band of output rows:      stage the padded input
      for each block of positions:     pack their patches
        for each block of filters:     [widen the weights,] multiply tile by tile, [blend or take maxima,] finish
      [pass the band to a fused pool or residual sum]

Patches too long for the budget, or for a scheme's 32-bit sums, are cut into chunks whose sums are added up.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import lcm

import numpy as np

from codegen.ir import Array
from codegen.kernels.kernel import Scratch, band_heights, ceil_div, choose, in_chunks, round_up
from codegen.kernels.patches import Patches
from codegen.kernels.schemes import Scheme, Tile
from codegen.kernels.sink import Sink
from targets.cores import Isa

BLOCK_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # tiles in a block of positions
# Cycles, from profiles on the emulator. They only rank plans, so rough figures do.
TILE_CYCLES, CALL_CYCLES, FILTER_CYCLES, WIDEN_CYCLES, PACK_CYCLES = 20, 70, 35, 9, 9
MAXIMUM_CYCLES = 4
# What every plan pays besides: for a group packed from a word, for one packed from bytes, and for an output.
SHARED_CYCLES = {Isa.DSP: (1, 12, 6), Isa.V7M: (6, 12, 10), Isa.V6M: (18, 28, 20)}
SHORT_GROUPS = 3  # a patch of so few gets a loop of its own, without any counting


@dataclass(frozen=True, eq=False)
class Plan:
    patches: Patches
    matrix: Array  # (filters, inputs); with upsampling, each tap is a filter of its own
    taps: int
    blended_positions: int  # 0 without upsampling
    sink: Sink | None
    scheme: Scheme
    tile: Tile
    corrections: int = 0
    chunks: int = 1
    band_rows: int = 1
    block_positions: int = 1
    block_filters: int = 1

    @property
    def groups(self) -> int:
        """In one chunk."""
        return ceil_div(self.matrix.shape[1], self.scheme.group * self.chunks)

    @property
    def tile_window(self) -> int:
        """How many positions' sums the tile itself reduces to their maximum."""
        size = self.patches.window_size
        whole = self.scheme.packed and self.chunks == 1 and self.tile.positions % size == 0
        return size if whole and self.scheme.isa is not Isa.V6M else 1

    @property
    def variant(self) -> Hashable:
        """Plans that agree on this share their inner loop."""
        return self.scheme.name, self.tile, self.tile_window, self.groups if self.groups <= SHORT_GROUPS else None

    @cached_property
    def chunked_matrix(self) -> Array:
        """(chunk, filter, input), padded with zeros to whole tiles and groups."""
        return in_chunks(
            np.pad(self.matrix, ((0, -len(self.matrix) % self.tile.filters), (0, 0))), self.chunks, self.scheme.group
        )

    @property
    def scratch(self) -> Scratch:
        scheme, sums = self.scheme, 4 * self.block_filters * self.block_positions // self.tile_window
        return Scratch(
            staged=self.patches.staging_bytes(self.band_rows),
            starts=4 * self.block_positions,
            packed=self.block_positions * self.groups * scheme.input_bytes,
            widened=self.block_filters * self.groups * scheme.widened_bytes,
            sums=sums,
            totals=sums if self.chunks > 1 else 0,
            blended=4 * (self.block_filters // self.taps) * self.blended_positions,
            **(self.sink.scratch(self.band_rows) if self.sink else {}),
        )

    @property
    def cycles(self) -> float:
        whole_bands, last_rows = divmod(self.patches.rows, self.band_rows)
        bands = whole_bands + bool(last_rows)
        blocks, position_tiles = (
            whole_bands * ceil_div(self.band_rows * self.patches.row_positions, size)
            + ceil_div(last_rows * self.patches.row_positions, size)
            for size in (self.block_positions, self.tile.positions)
        )
        filters, groups = round_up(len(self.matrix), self.tile.filters), self.groups * self.chunks
        filter_blocks = ceil_div(filters, self.block_filters)
        tile = groups * self.scheme.group_cycles(self.tile) + self.chunks * (TILE_CYCLES + 2 * self.tile.sums)
        pack = position_tiles * self.tile.positions * groups * PACK_CYCLES
        per_filter = FILTER_CYCLES + (groups * WIDEN_CYCLES if self.scheme.widened_bytes else 0)
        calls = 1 + filter_blocks * (1 + self.chunks * (1 + bool(self.scheme.widened_bytes)))
        return (
            position_tiles * filters // self.tile.filters * tile
            + pack * (filter_blocks if self.chunks > 1 else 1)
            + position_tiles * self.corrections * (10 + 2 * self.tile.positions)
            + position_tiles
            * self.tile.positions
            * filters
            * MAXIMUM_CYCLES
            * (self.tile_window < self.patches.window_size)
            + self.patches.context.flash_price
            * (self.corrections / 1024 + (self.variant not in self.patches.context.variants))
            + self.patches.staging_bytes(self.band_rows) * bands
            + (bands * 2 * CALL_CYCLES if self.patches.staged or self.sink else 0)
            + blocks * (filters * per_filter + calls * CALL_CYCLES)
        )

    @property
    def shared_cycles(self) -> float:
        """Left out of `cycles`, where it would only blur the ranking. On Arm alone."""
        word, bytewise, output = SHARED_CYCLES[self.scheme.isa]
        patches, in_words = self.patches, int(self.patches.in_words.sum()) // 4
        packing = in_words * word + (self.groups * self.chunks - in_words) * bytewise
        return patches.rows * (patches.row_positions * packing + patches.columns * len(self.matrix) * output)

    @property
    def sums_fit(self) -> bool:
        return not self.scheme.sum_shift or all(map(self.scheme.sums_fit, self.chunked_matrix))


def plan_convolution(base: Plan, schemes: list[Scheme]) -> Plan:
    """`base` says what to compute; its scheme, tile and blocks are chosen here."""
    budget = base.patches.context.scratch_budget
    padded = np.pad(base.matrix, ((0, 0), (0, -base.matrix.shape[1] % 4)))
    starts = [replace(base, scheme=scheme, corrections=scheme.correction_count(padded)) for scheme in schemes]
    plans = [
        (plan.scratch.size, plan.cycles, plan)
        for start in starts
        for tile in start.scheme.tiles
        for plan in _blockings(replace(start, tile=tile), budget)
    ]
    return choose(plans, budget)


def _blockings(base: Plan, budget: int) -> Iterator[Plan]:
    patches, step = base.patches, lcm(base.tile.positions, base.patches.window_size)
    for plan in _chunkings(base, budget):
        if base.blended_positions:
            yield _widest(plan, patches.rows, round_up(patches.rows, step), budget)
            continue
        for band_rows in band_heights(patches.rows) if patches.staged or base.sink else [patches.rows]:
            if band_rows > 1 and patches.staging_bytes(band_rows) > budget:
                continue
            # Equal blocks are as few as any, and leave the most room for filters.
            positions = band_rows * patches.row_positions
            for size in {round_up(ceil_div(positions, ceil_div(positions, step * n)), step) for n in BLOCK_STEPS}:
                if size == step or size * plan.groups * plan.scheme.input_bytes < budget:
                    yield _widest(plan, band_rows, size, budget)


def _chunkings(base: Plan, budget: int) -> Iterator[Plan]:
    """The fewest chunks that are legal, then more while a patch still takes a large part of the budget."""
    plan = base
    while not plan.sums_fit:
        plan = replace(plan, chunks=plan.chunks + 1)
    yield plan
    while plan.groups * plan.scheme.input_bytes > max(budget // 6, 256):
        plan = replace(plan, chunks=plan.chunks + 1 + plan.chunks // 2)
        if plan.sums_fit:
            yield plan


def _widest(plan: Plan, band_rows: int, block_positions: int, budget: int) -> Plan:
    """With as few blocks of filters as the budget allows."""
    step, filters = lcm(plan.tile.filters, plan.taps), len(plan.matrix)
    one, two = (
        replace(plan, band_rows=band_rows, block_positions=block_positions, block_filters=n * step) for n in (1, 2)
    )
    size = one.scratch.size
    most = step * max(1, 1 + (budget - size) // (two.scratch.size - size))
    return replace(one, block_filters=round_up(ceil_div(filters, ceil_div(filters, most)), step))
