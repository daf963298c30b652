"""Convolutions with few products for each output, where packing patches and storing sums would outweigh them.

A band of the input is staged once, as a padded plane of pairs. Each filter then walks it with a loop written for
this layer alone. An input of one column is a single line.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from codegen import ir
from codegen.ir import Array, Node
from codegen.kernels.direct_loop import LONGEST_REACH, Line, Loop, cheapest_loop, loop_routine
from codegen.kernels.finish import scale_constants, sum_gain, tuned_form
from codegen.kernels.kernel import Kernel, Scratch, band_heights, ceil_div, choose, round_up
from codegen.kernels.pairs import Taps, choose_pairing, pair_routine, stage_routine
from codegen.kernels.patches import Patches
from codegen.kernels.sink import Sink
from targets.cores import Isa

MOST_PRODUCTS, MOST_FILTERS = 64, 255  # of one output; the step of a store
CHANNEL_BYTES = 12  # of the bias and scale that a filter would have anyway
# Cycles, from profiles on the emulator.
BAND_CYCLES, FILTER_CYCLES, LINE_CYCLES, COPY_CYCLES = 150, 28, 16, 2
WORD_CYCLES = {Isa.DSP: 6, Isa.V7M: 6, Isa.V6M: 12}  # to stage one
LEAST_CYCLES = {Isa.DSP: (1.0, 4), Isa.V7M: (2.1, 10), Isa.V6M: (2.6, 12)}  # of a MAC, and of an output


@dataclass(frozen=True, eq=False)
class Plan:
    patches: Patches
    filters: int
    sink: Sink | None
    band_rows: int
    loop: Loop | None = None

    @property
    def single_line(self) -> bool:
        return self.patches.pitch == self.patches.channels

    @property
    def pitch(self) -> int:
        """Elements from one input row to the next. Each line starts a word."""
        return self.patches.pitch if self.single_line else round_up(self.patches.pitch, 2)

    @property
    def row_advance(self) -> int:
        return self.patches.window[0] * self.patches.strides[0] * self.pitch

    @property
    def plane_words(self) -> int:
        return ceil_div(self.patches.input_rows(self.band_rows) * self.pitch, 2)

    @property
    def scratch(self) -> Scratch:
        return Scratch(plane=4 * self.plane_words, **(self.sink.scratch(self.band_rows) if self.sink else {}))

    @cached_property
    def cycles(self) -> float:
        """Without a loop, as few as any could take."""
        patches, isa = self.patches, self.patches.context.isa
        bands, outputs = ceil_div(patches.rows, self.band_rows), patches.rows * patches.columns * self.filters
        cycles: float = bands * (BAND_CYCLES + self.plane_words * WORD_CYCLES[isa] + self.filters * FILTER_CYCLES)
        cycles += 0 if self.single_line else patches.rows * self.filters * LINE_CYCLES
        taps = len(patches.offsets)
        if self.loop:
            cycles += outputs * self.loop.cycles + bands * self.filters * COPY_CYCLES * len(self.loop.stacked)
            flash = self.loop.bytes + self.filters * (4 * len(self.loop.constants) - taps - CHANNEL_BYTES)
        else:
            mac, output = LEAST_CYCLES[isa]
            cycles += outputs * (patches.window_size * taps * mac + output)
            flash = (4 * patches.window_size + self.filters) * taps
        return cycles + patches.context.flash_price * flash / 1024

    def line(self, form: dict[str, Any]) -> Line:
        patches = self.patches
        down, across = patches.strides[0] * self.pitch, patches.strides[1] * patches.channels
        row, column = divmod(patches.offsets, patches.pitch)
        lengths = {self.band_rows, (patches.rows - 1) % self.band_rows + 1} if self.single_line else {patches.columns}
        return Line(
            (row * self.pitch + column).tolist(),
            [y * down + x * across for y, x in np.ndindex(patches.window)],
            self.row_advance if self.single_line else patches.window[1] * across,
            frozenset(lengths),
            patches.context.isa,
            form,
        )


def lower_direct(node: Node, op: ir.Conv, patches: Patches, sink: Sink | None, rival_cycles: float) -> Kernel | None:
    """None unless it is faster than a plan of `conv_plan` with these cycles."""
    isa, budget, filters = patches.context.isa, patches.context.scratch_budget, len(op.weights)
    pairing = choose_pairing(op, isa)
    small = patches.window_size * len(patches.offsets) <= MOST_PRODUCTS
    if op.upsampling or not small or filters > MOST_FILTERS or not pairing or not (form := tuned_form(node, op, isa)):
        return None
    bands = [Plan(patches, filters, sink, rows) for rows in band_heights(patches.rows)]
    plan = choose([(each.scratch.size, each.cycles, each) for each in bands], budget)
    if plan.scratch.size > budget or 2 * plan.row_advance > LONGEST_REACH or plan.cycles >= rival_cycles:
        return None
    plan = replace(plan, loop=cheapest_loop(plan.line(form), patches.context.flash_price / 1024 / node.tensor.size))
    if not plan.loop or plan.cycles >= rival_cycles:
        return None

    source = patches.input
    fixed = None if plan.single_line else (patches.pads[1] * patches.channels, source.shape[2] * patches.channels)
    calls = {"stage": stage_routine(source, pairing, 1, fixed)} | pair_routine(pairing) | (sink.calls if sink else {})
    calls["direct"] = loop_routine(plan.loop, filters, 0 if plan.single_line else 2 * plan.row_advance)
    columns = filter_constants(op, source, plan.loop.line, plan.loop.line.pairs)
    tables = {"constants": as_records(columns, plan.loop.constants)}
    parameters = {"plan": plan, "patches": patches, "result": node.tensor}
    return Kernel("kernels/direct.c.j2", parameters, tables, calls, plan.scratch.size)


def filter_constants(op: ir.Conv, source: ir.Tensor, line: Line, pairs: Sequence[Taps]) -> dict[str, Array]:
    """Each by its name, with a word for each filter."""
    assert op.requant
    matrix, gain = op.weights.reshape(len(op.weights), -1).astype(np.int64), sum_gain(line.isa)
    columns = scale_constants(op.requant, line.form, line.isa)
    columns["bias"] = gain * (op.bias - source.zero_point * matrix.sum(axis=1))
    for index, taps in enumerate(pairs):
        first, second = (0 if tap is None else matrix[:, tap] for tap in taps)
        # A halfword has room for the gain, and a lane has not.
        word = (gain * first & 0xFFFF) + (gain * second << 16) if line.isa is Isa.DSP else second + (first << 16)
        columns[f"w{index}"] = np.asarray(word)
    return columns


def as_records(columns: dict[str, Array], names: Sequence[str]) -> Array:
    return np.stack([columns[name] for name in names], axis=1).astype(np.uint32).ravel()
