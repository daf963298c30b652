"""Kernels that visit each element once, in memory order."""

import numpy as np

from codegen import ir, tflite_math
from codegen.ir import CompileError, Node
from codegen.kernels.kernel import Context, Kernel, Routine
from codegen.kernels.spectrum import bit_length_routine


def lower_map(node: Node, op: ir.Quantize | ir.Dequantize | ir.Clip | ir.Unary, context: Context) -> Kernel:
    return Kernel("kernels/map.c.j2", {"kind": type(op).__name__})


def lower_table(node: Node, op: ir.Table, context: Context) -> Kernel:
    flips = np.array_equal(op.values.astype(int) - op.values[0], np.arange(256))
    return Kernel("kernels/map.c.j2", {"kind": "Offset" if flips else "Table"}, {} if flips else {"values": op.values})


def lower_softmax(node: Node, op: ir.Softmax, context: Context) -> Kernel:
    before, after = node.source.tensor.quant, node.tensor.quant
    if not before or not after:
        return Kernel("kernels/softmax_float.c.j2")
    powers = np.trim_zeros(tflite_math.softmax_table(before.scale * op.beta), "b").astype(np.int32)
    parameters = {"math": tflite_math, "gain": tflite_math.softmax_gain(after), "reach": len(powers)}
    calls = {
        "product": Routine("fraction_product", "kernels/fraction_product.c.j2"),
        "bit_length": bit_length_routine(context.isa),
    }
    return Kernel("kernels/softmax.c.j2", parameters, {"powers": powers}, calls)


def lower_squares(node: Node, op: ir.SquaredError | ir.Nearest, context: Context) -> Kernel:
    if node.tensor.dtype == ir.INT32 and (terms := squared_terms(node)) * 255**2 >= 2**31:
        raise CompileError(f"a window of {terms} features is too large for a 32-bit score")
    return Kernel("kernels/nearest.c.j2" if isinstance(op, ir.Nearest) else "kernels/squared_error.c.j2")


def squared_terms(score: Node) -> int:
    """How many squares a score sums."""
    return score.source.tensor.shape[-1] if isinstance(score.op, ir.Nearest) else score.source.tensor.size
