"""Chooses the kernel of each node."""

from collections.abc import Callable
from typing import Any

from codegen import ir
from codegen.kernels import conv, elementwise, moves, resize, spectrum
from codegen.kernels.kernel import Context, Kernel

LOWERINGS: dict[type[ir.Op], Callable[[ir.Node, Any, Context], Kernel]] = {
    ir.Bands: spectrum.lower_bands,
    ir.Clip: elementwise.lower_map,
    ir.Conv: conv.lower_conv,
    ir.Copy: moves.lower_copy,
    ir.Dequantize: elementwise.lower_map,
    ir.Fix: spectrum.lower_fix,
    ir.Log2: spectrum.lower_log2,
    ir.Quantize: elementwise.lower_map,
    ir.Resize: resize.lower_resize,
    ir.SquaredError: elementwise.lower_squared_error,
    ir.Standardise: spectrum.lower_standardise,
}


def lower(node: ir.Node, context: Context) -> Kernel:
    return LOWERINGS[type(node.op)](node, node.op, context)
