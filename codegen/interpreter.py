"""What each operator means. Every integer kernel on every core matches this bit for bit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from codegen import build, fixed_mel, fixed_moments, fixed_pcen, fixed_point, ir, tflite_math
from codegen.functions import FUNCTIONS, OPERATORS
from codegen.ir import Array, Graph, Node
from codegen.rounding import quantize, requantize, shift_rounded


def interpret(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    values = trace(graph, inputs)
    return [values[node] for node in graph.outputs]


def trace(graph: Graph, inputs: Sequence[Array]) -> dict[Node, Array]:
    """The value of every node."""
    values = {
        node: np.asarray(value, node.tensor.dtype).reshape(node.tensor.shape)
        for node, value in zip(graph.inputs, inputs, strict=True)
    }
    for node in graph.nodes:
        if node not in values:
            values[node] = evaluate(node, *(values[source] for source in node.inputs))
    return values


def evaluate(node: Node, *inputs: Array) -> Array:
    with np.errstate(all="ignore"):
        result = node.op.values if isinstance(node.op, ir.Constant) else _evaluate(node, *inputs)
        return np.asarray(result).astype(node.tensor.dtype).reshape(node.tensor.shape)


def _evaluate(node: Node, x: Array, *others: Array) -> Array:
    quant, integer = node.source.tensor.quant, node.tensor.dtype != ir.FLOAT32
    wide = x.astype(np.float64 if x.dtype == ir.FLOAT32 else np.int64)
    centred = wide - node.source.tensor.zero_point
    match op := node.op:
        case ir.Reshape() | ir.Copy() | ir.Retag():
            return x
        case ir.Transpose():
            return x.transpose(op.axes)
        case ir.Gather():
            return np.moveaxis(
                np.where(op.indices < 0, op.fill, np.moveaxis(x, op.axis, -1)[..., op.indices]), -1, op.axis
            )
        case ir.Concat():
            return np.concatenate([x, *others], op.axis)
        case ir.Quantize() if node.tensor.quant:
            return quantize(x, node.tensor.quant, op.rounding)
        case ir.Dequantize() if quant:
            return np.asarray(centred * quant.scale)
        case ir.Clip():
            return np.asarray(np.clip(wide, *op.bounds))
        case ir.Unary():
            return FUNCTIONS[op.function](wide, op.alpha, op.beta)
        case ir.Table():
            return np.asarray(op.values[x.astype(int) - np.iinfo(x.dtype).min])
        case ir.Binary():
            return combine(op, centred, others[0].astype(wide.dtype) - node.inputs[1].tensor.zero_point)
        case ir.MatMul():
            products = centred @ (others[0].astype(wide.dtype) - node.inputs[1].tensor.zero_point)
            return np.asarray(np.clip(requantize(products, op.requant), -128, 127) if op.requant else products)
        case ir.Softmax() if quant and node.tensor.quant:
            return tflite_math.softmax(wide, quant.scale * op.beta, node.tensor.quant)
        case ir.Softmax():
            powers = np.exp(op.beta * (wide - wide.max(axis=-1, keepdims=True)))
            return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
        case ir.Pool():
            return _pool(op, wide)
        case ir.Conv():
            return _convolve(op, centred)
        case ir.Fused():
            conv = Node(op.conv, node.inputs[:1], op.between, node.origin)
            return evaluate(replace(node, op=op.tail, inputs=(conv, *node.inputs[1:])), evaluate(conv, x), *others)
        case ir.Resize() if integer:
            values = centred if op.rounding is ir.Rounding.ONNX else wide
            mixed = _sample(_sample(values, op.rows, 1, ir.RESIZE_BITS), op.columns, 2, ir.RESIZE_BITS)
            return np.asarray(shift_rounded(mixed, 2 * ir.RESIZE_BITS, op.rounding) + (wide - values).flat[0])
        case ir.Resize():
            return _sample(_sample(wide, op.rows, 1), op.columns, 2)
        case ir.SquaredError():
            return np.asarray(np.square(wide - others[0]).sum())
        case ir.Nearest():
            return np.asarray(np.square(centred).sum(axis=-1).min())
        case ir.Bands():
            return fixed_point.bands(op, x)
        case ir.Moments():
            return fixed_moments.moments(x)
        case ir.ShapeLevels():
            return fixed_moments.shape_levels(wide)
        case ir.Mel():
            return fixed_mel.mel(op.bank, x, others[0])
        case ir.Peak():
            return fixed_mel.peak(x)
        case ir.Cepstrum():
            return fixed_mel.cepstrum(op, wide)
        case ir.Log2():
            return fixed_point.log2(op, x)
        case ir.Smooth():
            return fixed_pcen.smooth(op, wide, others[0])
        case ir.Compress():
            return fixed_pcen.compress(op, wide, others[0])
        case ir.Fix():
            return fixed_point.fix(op.bits, x)
        case ir.Standardise() if integer:
            return fixed_point.standardise(op, x, others[0])
        case ir.Standardise():
            return np.asarray(np.clip((wide - others[0]) * op.gain, -op.limit, op.limit))
    raise ir.CompileError(f"{node} has no meaning")


def combine(op: ir.Binary, a: Array, b: Array) -> Array:
    """Of operands whose zero points have been taken off."""
    operator = OPERATORS[op.kind]
    match op.requants:
        case (first, second, total):
            result = requantize(
                operator(requantize(a << ir.ADD_BITS, first), requantize(b << ir.ADD_BITS, second)), total
            )
        case (positive, negative):
            result = np.where(a < 0, requantize(a * b, negative), requantize(a, positive))
        case (only,):
            result = requantize(a * b, only)
        case _:
            result = operator(a, b)
    return result if op.bounds == ir.UNBOUNDED else np.asarray(np.clip(result, *op.bounds))


def _sample(x: Array, sampling: ir.Sampling, axis: int, bits: int | None = None) -> Array:
    """With `bits`, the result is an integer with that many fractional bits."""
    one, fraction = (1, sampling.fraction) if bits is None else (2**bits, fixed_point.fixed(sampling.fraction, bits))
    fraction = fraction.reshape(-1, *[1] * (x.ndim - 1 - axis))
    return np.asarray((one - fraction) * x.take(sampling.low, axis) + fraction * x.take(sampling.high, axis))


def _windows(op: ir.Conv | ir.Pool, x: Array, padding: float) -> Array:
    """(batch, row, column, channel, tap row, tap column), as doubles, which hold our integer sums exactly."""
    top, left, bottom, right = op.pads
    padded = np.pad(x.astype(np.float64), ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=padding)
    windows = sliding_window_view(padded, build.spans(op), axis=(1, 2))
    return np.asarray(windows[:, :: op.strides[0], :: op.strides[1], :, :: op.dilations[0], :: op.dilations[1]])


def _pool(op: ir.Pool, x: Array) -> Array:
    if op.counts is None:
        return np.asarray(np.clip(_windows(op, x, -np.inf).max(axis=(4, 5)), *op.bounds))
    sums = _windows(op, x - op.centre, 0).sum(axis=(4, 5))
    return np.asarray(np.clip(requantize(sums, op.requant) if op.requant else sums / op.counts, *op.bounds))


def _convolve(op: ir.Conv, x: Array) -> Array:
    if op.upsampling:
        x = _sample(x, op.upsampling, 1, op.upsampling.exact_bits if op.requant else None)
    groups = zip(
        np.split(_windows(op, x, 0), op.groups, 3), np.split(op.weights.astype(np.float64), op.groups), strict=True
    )
    sums = np.concatenate([np.tensordot(patches, weights, ((4, 5, 3), (1, 2, 3))) for patches, weights in groups], 3)
    sums = sums * (1 if op.weight_scales is None else op.weight_scales) + op.bias
    return np.asarray(np.clip(requantize(sums, op.requant) if op.requant else sums, *op.bounds))
