"""Chooses the kernel of each node."""

from collections.abc import Callable
from typing import Any

from codegen import ir
from codegen.kernels import binary, elementwise, layers, mel, moves, pool, resize, spectrum
from codegen.kernels.kernel import Context, Kernel

LOWERINGS: dict[type[ir.Op], Callable[[ir.Node, Any, Context], Kernel]] = {
    ir.Bands: spectrum.lower_bands,
    ir.Binary: binary.lower_binary,
    ir.Cepstrum: mel.lower_cepstrum,
    ir.Clip: elementwise.lower_map,
    ir.Compress: mel.lower_compress,
    ir.Concat: moves.lower_concat,
    ir.Conv: layers.lower_layer,
    ir.Copy: moves.lower_copy,
    ir.Dequantize: elementwise.lower_map,
    ir.Fix: spectrum.lower_fix,
    ir.Fused: layers.lower_fused,
    ir.Gather: moves.lower_gather,
    ir.Log2: spectrum.lower_log2,
    ir.MatMul: binary.lower_matmul,
    ir.Mel: mel.lower_mel,
    ir.Moments: spectrum.lower_moments,
    ir.Nearest: elementwise.lower_squares,
    ir.Peak: mel.lower_peak,
    ir.Pool: pool.lower_pool,
    ir.Quantize: elementwise.lower_map,
    ir.Resize: resize.lower_resize,
    ir.ShapeLevels: spectrum.lower_shape_levels,
    ir.Smooth: mel.lower_smooth,
    ir.Softmax: elementwise.lower_softmax,
    ir.SquaredError: elementwise.lower_squares,
    ir.Standardise: spectrum.lower_standardise,
    ir.Table: elementwise.lower_table,
    ir.Unary: elementwise.lower_map,
}


def lower(node: ir.Node, context: Context) -> Kernel:
    return LOWERINGS[type(node.op)](node, node.op, context)
