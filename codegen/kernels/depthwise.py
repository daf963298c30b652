"""Depthwise convolutions, one channel at a time.

A band of the channel is staged as a padded plane, in lines along whichever axis is cheaper. On Arm each word of
the plane holds two neighbours, so that one multiply takes two taps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from codegen import build, ir
from codegen.ir import Node
from codegen.kernels.finish import finish_step
from codegen.kernels.kernel import (
    Context,
    Kernel,
    Routine,
    Scratch,
    band_heights,
    ceil_div,
    choose,
    narrowest,
    round_up,
)
from codegen.kernels.pairs import Taps, choose_pairing, pair_routine, stage_routine, taps_by_word
from codegen.kernels.schedule import REGISTERS, Instruction, schedule
from codegen.kernels.sink import Sink
from targets.cores import Isa

MOST_PRODUCTS = 40  # in one tile, unless even the smallest has more
MOST_PAIRS = 48  # of weights, on the stack
CHANNEL_CYCLES, LINE_CYCLES, TILE_CYCLES, STAGE_CYCLES, PRODUCT_CYCLES = 200, 20, 10, 4, 3


@dataclass(frozen=True, eq=False)
class Plan:
    op: ir.Conv
    result: ir.Tensor
    sink: Sink | None
    pairing: str | None  # "dual" or "lanes", as in `schemes`
    along: int  # 0 where lines are columns, 1 where they are rows
    tile: int
    band_rows: int
    block_channels: int = 1

    @property
    def per_word(self) -> int:
        return 2 if self.pairing else 1

    def outputs(self, axis: int) -> int:
        """Of one band, with the spare ones that fill the last tile."""
        count = (self.band_rows, self.result.shape[2])[axis]
        return round_up(count, self.tile) if axis == self.along else count

    def inputs(self, axis: int) -> int:
        return (self.outputs(axis) - 1) * self.op.strides[axis] + build.spans(self.op)[axis]

    @property
    def pitch(self) -> int:
        return ceil_div(self.inputs(self.along), self.per_word)

    @property
    def plane_words(self) -> int:
        return self.pitch * self.inputs(1 - self.along)

    @property
    def stride(self) -> int:
        """From one channel's sums to the next."""
        return self.outputs(0) * self.result.shape[2] + self.along * self.tile

    @cached_property
    def products(self) -> dict[int, list[tuple[int, Taps]]]:
        """By word of the plane: each output that it adds to, and the weight for each of its values."""
        taps = np.indices(self.op.kernel).reshape(2, -1) * np.array(self.op.dilations)[:, None]
        places = taps[1 - self.along] * self.pitch * self.per_word + taps[self.along]
        by_word: dict[int, list[tuple[int, Taps]]] = {}
        for output in range(self.tile):
            shifted = places + output * self.op.strides[self.along]
            for word, weights in taps_by_word(shifted.tolist(), self.per_word).items():
                by_word.setdefault(word, []).append((output, weights))
        return dict(sorted(by_word.items()))

    @property
    def scratch(self) -> Scratch:
        held = self.sink.scratch(self.band_rows) if self.sink else {}
        return Scratch(plane=4 * self.plane_words, sums=4 * self.block_channels * self.stride, **held)

    @property
    def cycles(self) -> float:
        """For one channel."""
        taps = self.op.kernel[1 - self.along] * (self.op.kernel[self.along] // self.per_word + 1)
        tiles = self.outputs(0) * self.outputs(1) // self.tile
        lines = self.inputs(1 - self.along) + self.outputs(1 - self.along)
        band = (
            tiles * (TILE_CYCLES + (self.tile + 1) * taps * PRODUCT_CYCLES)
            + self.inputs(0) * self.inputs(1) * STAGE_CYCLES
        )
        return ceil_div(self.result.shape[1], self.band_rows) * (
            band + lines * LINE_CYCLES + CHANNEL_CYCLES + 40 / self.block_channels
        )


def _plans(node: Node, op: ir.Conv, context: Context, sink: Sink | None) -> Iterator[Plan]:
    pairing = choose_pairing(op, context.isa)
    for along, tile, band_rows in product((0, 1), (2, 4, 6), band_heights(node.tensor.shape[1])):
        if tile == 2 or tile * op.kernel[0] * op.kernel[1] <= MOST_PRODUCTS * (2 if pairing else 1):
            plan = Plan(op, node.tensor, sink, pairing, along, tile, band_rows)
            room = (context.scratch_budget - plan.scratch.size) // (4 * plan.stride)
            yield from (replace(plan, block_channels=min(count, op.groups, 1 + max(room, 0))) for count in (2, 8))


def lower_depthwise(node: Node, op: ir.Conv, context: Context, sink: Sink | None) -> Kernel:
    plan = choose(
        [(plan.scratch.size, plan.cycles, plan) for plan in _plans(node, op, context, sink)], context.scratch_budget
    )
    source, weights = node.source.tensor, narrowest(op.weights)
    surplus = (source.zero_point * op.weights.sum(axis=(1, 2, 3), dtype=np.float64)).astype(np.int64)
    finish = finish_step(node, op, surplus, 0, context.isa)
    # Along a row, or down a single band, every line has the same padding.
    reach = (node.tensor.shape[1 + plan.along] - 1) * op.strides[plan.along] + build.spans(op)[plan.along]
    count = max(min(source.shape[1 + plan.along], reach - op.pads[plan.along]), 0)
    fixed = (op.pads[plan.along], count) if plan.along or plan.band_rows == node.tensor.shape[1] else None
    pair = pair_routine(plan.pairing)
    form = {"pairing": plan.pairing, "dtype": source.dtype, "weight_type": weights.dtype}
    calls = {
        "stage": stage_routine(source, plan.pairing, source.shape[3] * (1 if plan.along else source.shape[2]), fixed),
        "multiply": _multiply_routine(plan, form, pair, context.isa),
        "finish": finish.routine,
    }
    parameters = {"plan": plan, "result": node.tensor, "finish": finish, "spans": build.spans(op)}
    calls |= pair | (sink.calls if sink else {})
    return Kernel("kernels/depthwise.c.j2", parameters, {"weights": weights} | finish.tables, calls, plan.scratch.size)


def _multiply_routine(plan: Plan, form: dict[str, Any], pair: dict[str, Routine], isa: Isa) -> Routine:
    operands = list(dict.fromkeys(taps for uses in plan.products.values() for _, taps in uses))
    parameters = form | {"plan": plan, "pairs": operands}
    near = (
        4 * max(*plan.products, plan.tile * plan.result.shape[2], plan.pitch * plan.op.strides[1 - plan.along]) < 4096
    )
    if plan.pairing and isa is not Isa.V6M and near and form["weight_type"] == ir.INT8 and len(operands) <= MOST_PAIRS:
        registers = REGISTERS[: 12 - plan.tile]
        # Without room for all its pairs of weights, a tile loads each again at every use.
        for reuse in (True, False):
            program, order = _program(plan, operands, reuse)
            if found := schedule(program, len(registers), True):
                parameters |= {
                    "schedule": found,
                    "order": order,
                    "operands": registers,
                    "sums": REGISTERS[-plan.tile :],
                }
                return Routine("depthwise", "kernels/depthwise_tiles.c.j2", parameters, "kernels/depthwise_tiles.S.j2")
    dot = {"dot": Routine("dot", "kernels/dot.c.j2", {"pairing": plan.pairing})} if plan.pairing else {}
    return Routine("depthwise", "kernels/depthwise_tiles.c.j2", parameters, calls=pair | dot)


def _program(plan: Plan, operands: list[Taps], reuse: bool) -> tuple[tuple[Instruction, ...], list[int]]:
    """Returns which pair of weights each load of their stream takes, too."""
    program: list[Instruction] = []
    order: list[int] = []
    for index, uses in enumerate(plan.products.values()):
        for output, taps in uses:
            if not reuse or operands.index(taps) not in order:
                order.append(operands.index(taps))
            reads = (f"x{index}", f"w{operands.index(taps) if reuse else len(order) - 1}")
            if plan.pairing == "dual":
                program.append(Instruction("smlad", reads, sum=output))
            else:  # without the second tap there is no bottom half, and so no borrow
                fold = Instruction(
                    "add_floor" if taps[1] is None else "add_top", (f"product{len(program)}",), sum=output
                )
                program += [Instruction("mul", reads, fold.reads[0]), fold]
    return tuple(program), order
