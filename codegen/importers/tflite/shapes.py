"""Operators that only move values."""

import numpy as np

from codegen import build, ir
from codegen.importers.tflite.call import Call, Converter
from codegen.ir import CompileError, Node, Rounding


def _axis(call: Call, axis: int, source: int = 0) -> int:
    return range(len(call.inputs[source].tensor.shape))[axis]


def _reshape(call: Call) -> Node:
    return build.reshape(call.x, call.results[0].shape)


def _joined(call: Call, nodes: list[Node], axis: int) -> Node:
    if quant := call.quant:
        nodes = [
            node if node.tensor.quant == quant else build.quantize(build.dequantize(node), quant, Rounding.TFLITE)
            for node in nodes
        ]
    return build.concat(nodes, axis, call.name).then(ir.Clip(call.bounds))


def _pack(call: Call) -> Node:
    shape = call.x.tensor.shape
    axis = call.options.axis % (len(shape) + 1)
    return _joined(call, [build.reshape(node, (*shape[:axis], 1, *shape[axis:])) for node in call.inputs], axis)


def _split(call: Call, source: int, axis: int) -> list[Node]:
    axis = _axis(call, axis, source)
    sizes = [1 if call.operator == "UNPACK" else result.shape[axis] for result in call.results]
    parts = build.split(call.inputs[source], axis, sizes)
    return [build.reshape(part, result.shape) for part, result in zip(parts, call.results, strict=True)]


def _slice(call: Call) -> Node:
    node = call.x
    for axis, (begin, size) in enumerate(zip(call.integers(1), call.integers(2), strict=True)):
        node = build.take(node, axis, slice(begin, None if size < 0 else begin + size))
    return node


def _strided_slice(call: Call) -> Node:
    node, options, axis = call.x, call.options, 0
    entries = list(zip(call.integers(1), call.integers(2), call.integers(3), strict=True))
    for entry, (begin, end, step) in enumerate(entries):
        bit = 1 << entry
        if options.ellipsisMask & bit:
            axis = len(node.tensor.shape) - sum(
                not options.newAxisMask >> later & 1 for later in range(entry + 1, len(entries))
            )
        elif not options.newAxisMask & bit:
            part = slice(
                None if options.beginMask & bit else begin,
                None if options.endMask & bit else end + begin * options.offset,
                step,
            )
            node = build.take(node, axis, slice(begin, begin + 1 or None) if options.shrinkAxisMask & bit else part)
            axis += 1
    return build.reshape(node, call.results[0].shape)


def _gather(call: Call) -> Node:
    if call.options.batchDims:
        raise CompileError("batch_dims is not supported")
    return build.reshape(
        build.gather(call.x, _axis(call, call.options.axis), call.array(1).ravel()), call.results[0].shape
    )


def _pad(call: Call) -> Node:
    mode = ("reflect", "symmetric")[call.options.mode] if call.operator == "MIRROR_PAD" else "constant"
    value = call.array(2).item() if len(call.inputs) > 2 else call.x.tensor.zero_point
    return build.pad(call.x, call.array(1).tolist(), mode, value)


def _repeat(call: Call) -> Node:
    return build.tile(call.x, call.results[0].shape)


def _space_to_batch(call: Call) -> Node:
    """With `_batch_to_space`, this is how TensorFlow writes some dilated convolutions."""
    node = build.pad(call.x, [(0, 0), *call.array(2).tolist()], value=call.x.tensor.zero_point)
    (batch, *lengths, channels), blocks = node.tensor.shape, call.integers(1)
    parts = [part for length, block in zip(lengths, blocks, strict=True) for part in (length // block, block)]
    order = (*range(2, len(parts) + 1, 2), 0, *range(1, len(parts) + 2, 2))
    return build.reshape(build.transpose(build.reshape(node, (batch, *parts, channels)), order), call.results[0].shape)


def _batch_to_space(call: Call) -> Node:
    (_, *lengths, channels), blocks = call.x.tensor.shape, call.integers(1)
    rank = len(blocks)
    order = (rank, *(axis for index in range(rank) for axis in (rank + 1 + index, index)), 2 * rank + 1)
    node = build.transpose(build.reshape(call.x, (*blocks, -1, *lengths, channels)), order)
    node = build.reshape(node, (-1, *np.multiply(lengths, blocks), channels))
    return build.pad(node, [(0, 0), *(-call.array(2)).tolist()])


CONVERTERS: dict[str, Converter] = {
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "BROADCAST_TO": _repeat,
    "CAST": lambda call: build.constant(call.array(0).astype(call.results[0].dtype), call.name),
    "CONCATENATION": lambda call: _joined(call, call.inputs, _axis(call, call.options.axis)),
    "EXPAND_DIMS": _reshape,
    "FILL": lambda call: build.tile(call.inputs[1], call.integers(0)),
    "GATHER": _gather,
    "MIRROR_PAD": _pad,
    "PACK": _pack,
    "PAD": _pad,
    "PADV2": _pad,
    "REDUCE_PROD": lambda call: build.constant(
        call.array(0).prod(tuple(call.integers(1)), keepdims=call.options.keepDims), call.name
    ),
    "RESHAPE": _reshape,
    "SHAPE": lambda call: build.constant(np.array(call.x.tensor.shape, call.results[0].dtype), call.name),
    "SLICE": _slice,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "SPLIT": lambda call: _split(call, 1, call.integers(0)[0]),
    "SPLIT_V": lambda call: _split(call, 0, call.integers(2)[0]),
    "SQUEEZE": _reshape,
    "STRIDED_SLICE": _strided_slice,
    "TILE": _repeat,
    "TRANSPOSE": lambda call: build.transpose(call.x, [_axis(call, axis) for axis in call.integers(1)]),
    "UNPACK": lambda call: _split(call, 0, call.options.axis),
}
