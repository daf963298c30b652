"""Kernels that visit each element once, in memory order."""

from codegen import ir
from codegen.ir import CompileError, Node
from codegen.kernels.kernel import Context, Kernel


def lower_map(node: Node, op: ir.Quantize | ir.Dequantize | ir.Clip, context: Context) -> Kernel:
    return Kernel("kernels/map.c.j2", {"kind": type(op).__name__})


def lower_squared_error(node: Node, op: ir.SquaredError, context: Context) -> Kernel:
    if node.tensor.dtype == ir.INT32 and node.source.tensor.size * 255**2 >= 2**31:
        raise CompileError(f"a window of {node.source.tensor.size} features is too large for a 32-bit score")
    return Kernel("kernels/squared_error.c.j2")
