"""Operators on two tensors: element by element, and matrix products."""

from dataclasses import dataclass

import numpy as np

from codegen import ir
from codegen.interpreter import combine
from codegen.ir import Node, Tensor
from codegen.kernels.finish import requantize_routine
from codegen.kernels.kernel import Context, Kernel, Routine
from codegen.kernels.moves import SHORTEST_CALL, merged_loops
from targets.cores import Isa

FEWEST_LINEAR_BITS = 12


@dataclass(frozen=True)
class Linear:
    """(a * first + b * second + offset) >> bits. With a remainder below `doubt`, it may be one too high.

    For a product, that of the centred inputs takes the place of a.
    """

    first: int
    second: int
    offset: int
    bits: int
    doubt: int


def linear_form(op: ir.Binary, a: Tensor, b: Tensor) -> Linear | None:
    """A 32-bit form of a quantized sum or product, held against its definition on all 65,536 pairs of inputs."""
    x, y = np.arange(-128, 128)[:, None], np.arange(-128, 128)
    match [float(each.multiplier * 2.0**-each.shift) for each in op.requants]:
        case [first, second, total]:
            terms, gains = (x, y), np.array([first, second if op.kind == "add" else -second]) * total * 2**ir.ADD_BITS
        case [gain]:
            terms, gains = ((x - a.zero_point) * (y - b.zero_point), 0 * y), np.array([gain, 0])
        case _:
            return None
    bits = int(np.log2(2**31 / (max(2 * np.abs(terms[0]).max(), 256) * np.abs(gains).sum() + 130)))
    if bits < FEWEST_LINEAR_BITS:
        return None
    wanted = combine(op, x - a.zero_point, y - b.zero_point).astype(np.int64)
    above, below = wanted > op.bounds[0], wanted < op.bounds[1]
    if not above.any() or not below.any():
        return None
    first, second = np.rint(gains * 2**bits).astype(np.int64).tolist()
    lowest = (wanted << bits) - first * terms[0] - second * terms[1]  # the least offset that gives each pair its result
    offset, ceiling = int(lowest[above].max()), int(lowest[below].min()) + 2**bits - 1
    return Linear(first, second, offset, bits, max(offset - ceiling, 0))


def binary_routine(op: ir.Binary, a: Tensor, b: Tensor, steps: tuple[int, ...], isa: Isa) -> Routine:
    """For a run of outputs, whose two operands and results are `steps` apart."""
    parameters = {
        "op": op,
        "a": a,
        "b": b,
        "steps": steps,
        "linear": linear_form(op, a, b),
    }
    calls = {"requantize": requantize_routine(op.requants[0].rounding)} if op.requants else {}
    return Routine(op.kind, "kernels/binary_run.c.j2", parameters, calls=calls)


def lower_binary(node: Node, op: ir.Binary, context: Context) -> Kernel:
    a, b = (source.tensor for source in node.inputs)
    outer = merged_loops(node.tensor, a.strides, b.strides, node.tensor.strides)
    # A call for each few channels would cost more than their arithmetic.
    length, steps = outer.pop(-1 if outer[-1][0] >= SHORTEST_CALL else outer.index(max(outer)))
    calls = {"run": binary_routine(op, a, b, steps, context.isa)}
    return Kernel("kernels/binary.c.j2", {"loops": outer, "length": length}, calls=calls)


def lower_matmul(node: Node, op: ir.MatMul, context: Context) -> Kernel:
    a, b = (source.tensor for source in node.inputs)
    if op.requant and a.shape[-1] * 255**2 >= 2**31:
        raise ir.CompileError(f"{node.origin}: its sums can overflow 32 bits")
    loops = merged_loops(node.tensor, (*a.strides[:-1], 0), (*b.strides[:-2], 0, b.strides[-1]))
    calls = {"requantize": requantize_routine(op.requant.rounding)} if op.requant else {}
    return Kernel("kernels/matmul.c.j2", {"loops": loops, "a": a, "b": b}, calls=calls)
