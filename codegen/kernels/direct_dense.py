"""Dense layers so small that calls and set-up would outweigh their products.

They use the loop of a direct convolution with the roles exchanged: the inputs are its one filter, and the plane that
it walks is the table of weights, where each row ends in its own bias and scale.
"""

from typing import Any

from codegen import ir
from codegen.ir import Node
from codegen.kernels.direct import CHANNEL_BYTES, COPY_CYCLES, WORD_CYCLES, as_records, filter_constants
from codegen.kernels.direct_loop import Line, cheapest_loop, loop_routine
from codegen.kernels.kernel import Context, Kernel, ceil_div
from codegen.kernels.pairs import choose_pairing, pair_routine
from targets.cores import Isa

MOST_INPUTS, MOST_OUTPUTS = 48, 8  # a weight takes two bytes here, which larger layers do not repay
CALL_CYCLES, STAGING_BYTES, LOOP_BYTES = 55, 16, 60  # the last two: for a word, and around the loop


def lower_direct_dense(
    node: Node, op: ir.Conv, context: Context, form: dict[str, Any], rival_cycles: float
) -> Kernel | None:
    """None unless it is faster than these cycles."""
    source, filters, isa = node.source.tensor, len(op.weights), context.isa
    if source.size > MOST_INPUTS or filters > MOST_OUTPUTS or not (pairing := choose_pairing(op, isa)):
        return None
    multiplier = ("multiplier_low", "multiplier_high") if isa is Isa.V6M else ("multiplier",)
    words, trailing = ceil_div(source.size, 2), ("bias", "offset", *multiplier, "shift")
    line = Line(range(source.size), [0], 2 * (words + len(trailing)), frozenset([filters]), isa, form, trailing)
    if not (loop := cheapest_loop(line, context.flash_price / 1024 / filters)):
        return None
    flash = LOOP_BYTES + loop.bytes + words * STAGING_BYTES + filters * (2 * line.advance - source.size - CHANNEL_BYTES)
    cycles = CALL_CYCLES + words * (WORD_CYCLES[isa] + COPY_CYCLES) + filters * loop.cycles
    if cycles + context.flash_price * flash / 1024 >= rival_cycles:
        return None

    # Lanes meet crosswise: the bottom of one operand with the top of the other.
    crossed = [taps if pairing == "dual" else taps[::-1] for taps in line.pairs]
    names = [f"w{index}" for index in range(words)]
    tables = {"rows": as_records(filter_constants(op, source, line, crossed), [*names, *trailing])}
    calls = {"direct": loop_routine(loop, filters=1)} | pair_routine(pairing)
    parameters = {"pairs": [crossed[names.index(name)] for name in loop.constants]}
    return Kernel("kernels/direct_dense.c.j2", parameters, tables, calls, 4 * words)
