"""What each operator means. Every integer kernel on every core matches this bit for bit."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from codegen import fixed_point, ir
from codegen.ir import Array, Graph, Node
from codegen.rounding import quantize, requantize, shift_rounded


def interpret(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    values = dict(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        result = values[node] if node in values else evaluate(node, *(values[source] for source in node.inputs))
        values[node] = np.asarray(result).astype(node.tensor.dtype).reshape(node.tensor.shape)
    return [values[node] for node in graph.outputs]


def evaluate(node: Node, x: Array, *others: Array) -> Array:
    quant, integer = node.source.tensor.quant, node.tensor.dtype != ir.FLOAT32
    zero_point = quant.zero_point if quant else 0
    wide = x.astype(np.float64 if x.dtype == ir.FLOAT32 else np.int64)
    match op := node.op:
        case ir.Reshape() | ir.Copy():
            return x
        case ir.Transpose():
            return x.transpose(op.axes)
        case ir.Quantize() if node.tensor.quant:
            return quantize(x, node.tensor.quant, op.rounding)
        case ir.Dequantize() if quant:
            return np.asarray((wide - zero_point) * quant.scale)
        case ir.Clip():
            return np.asarray(np.clip(x, *op.bounds))
        case ir.Conv():
            return _convolve(op, wide - zero_point)
        case ir.Resize() if integer:
            centre = zero_point if op.rounding is ir.Rounding.ONNX else 0
            mixed = _sample(_sample(wide - centre, op.rows, 1, ir.RESIZE_BITS), op.columns, 2, ir.RESIZE_BITS)
            return shift_rounded(mixed, 2 * ir.RESIZE_BITS, op.rounding) + centre
        case ir.Resize():
            return _sample(_sample(wide, op.rows, 1), op.columns, 2)
        case ir.SquaredError():
            return np.asarray(np.square(wide - others[0]).sum())
        case ir.Bands():
            return fixed_point.bands(op, x)
        case ir.Log2():
            return fixed_point.log2(op, x)
        case ir.Fix():
            return fixed_point.fix(op.bits, x)
        case ir.Standardise() if integer:
            return fixed_point.standardise(op, x)
        case ir.Standardise():
            return np.asarray(np.clip((wide - op.offset) * op.gain, -op.limit, op.limit))
    raise ir.CompileError(f"{node} has no meaning")


def _sample(x: Array, sampling: ir.Sampling, axis: int, bits: int | None = None) -> Array:
    """With `bits`, the result is an integer with that many fractional bits."""
    one, fraction = (1, sampling.fraction) if bits is None else (2**bits, fixed_point.fixed(sampling.fraction, bits))
    fraction = fraction.reshape(-1, *[1] * (x.ndim - 1 - axis))
    return np.asarray((one - fraction) * x.take(sampling.low, axis) + fraction * x.take(sampling.high, axis))


def _convolve(op: ir.Conv, x: Array) -> Array:
    if op.upsampling:
        x = _sample(x, op.upsampling, 1, op.upsampling.exact_bits if op.requant else None)
    top, left, bottom, right = op.pads
    padded = np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)))
    span = [(op.weights.shape[1 + axis] - 1) * op.dilations[axis] + 1 for axis in (0, 1)]
    patches = sliding_window_view(padded, span, axis=(1, 2))
    patches = patches[:, :: op.strides[0], :: op.strides[1], :, :: op.dilations[0], :: op.dilations[1]]
    # Doubles hold these integer sums exactly, and multiply far faster.
    sums = np.tensordot(patches.astype(np.float64), op.weights.astype(np.float64), axes=((4, 5, 3), (1, 2, 3)))
    sums = sums * (1 if op.weight_scales is None else op.weight_scales) + op.bias
    return np.asarray(np.clip(requantize(sums, op.requant) if op.requant else sums, *op.bounds))
