"""Chooses a convolution's scheme, tile and blocks: the fewest estimated cycles that fit the scratch budget.

    for each band of output rows:      stage the padded input
      for each block of positions:     pack their patches
        for each block of filters:     [widen the weights,] multiply tile by tile, [blend,] finish the sums

Patches too long for the budget, or for a scheme's 32-bit sums, are cut into chunks whose sums are added up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import lcm

import numpy as np

from codegen.ir import Array
from codegen.kernels.kernel import ceil_div, round_up
from codegen.kernels.patches import Patches
from codegen.kernels.schemes import Scheme, Tile
from codegen.memory import aligned

MAX_BLOCK_POSITIONS = 96
# Cycles, from profiles on the emulator. They only rank plans, so rough figures do.
TILE_CYCLES, CALL_CYCLES, FILTER_CYCLES, WIDEN_CYCLES, PACK_CYCLES = 20, 70, 35, 9, 9


@dataclass(frozen=True, eq=False)
class Plan:
    patches: Patches
    matrix: Array  # (filters, inputs); with upsampling, each tap is a filter of its own
    taps: int
    blended_positions: int  # 0 without upsampling
    scheme: Scheme
    tile: Tile
    chunks: int = 1
    band_rows: int = 1
    block_positions: int = 1
    block_filters: int = 1

    @property
    def groups(self) -> int:
        """In one chunk."""
        return ceil_div(self.matrix.shape[1], self.scheme.group * self.chunks)

    @cached_property
    def chunked_matrix(self) -> Array:
        """(chunk, filter, input), padded with zeros to whole tiles and groups."""
        filters, inputs = self.matrix.shape
        extra_inputs = self.chunks * self.groups * self.scheme.group - inputs
        padded = np.pad(self.matrix, ((0, -filters % self.tile.filters), (0, extra_inputs)))
        return padded.reshape(len(padded), self.chunks, -1).swapaxes(0, 1)

    @cached_property
    def scratch(self) -> dict[str, int]:
        """Bytes of each region."""
        scheme, sums = self.scheme, 4 * self.block_filters * self.block_positions
        regions = {
            "staged": self.patches.staging_bytes(self.band_rows),
            "starts": 4 * self.block_positions,
            "packed": self.block_positions * (scheme.header_bytes + self.groups * scheme.input_bytes),
            "widened": self.block_filters * self.groups * scheme.widened_bytes,
            "sums": sums,
            "totals": sums if self.chunks > 1 else 0,
            "blended": 4 * (self.block_filters // self.taps) * self.blended_positions,
        }
        return {name: aligned(size) for name, size in regions.items() if size}

    @property
    def scratch_bytes(self) -> int:
        return sum(self.scratch.values())

    @property
    def cycles(self) -> float:
        bands, band_positions = self.patches.rows / self.band_rows, self.band_rows * self.patches.columns
        blocks = bands * ceil_div(band_positions, self.block_positions)
        position_tiles = bands * ceil_div(band_positions, self.tile.positions)
        filters, groups = round_up(len(self.matrix), self.tile.filters), self.groups * self.chunks
        filter_blocks = ceil_div(filters, self.block_filters)
        tile = groups * self.scheme.group_cycles(self.tile) + self.chunks * (TILE_CYCLES + 2 * self.tile.sums)
        pack = position_tiles * self.tile.positions * groups * PACK_CYCLES
        per_filter = FILTER_CYCLES + (groups * WIDEN_CYCLES if self.scheme.widened_bytes else 0)
        calls = 1 + filter_blocks * (1 + self.chunks * (1 + bool(self.scheme.widened_bytes)))
        return (
            position_tiles * filters // self.tile.filters * tile
            + pack * (filter_blocks if self.chunks > 1 else 1)
            + blocks * (filters * per_filter + calls * CALL_CYCLES)
        )

    @property
    def sums_fit(self) -> bool:
        if not self.scheme.sum_shift:
            return True
        rows = self.chunked_matrix.reshape(-1, self.chunked_matrix.shape[2])
        reach = np.abs(rows.astype(np.int64)).sum(axis=1) << (7 + self.scheme.sum_shift)
        return bool((reach + np.abs(self.scheme.sum_offsets(rows))).max() < 2**31)


def plan_convolution(patches: Patches, matrix: Array, taps: int, blended: int, schemes: list[Scheme]) -> Plan:
    budget = patches.context.scratch_budget
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % 4)))
    plans = [
        plan
        for scheme in schemes
        if scheme.accepts(padded)
        for tile in scheme.tiles
        for plan in _blockings(Plan(patches, matrix, taps, blended, scheme, tile), budget)
    ]
    return min(plans, key=lambda plan: (max(plan.scratch_bytes, budget), plan.cycles, plan.scratch_bytes))


def _blockings(base: Plan, budget: int) -> Iterator[Plan]:
    patches, step = base.patches, base.tile.positions
    for plan in _chunkings(base, budget):
        if base.blended_positions:
            yield _widest(replace(plan, band_rows=patches.rows, block_positions=round_up(patches.rows, step)), budget)
            continue
        sizes = {round_up(ceil_div(MAX_BLOCK_POSITIONS, parts), step) for parts in range(1, MAX_BLOCK_POSITIONS + 1)}
        for band_rows, size in product(_band_heights(patches, budget), sizes):
            # Equal blocks are as few as these, and leave the most room for filters.
            positions = band_rows * patches.columns
            even = round_up(ceil_div(positions, ceil_div(positions, size)), step)
            yield _widest(replace(plan, band_rows=band_rows, block_positions=even), budget)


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


def _band_heights(patches: Patches, budget: int) -> set[int]:
    if not patches.staged:
        return {patches.rows}
    heights = {ceil_div(patches.rows, parts) for parts in (1, 2, 3, 4)} | {1, 2, 3, 4, 6, 12, 24, 48, 96}
    return {rows for rows in heights if rows == 1 or (rows <= patches.rows and patches.staging_bytes(rows) < budget)}


def _widest(plan: Plan, budget: int) -> Plan:
    """`plan` with as few blocks of filters as the budget allows."""
    step, filters = lcm(plan.tile.filters, plan.taps), len(plan.matrix)
    one, two = (replace(plan, block_filters=count * step).scratch_bytes for count in (1, 2))
    most = step * max(1, 1 + (budget - one) // (two - one))
    return replace(plan, block_filters=round_up(ceil_div(filters, ceil_div(filters, most)), step))
