"""The last step of a layer: from sums to clamped outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from codegen import ir
from codegen.ir import Array, CompileError, Node, Requant, Rounding
from codegen.kernels.kernel import Routine
from codegen.rounding import requantize
from targets.cores import Isa

TUNED_SUM_LIMIT = 2**29
TUNED_SHIFTS = range(32, 54)
NARROW_SUM_BITS = 19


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
    narrow = isa is Isa.V6M and not twice and _narrow_products_fit(op, floored)
    flags = {"twice": twice, "signed": twice and not floored, "floored": floored, "narrow": narrow}
    return flags | {"low": int(low), "high": int(high)}


def _narrow_products_fit(op: ir.Conv, floored: bool) -> bool:
    """Whether two 32-bit products are exact: of a 19-bit sum by the halves of a float32 scale's 24 bits.

    A larger sum must either not occur, or be known to saturate.
    """
    assert op.requant
    requant, limit = op.requant, 2**NARROW_SUM_BITS
    offset = abs(2 * (requant.zero_point - int(op.bounds[0])) + 1) << (requant.shift.astype(np.int64) - 20)
    saturates = requantize(np.array(limit), requant).min() >= op.bounds[1]
    return bool(
        not (requant.multiplier % 128).any()
        and (requant.multiplier + offset).max() < 2**31
        and (saturates if floored else _reach(op, 255) < limit)
    )


def sum_gain(isa: Isa) -> int:
    """A long multiply keeps the top 32 of 63 bits, so the assembly that has one works on twice the sum."""
    return 1 if isa is Isa.V6M else 2


def scale_constants(requant: Requant, form: dict[str, Any], isa: Isa) -> dict[str, Array]:
    """For each filter, the registers of `scaling.j2`, for a loop that has no time to work them out."""
    multiplier = requant.multiplier.astype(np.int64)
    shift = requant.shift.astype(np.int64) - (19 if form["narrow"] else 31)
    high, low = divmod(multiplier >> 7, 2**12) if form["narrow"] else divmod(multiplier, 2**16)
    offset = (2 * (requant.zero_point - (form["low"] if isa is Isa.V6M else 0)) + 1) << (shift - 1)
    return {"multiplier": multiplier, "multiplier_low": low, "multiplier_high": high, "shift": shift, "offset": offset}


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


def _reach(op: ir.Conv, per_weight: int = 512) -> int:
    """A bound on every sum on the way to an output: stored inputs and their zero point each reach 128."""
    gain = 2 ** (op.upsampling.exact_bits or 0) if op.upsampling else 1
    weights = np.abs(op.weights.astype(np.int64)).sum(axis=(1, 2, 3))
    return int((np.abs(op.bias) + per_weight * gain * weights).max())


def has_ties(requant: Requant) -> bool:
    """Half of an odd multiple of the multiplier's odd part must lie within the output's range."""
    multiplier = requant.multiplier[requant.multiplier > 0]
    return bool((multiplier // (multiplier & -multiplier) < 512).any())
