"""The last step of a layer: from sums to clamped outputs."""

from dataclasses import dataclass

import numpy as np

from codegen import ir
from codegen.ir import Array, CompileError, Node, Requant, Rounding
from codegen.kernels.kernel import Routine, routine_name
from targets.cores import Isa

TUNED_SUM_LIMIT = 2**29
TUNED_SHIFTS = range(32, 54)


@dataclass(frozen=True, eq=False)
class Finish:
    routine: Routine
    tables: dict[str, Array]
    zero_point: int = 0
    shared_scale: bool = False


def finish_step(node: Node, op: ir.Conv, surplus: Array, sum_shift: int, isa: Isa) -> Finish:
    """The sums hold each filter's true products times 2**sum_shift, plus its `surplus`."""
    low, high = op.bounds
    if not (requant := op.requant):
        name = "finish_float_" + "_".join(np.float32(bound).tobytes().hex() for bound in op.bounds)
        routine = Routine(name, "kernels/finish_float.c.j2", {"low": low, "high": high})
        return Finish(routine, {"bias": op.bias.astype(np.float32)})

    reach = _reach(op)
    if reach >= 2**31:
        raise CompileError(f"{node.origin}: its sums can overflow 32 bits")
    scales = np.stack([requant.multiplier, requant.shift], axis=1).astype(np.int32)
    shared = bool((scales == scales[0]).all())
    rounds_twice = requant.rounding is Rounding.TFLITE
    variants = {
        "twice": rounds_twice,
        "signed": rounds_twice and low < requant.zero_point,  # otherwise the clamp hides how negatives round
        "even": not rounds_twice and _has_ties(requant),
        "shared": shared,
        "shift": sum_shift,
        "low": int(low),
        "high": int(high),
    }
    tuned = isa is not Isa.PORTABLE and reach < TUNED_SUM_LIMIT and not variants["even"]
    tuned = tuned and all(shift in TUNED_SHIFTS for shift in requant.shift.tolist())
    assembly, bias = None, op.bias - (surplus >> sum_shift)
    if tuned and isa is Isa.V6M:
        assembly = "kernels/finish_thumb1.S.j2"
        variants["floored"] = low >= requant.zero_point
    elif tuned:
        # The long multiply keeps the top 32 of 63 bits, so this kernel works on twice the sum.
        assembly, bias = "kernels/finish_thumb2.S.j2", 2 * op.bias - (2 * surplus >> sum_shift)
        variants["single"] = node.tensor.size == len(op.bias)
    name = routine_name("finish_tuned" if tuned else "finish", **variants)
    routine = Routine(name, "kernels/finish.c.j2", variants | {"isa": isa}, assembly)
    tables = {"bias": bias.astype(np.int32), "scales": scales[:1] if shared else scales}
    return Finish(routine, tables, requant.zero_point, shared)


def _reach(op: ir.Conv) -> int:
    """A bound on every sum on the way to an output: stored inputs and their zero point each reach 128."""
    gain = 2 ** (op.upsampling.exact_bits or 0) if op.upsampling else 1
    weights = np.abs(op.weights.astype(np.int64)).sum(axis=(1, 2, 3))
    return int((np.abs(op.bias) + 512 * gain * weights).max())


def _has_ties(requant: Requant) -> bool:
    """Half of an odd multiple of the multiplier's odd part must lie within the output's range."""
    multiplier = requant.multiplier[requant.multiplier > 0]
    return bool((multiplier // (multiplier & -multiplier) < 512).any())
