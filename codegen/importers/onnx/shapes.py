"""Operators that only move values."""

import math

import numpy as np
from onnx import helper, numpy_helper

from codegen import build
from codegen.importers.onnx.call import Call, Converter, Value, Weights, shift_to_int8
from codegen.ir import Array, CompileError, Node


def _constant(call: Call) -> Array:
    ((name, value),) = call.attributes.items()
    return (
        numpy_helper.to_array(value)
        if name == "value"
        else np.array(value, np.float32 if "float" in name else np.int64)
    )


def _cast(call: Call) -> Node:
    if call.unsigned or helper.tensor_dtype_to_np_dtype(call.attributes["to"]) != call.x.tensor.dtype:
        raise CompileError("it changes the type of a tensor")
    return call.x


def _dropout(call: Call) -> Node:
    if call.has(2) and call.array(2):
        raise CompileError("it is in training mode. Export the model for inference")
    return call.x


def _reshape(call: Call) -> Node:
    wanted = call.integers(1, "shape") or []
    return build.reshape(
        call.x,
        [length or (0 if call.attributes.get("allowzero") else call.shape[axis]) for axis, length in enumerate(wanted)],
    )


def _squeeze(call: Call) -> Node:
    axes = call.integers(1, "axes")
    return build.reshape(call.x, np.empty(call.shape, "V0").squeeze(None if axes is None else tuple(axes)).shape)


def _unsqueeze(call: Call) -> Node:
    axes = tuple(call.integers(1, "axes") or ())
    return build.reshape(call.x, np.expand_dims(np.empty(call.shape, "V0"), axes).shape)


def _transpose(call: Call) -> Value:
    if isinstance(weights := call.inputs[0], Weights):
        return weights.transposed(call.attributes.get("perm", range(weights.stored.ndim)[::-1]))
    return build.transpose(call.x, call.attributes.get("perm", range(len(call.shape))[::-1]))


def _concat(call: Call) -> Node:
    nodes = [call.node(index) for index in range(len(call.inputs)) if call.has(index)]
    return build.concat(nodes, range(len(nodes[0].tensor.shape))[call.attributes["axis"]], call.name)


def _split(call: Call) -> list[Node]:
    length = call.shape[call.axis(0)]
    size = -(-length // call.outputs)
    return build.split(
        call.x,
        call.axis(0),
        call.integers(1, "split") or [min(size, length - size * part) for part in range(call.outputs)],
    )


def _slice(call: Call) -> Node:
    node, starts, ends = call.x, call.integers(1, "starts") or [], call.integers(2, "ends") or []
    axes, steps = call.integers(3, "axes") or range(len(starts)), call.integers(4, "steps") or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        node = build.take(node, axis % len(call.shape), slice(max(start, -call.shape[axis]), end, step))
    return node


def _gather(call: Call) -> Node:
    axis, indices = call.axis(0), call.array(1)
    node = build.gather(call.x, axis, np.arange(call.shape[axis])[indices.ravel()])
    return build.reshape(node, (*call.shape[:axis], *indices.shape, *call.shape[axis + 1 :]))


def _gather_nd(call: Call) -> Node:
    if call.attributes.get("batch_dims"):
        raise CompileError("batch_dims is not supported")
    indices = call.array(1)
    indexed, rest = call.shape[: indices.shape[-1]], call.shape[indices.shape[-1] :]
    flat = np.arange(math.prod(indexed)).reshape(indexed)[tuple(np.moveaxis(indices, -1, 0))]
    return build.reshape(build.gather(build.reshape(call.x, (-1, *rest)), 0, flat.ravel()), (*flat.shape, *rest))


def _pad(call: Call) -> Node:
    widths = np.zeros((len(call.shape), 2), np.int64)
    widths[call.integers(3, "axes") or slice(None)] = np.reshape(call.integers(1, "pads") or [], (2, -1)).T
    value = shift_to_int8(call.array(2)).item() if call.has(2) else call.attributes.get("value", -128 * call.unsigned)
    return build.pad(call.x, widths.tolist(), call.text("mode", "constant"), value)


CONVERTERS: dict[str, Converter] = {
    "Cast": _cast,
    "Concat": _concat,
    "Constant": _constant,
    "Dropout": _dropout,
    "Expand": lambda call: build.tile(call.x, np.broadcast_shapes(call.shape, call.array(1).tolist())),
    "Flatten": lambda call: build.reshape(call.x, (math.prod(call.shape[: call.attributes.get("axis", 1)]), -1)),
    "Gather": _gather,
    "GatherND": _gather_nd,
    "Identity": lambda call: call.inputs[0],
    "Pad": _pad,
    "Reshape": _reshape,
    "Shape": lambda call: np.array(call.shape[call.attributes.get("start") : call.attributes.get("end")], np.int64),
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": lambda call: build.tile(call.x, np.multiply(call.shape, call.array(1)).tolist()),
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
