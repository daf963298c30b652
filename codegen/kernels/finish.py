"""The last step of a layer: from sums to clamped outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from codegen import ir
from codegen.ir import Array, CompileError, Node, Requant, Rounding
from codegen.kernels.kernel import Routine
from targets.cores import Isa

TUNED_SUM_LIMIT = 2**29
TUNED_SHIFTS = range(32, 54)


@dataclass(frozen=True, eq=False)
class Finish:
    routine: Routine
    tables: dict[str, Array]
    zero_point: int = 0
    shared_scale: bool = False


def requantize_routine(rounding: Rounding) -> Routine:
    return Routine(f"requantize_{rounding.name.lower()}", "kernels/requantize.c.j2", {"rounding": rounding})


def scale_pairs(requant: Requant) -> Array:
    return np.stack([requant.multiplier, requant.shift], axis=-1).astype(np.int32)


def tuned_form(node: Node, op: ir.Conv, isa: Isa) -> dict[str, Any] | None:
    """What the assembly needs to know of a layer's requantization, or None where only the C can do it."""
    assert op.requant
    requant, (low, high), reach = op.requant, op.bounds, _reach(op)
    if reach >= 2**31:
        raise CompileError(f"{node.origin}: its sums can overflow 32 bits")
    twice = requant.rounding is Rounding.TFLITE
    if not isa.is_arm or reach >= TUNED_SUM_LIMIT or not np.isin(requant.shift, TUNED_SHIFTS).all():
        return None
    if not twice and has_ties(requant):
        return None
    floored = low >= requant.zero_point  # then the clamp hides how negative sums round
    return {"twice": twice, "signed": twice and not floored, "floored": floored, "low": int(low), "high": int(high)}


def sum_gain(isa: Isa) -> int:
    """A long multiply keeps the top 32 of 63 bits, so the assembly that has one works on twice the sum."""
    return 1 if isa is Isa.V6M else 2


def channel_tables(op: ir.Conv, bias: Array) -> dict[str, Array]:
    assert op.requant
    scales = scale_pairs(op.requant)
    return {"bias": bias.astype(np.int32), "scales": scales[:1] if (scales == scales[0]).all() else scales}


def finish_step(node: Node, op: ir.Conv, surplus: Array, sum_shift: int, isa: Isa) -> Finish:
    """The sums hold each filter's true products times 2**sum_shift, plus its `surplus`."""
    if not op.requant:
        return Finish(
            Routine("finish_float", "kernels/finish_float.c.j2", {"bounds": op.bounds}),
            {"bias": op.bias.astype(np.float32)},
        )
    form = tuned_form(node, op, isa)
    gain = sum_gain(isa) if form else 1
    tables = channel_tables(op, gain * op.bias - (gain * surplus >> sum_shift))
    parameters = {"form": form, "bounds": op.bounds, "shift": sum_shift, "shared": len(tables["scales"]) == 1}
    if form:
        assembly = "kernels/finish_thumb1.S.j2" if isa is Isa.V6M else "kernels/finish_thumb2.S.j2"
        routine = Routine("finish", "kernels/finish.c.j2", parameters, assembly)
    else:
        routine = Routine(
            "finish", "kernels/finish.c.j2", parameters, calls={"requantize": requantize_routine(op.requant.rounding)}
        )
    return Finish(routine, tables, op.requant.zero_point, len(tables["scales"]) == 1)


def _reach(op: ir.Conv) -> int:
    """A bound on every sum on the way to an output: stored inputs and their zero point each reach 128."""
    gain = 2 ** (op.upsampling.exact_bits or 0) if op.upsampling else 1
    weights = np.abs(op.weights.astype(np.int64)).sum(axis=(1, 2, 3))
    return int((np.abs(op.bias) + 512 * gain * weights).max())


def has_ties(requant: Requant) -> bool:
    """Half of an odd multiple of the multiplier's odd part must lie within the output's range."""
    multiplier = requant.multiplier[requant.multiplier > 0]
    return bool((multiplier // (multiplier & -multiplier) < 512).any())
