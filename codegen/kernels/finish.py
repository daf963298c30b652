"""The last step of a layer: from sums to clamped outputs."""

from dataclasses import dataclass, replace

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


def finish_step(node: Node, op: ir.Conv, surplus: Array, sum_shift: int, isa: Isa) -> Finish:
    """The sums hold each filter's true products times 2**sum_shift, plus its `surplus`."""
    low, high = op.bounds
    if not (requant := op.requant):
        routine = Routine("finish_float", "kernels/finish_float.c.j2", {"bounds": op.bounds})
        return Finish(routine, {"bias": op.bias.astype(np.float32)})

    reach = _reach(op)
    # A filter whose every sum rounds to zero needs no shift that the tuned kernels lack.
    vanishes = (requant.shift >= TUNED_SHIFTS.stop) & (reach < 2.0 ** (requant.shift - 33))
    requant = replace(requant, multiplier=requant.multiplier * ~vanishes, shift=np.where(vanishes, 32, requant.shift))
    if reach.max() >= 2**31:
        raise CompileError(f"{node.origin}: its sums can overflow 32 bits")
    scales = scale_pairs(requant)
    shared = bool((scales == scales[0]).all())
    rounds_twice = requant.rounding is Rounding.TFLITE
    variants = {
        "twice": rounds_twice,
        "signed": rounds_twice and low < requant.zero_point,  # otherwise the clamp hides how negatives round
        "shared": shared,
        "shift": sum_shift,
        "low": int(low),
        "high": int(high),
    }
    tuned = (
        isa is not Isa.PORTABLE
        and reach[~vanishes].max(initial=0) < TUNED_SUM_LIMIT
        and (rounds_twice or not _has_ties(requant))
    )
    tuned = tuned and all(shift in TUNED_SHIFTS for shift in requant.shift.tolist())
    assembly, bias = None, op.bias - (surplus >> sum_shift)
    if tuned and isa is Isa.V6M:
        assembly = "kernels/finish_thumb1.S.j2"
        variants["floored"] = low >= requant.zero_point
    elif tuned:
        # The long multiply keeps the top 32 of 63 bits, so this kernel works on twice the sum.
        assembly, bias = "kernels/finish_thumb2.S.j2", 2 * op.bias - (2 * surplus >> sum_shift)
        variants["single"] = node.tensor.size == len(op.bias)
    calls = {} if tuned else {"requantize": requantize_routine(requant.rounding)}
    routine = Routine("finish", "kernels/finish.c.j2", variants | {"isa": isa}, assembly, calls)
    tables = {"bias": bias.astype(np.int32), "scales": scales[:1] if shared else scales}
    return Finish(routine, tables, requant.zero_point, shared)


def _reach(op: ir.Conv) -> Array:
    """A bound on every sum on the way to an output: stored inputs and their zero point each reach 128."""
    gain = 2 ** (op.upsampling.exact_bits or 0) if op.upsampling else 1
    weights = np.abs(op.weights.astype(np.int64)).sum(axis=(1, 2, 3))
    return np.asarray(np.abs(op.bias) + 512 * gain * weights)


def _has_ties(requant: Requant) -> bool:
    """Half of an odd multiple of the multiplier's odd part must lie within the output's range."""
    multiplier = requant.multiplier[requant.multiplier > 0]
    return bool((multiplier // (multiplier & -multiplier) < 512).any())
