"""Operators that compute: convolutions, pools, arithmetic and resizing."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from codegen import build, ir
from codegen.importers.tflite.call import Call, Converter
from codegen.ir import Array, CompileError, Node, Requant, Rounding
from codegen.passes.quantization import LONGEST_SOFTMAX
from codegen.rounding import add_requants, make_requant
from codegen.transposed import convolve_transposed

SAME = 0


def _requant(call: Call, scale: Any) -> Requant:
    """`scale` is that of the sums. Whether it is a float32 or a double decides the last bit, as in TensorFlow Lite."""
    assert call.quant
    return make_requant(
        scale / np.asarray(call.quant.scale, np.asarray(scale).dtype), Rounding.TFLITE, call.quant.zero_point
    )


def _layer(call: Call, source: int, bias_index: int, axes: tuple[int, ...] | None = None, **geometry: Any) -> ir.Conv:
    """The weights are input 1. `axes` brings them to the IR's order; without it they are a matrix."""
    stored, values = call.stored[1], call.array(1)
    weights = values.astype(np.int16) if call.quant else stored.real(values)
    weights = weights.transpose(axes) if axes else weights[:, None, None, :]
    bias = call.array(bias_index).ravel() if len(call.inputs) > bias_index else np.zeros(len(weights))
    if not call.quant:
        return ir.Conv(weights, bias.astype(np.float32), bounds=call.bounds, **geometry)
    if stored.scales is None or stored.zero_points is None or stored.dtype != ir.INT8:
        raise CompileError("its weights must be quantized int8")
    scales = call.scale(source) * stored.scales.astype(np.float64)
    if not axes and len(scales) == 1:
        scales = scales.astype(np.float32).astype(np.float64)
        weights = weights - np.int16(stored.zero_points[0])  # convolutions ignore theirs
    requant = _requant(call, np.broadcast_to(scales, len(weights)))
    return ir.Conv(weights, bias.astype(np.int64), bounds=call.bounds, requant=requant, **geometry)


def _padded[Window: (ir.Conv, ir.Pool)](call: Call, op: Window, lengths: tuple[int, ...]) -> Window:
    op = replace(op, strides=(call.options.strideH, call.options.strideW))
    return replace(op, pads=build.same_pads(op, lengths)) if call.options.padding == SAME else op


def _conv(call: Call, axes: tuple[int, ...]) -> Node:
    op = _layer(call, 0, 2, axes, dilations=(call.options.dilationHFactor, call.options.dilationWFactor))
    op = replace(_padded(call, op, call.x.tensor.shape[1:3]), groups=call.x.tensor.shape[3] // op.weights.shape[3])
    return build.convolve(call.x, op, call.name, quant=call.quant)


def _transposed_conv(call: Call) -> Node:
    lengths = tuple(call.integers(0)[1:3])
    op = _padded(call, _layer(call, 2, 3, (0, 1, 2, 3)), lengths)
    return convolve_transposed(call.inputs[2], op, lengths, call.name, quant=call.quant)


def _fully_connected(call: Call) -> Node:
    if call.options and call.options.weightsFormat:
        raise CompileError("its weights are shuffled")
    op = _layer(call, 0, 2)
    rows = build.reshape(call.x, (-1, op.weights.shape[3]))
    return build.reshape(build.dense(rows, op, call.name, quant=call.quant), call.results[0].shape)


def _batch_matmul(call: Call) -> Node:
    def operand(index: int, swapped: bool) -> Node:
        return build.swap_last_axes(call.inputs[index]) if swapped else call.inputs[index]

    requant = _requant(call, np.float64(np.float32(call.scale(0) * call.scale(1)))) if call.quant else None
    return build.matmul(
        ir.MatMul(requant), operand(0, call.options.adjX), operand(1, call.options.adjY), call.name, call.quant
    )


def _pool(call: Call, average: bool) -> Node:
    op = ir.Pool((call.options.filterHeight, call.options.filterWidth), bounds=call.bounds)
    node = build.pool(call.x, _padded(call, op, call.x.tensor.shape[1:3]), call.name, average)
    if call.quant and isinstance(node.op, ir.Pool) and node.op.counts is not None:
        # A hair over the reciprocal, so that a half goes away from zero, as in its integer division.
        return replace(node, op=replace(node.op, requant=make_requant((1 + 2**-29) / node.op.counts, Rounding.ONNX, 0)))
    return node


def _reduce(call: Call, kind: str) -> Node:
    shape = call.x.tensor.shape
    axes = sorted({axis % len(shape) for axis in call.integers(1)})
    node = build.reduction(call.x, axes, call.name, average=kind != "max")
    if isinstance(op := node.op, ir.Pool) and op.counts is not None:
        op = replace(op, counts=np.ones_like(op.counts)) if kind == "sum" else op
        if call.quant and op.counts is not None:
            whole, count = _requant(call, np.full(op.counts.shape, call.scale(0))), op.counts.item()
            extra = min(count.bit_length() - 1, 62 - whole.shift.item())
            requant = replace(whole, multiplier=(whole.multiplier << extra) // count, shift=whole.shift + extra)
            op = replace(op, bounds=(-128, 127), centre=call.x.tensor.zero_point, requant=requant)
        node = replace(node, op=op, tensor=replace(node.tensor, quant=call.quant))
    return build.reshape(node, build.reduced_shape(shape, axes, call.options.keepDims))


def _binary(call: Call, kind: str) -> Node:
    requants: tuple[Requant, ...] = ()
    if call.quant and kind in ("add", "sub"):
        precision = np.float64 if kind == "add" else np.float32
        requants = add_requants(call.scale(0), call.scale(1), call.quant, Rounding.TFLITE, precision)
    elif call.quant and kind == "mul":
        requants = (_requant(call, call.scale(0) * call.scale(1)),)
    elif call.quant and kind == "prelu":
        requants = (_requant(call, call.scale(0)), _requant(call, call.scale(0) * call.scale(1)))
    elif call.quant and kind == "div":
        raise CompileError("an int8 division is not supported")
    # A maximum or minimum compares stored values, whatever their scales.
    a, b = call.inputs if requants else (build.retag(node, None) for node in call.inputs)
    return build.binary(ir.Binary(kind, call.bounds, requants), a, b, call.name, call.quant if requants else None)


def _softmax(call: Call) -> Node:
    if call.quant and call.x.tensor.shape[-1] > LONGEST_SOFTMAX:
        raise CompileError(f"an int8 softmax may have {LONGEST_SOFTMAX} classes")
    return call.x.then(ir.Softmax(call.options.beta), call.name, quant=call.quant)


def resize_positions(length: int, count: int, linear: bool, corners: bool, centres: bool, integer: bool) -> Array:
    """Where each output lies in the input. Only int8 interpolation works with ten fractional bits."""
    span, steps = (length - 1, count - 1) if corners and count > 1 else (length, count)
    if linear and integer:
        step = (1024 * span + steps // 2) // steps
        return (np.arange(count) * step + (step // 2 - 512) * centres) / 1024
    positions = (np.arange(count, dtype=np.float32) + np.float32(centres / 2)) * (np.float32(span) / np.float32(steps))
    return np.asarray(
        positions - centres / 2 if linear else np.floor(positions.astype(np.float64) + corners / 2), np.float64
    )


def _resize(call: Call, linear: bool) -> Node:
    form = (linear, call.options.alignCorners, call.options.halfPixelCenters, call.quant is not None)
    ir.check_size(max(call.integers(1)))
    rows, columns = (
        build.sampling(resize_positions(length, count, *form), length)
        for length, count in zip(call.x.tensor.shape[1:3], call.integers(1), strict=True)
    )
    return build.resize(call.x, ir.Resize(rows, columns, Rounding.TFLITE), call.name)


BINARY_KINDS = {
    "ADD": "add",
    "SUB": "sub",
    "MUL": "mul",
    "DIV": "div",
    "MAXIMUM": "max",
    "MINIMUM": "min",
    "PRELU": "prelu",
}
CONVERTERS: dict[str, Converter] = {
    "AVERAGE_POOL_2D": partial(_pool, average=True),
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": partial(_conv, axes=(0, 1, 2, 3)),
    "DEPTHWISE_CONV_2D": partial(_conv, axes=(3, 1, 2, 0)),
    "FULLY_CONNECTED": _fully_connected,
    "MAX_POOL_2D": partial(_pool, average=False),
    "MEAN": partial(_reduce, kind="mean"),
    "REDUCE_MAX": partial(_reduce, kind="max"),
    "RESIZE_BILINEAR": partial(_resize, linear=True),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, linear=False),
    "SOFTMAX": _softmax,
    "SUM": partial(_reduce, kind="sum"),
    "TRANSPOSE_CONV": _transposed_conv,
    **{name: partial(_binary, kind=kind) for name, kind in BINARY_KINDS.items()},
}
