"""Builds nodes: works out their shapes, checks them, and spells larger operations in the IR's few."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from codegen import ir
from codegen.ir import Array, CompileError, Node, Tensor

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def graph_input(tensor: Tensor, origin: str) -> Node:
    return Node(ir.Input(), (), tensor, origin)


def constant(values: Array, origin: str, quant: ir.Quant | None = None) -> Node:
    return Node(ir.Constant(values), (), Tensor(values.shape, values.dtype, quant), origin)


def retag(node: Node, quant: ir.Quant | None) -> Node:
    return node if node.tensor.quant == quant else node.then(ir.Retag(), quant=quant)


def quantize(node: Node, quant: ir.Quant, rounding: ir.Rounding = ir.Rounding.ONNX) -> Node:
    return node.then(ir.Quantize(rounding), dtype=ir.INT8, quant=quant)


def dequantize(node: Node) -> Node:
    return node.then(ir.Dequantize(), dtype=ir.FLOAT32, quant=None)


def flip_sign(node: Node) -> Node:
    """Between uint8 and int8, by 128."""
    dtype = ir.INT8 if node.tensor.dtype == ir.UINT8 else ir.UINT8
    return node.then(ir.Table((np.arange(256) + np.iinfo(dtype).min).astype(dtype)), dtype=dtype)


def transpose(node: Node, axes: Sequence[int]) -> Node:
    if sorted(axes) != list(range(len(node.tensor.shape))):
        raise CompileError(f"{list(axes)} is no order of the axes of {list(node.tensor.shape)}")
    shape = tuple(node.tensor.shape[axis] for axis in axes)
    return node.then(ir.Transpose(tuple(map(int, axes))), shape=shape, layout=None)


def swap_last_axes(node: Node) -> Node:
    *batch, rows, columns = range(len(node.tensor.shape))
    return transpose(node, (*batch, columns, rows))


def reshape(node: Node, shape: Sequence[int]) -> Node:
    """One length may be -1."""
    known = math.prod(int(length) for length in shape if length != -1)
    shape = [node.tensor.size // max(known, 1) if length == -1 else int(length) for length in shape]
    if math.prod(shape) != node.tensor.size:
        raise CompileError(f"{list(node.tensor.shape)} cannot be reshaped to {shape}")
    if isinstance(node.op, ir.Constant):
        return constant(node.op.values.reshape(shape), node.origin, node.tensor.quant)
    return node.then(ir.Reshape(), shape=tuple(shape), layout=None)


def _with_length(shape: Sequence[int], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def gather(node: Node, axis: int, indices: Array, fill: Array | float = 0) -> Node:
    length = node.tensor.shape[axis]
    if np.array_equal(indices, np.arange(length)):
        return node
    if indices.max(initial=0) >= length or indices.min(initial=0) < -1:
        raise CompileError(f"an index is outside its axis of {length}")
    op = ir.Gather(axis, indices, np.broadcast_to(fill, indices.shape).astype(node.tensor.dtype))
    return node.then(op, shape=_with_length(node.tensor.shape, axis, len(indices)), layout=None)


def take(node: Node, axis: int, part: slice) -> Node:
    return gather(node, axis, np.arange(node.tensor.shape[axis])[part])


def split(node: Node, axis: int, sizes: Sequence[int]) -> list[Node]:
    if sum(sizes) != node.tensor.shape[axis]:
        raise CompileError(f"parts of {list(sizes)} do not make up an axis of {node.tensor.shape[axis]}")
    return [take(node, axis, slice(end - size, end)) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


def tile(node: Node, shape: Sequence[int]) -> Node:
    """Repeats `node` along each axis until it has this shape."""
    ir.check_size(math.prod(shape))
    node = reshape(node, (1,) * (len(shape) - len(node.tensor.shape)) + node.tensor.shape)
    for axis, length in enumerate(shape):
        node = gather(node, axis, np.arange(length) % node.tensor.shape[axis])
    return node


def pad(node: Node, widths: Sequence[Sequence[int]], mode: Any = "constant", value: float = 0) -> Node:
    """`mode` is NumPy's, and `value` a stored one. A negative width crops."""
    for axis, (before, after) in enumerate(widths):
        ir.check_size(abs(before) + abs(after))
        kept = np.arange(max(-before, 0), node.tensor.shape[axis] - max(-after, 0))
        indices = np.pad(kept + 1, (max(before, 0), max(after, 0)), mode) - 1
        node = gather(node, axis, indices, value)
    return node


def concat(nodes: Sequence[Node], axis: int, origin: str) -> Node:
    first = nodes[0].tensor
    if len({(_with_length(node.tensor.shape, axis, 0), node.tensor.dtype) for node in nodes}) > 1:
        raise CompileError("its inputs differ in type, or in shape along another axis")
    shape = _with_length(first.shape, axis, sum(node.tensor.shape[axis] for node in nodes))
    return Node(ir.Concat(axis), tuple(nodes), replace(first, shape=shape, layout=None), origin)


def _of_one_rank(a: Node, b: Node) -> tuple[Node, Node]:
    if a.tensor.dtype != b.tensor.dtype:
        raise CompileError(f"it mixes {a.tensor.dtype} and {b.tensor.dtype}")
    rank = max(len(a.tensor.shape), len(b.tensor.shape))
    a, b = (reshape(node, (1,) * (rank - len(node.tensor.shape)) + node.tensor.shape) for node in (a, b))
    return a, b


def binary(op: ir.Binary, a: Node, b: Node, origin: str, quant: ir.Quant | None = None) -> Node:
    a, b = _of_one_rank(a, b)
    return Node(op, (a, b), Tensor(np.broadcast_shapes(a.tensor.shape, b.tensor.shape), a.tensor.dtype, quant), origin)


def matmul(op: ir.MatMul, a: Node, b: Node, origin: str, quant: ir.Quant | None = None) -> Node:
    a, b = _of_one_rank(a, b)
    (*a_batch, rows, inner), (*b_batch, b_inner, columns) = a.tensor.shape, b.tensor.shape
    if inner != b_inner:
        raise CompileError(f"it multiplies rows of {inner} by columns of {b_inner}")
    return Node(
        op, (a, b), Tensor((*np.broadcast_shapes(a_batch, b_batch), rows, columns), a.tensor.dtype, quant), origin
    )


def spans(op: ir.Conv | ir.Pool) -> tuple[int, int]:
    """How far a window reaches along each axis."""
    return (op.kernel[0] - 1) * op.dilations[0] + 1, (op.kernel[1] - 1) * op.dilations[1] + 1


def window_counts(op: ir.Conv | ir.Pool, lengths: Sequence[int]) -> list[int]:
    if min(*op.strides, *op.dilations, *op.kernel) < 1 or min(op.pads) < 0:
        raise CompileError("its kernel, strides, dilations or pads are out of range")
    padded = [lengths[axis] + sum(op.pads[axis::2]) for axis in (0, 1)]
    ir.check_size(padded[0] * padded[1])
    return [(padded[axis] - spans(op)[axis]) // op.strides[axis] + 1 for axis in (0, 1)]


def same_pads(op: ir.Conv | ir.Pool, lengths: Sequence[int], extra_first: bool = False) -> tuple[int, int, int, int]:
    """The pads that give ceil(length / stride) windows."""
    totals = [
        max((length - 1) // stride * stride + span - length, 0)
        for length, stride, span in zip(lengths, op.strides, spans(op), strict=True)
    ]
    top, left = ((total + extra_first) // 2 for total in totals)
    return top, left, totals[0] - top, totals[1] - left


def convolve(node: Node, op: ir.Conv, origin: str, **changes: Any) -> Node:
    batch, height, width, channels = node.tensor.shape
    if (
        op.weights.shape[3] * op.groups != channels
        or len(op.weights) % op.groups
        or op.bias.shape != (len(op.weights),)
    ):
        raise CompileError(f"its weights {list(op.weights.shape)} or its bias do not fit {channels} channels")
    if not (np.isfinite(op.weights).all() and np.isfinite(op.bias).all()):
        raise CompileError("its weights are not all finite")
    lengths = window_counts(op, (len(op.upsampling.low) if op.upsampling else height, width))
    return node.then(op, origin, shape=(batch, *lengths, len(op.weights)), layout=None, **changes)


def dense(node: Node, op: ir.Conv, origin: str, **changes: Any) -> Node:
    """Along the last axis, with 1x1 weights."""
    *outer, channels = node.tensor.shape
    return reshape(convolve(reshape(node, (1, -1, 1, channels)), op, origin, **changes), (*outer, len(op.weights)))


def pick_filters(op: ir.Conv, which: Array) -> ir.Conv:
    requant = op.requant and replace(op.requant, multiplier=op.requant.multiplier[which], shift=op.requant.shift[which])
    scales = None if op.weight_scales is None else op.weight_scales[which]
    return replace(op, weights=op.weights[which], bias=op.bias[which], weight_scales=scales, requant=requant)


def window_rows(op: ir.Pool, axis: int, count: int) -> Array:
    """(window, tap): the input row or column that each reads. Those outside the input are padding."""
    starts = np.arange(count) * op.strides[axis] - op.pads[axis]
    return np.asarray(starts[:, None] + np.arange(op.kernel[axis]) * op.dilations[axis])


def pool(node: Node, op: ir.Pool, origin: str, average: bool, counted_pads: Sequence[int] = (0, 0, 0, 0)) -> Node:
    batch, *lengths, channels = node.tensor.shape
    counts, shape = [], window_counts(op, lengths)
    for axis, length in enumerate(lengths):
        rows = window_rows(op, axis, shape[axis])
        if not ((rows >= 0) & (rows < length)).any(axis=1).all():
            raise CompileError("one of its windows holds only padding")
        counts.append(((rows >= -counted_pads[axis]) & (rows < length + counted_pads[2 + axis])).sum(axis=1))
    op = replace(op, counts=np.outer(counts[0], counts[1])[..., None] if average else None)
    return node.then(op, origin, shape=(batch, *shape, channels), layout=None)


def as_column(node: Node, axes: Sequence[int]) -> tuple[Node, list[int]]:
    """A view of (batch, these axes, 1, the others), and its order of axes. It is free on a convolution's result."""
    shape = node.tensor.shape
    batch = [0] if 0 not in axes and len(shape) > 2 else []
    order = [*batch, *axes, *(axis for axis in range(len(shape)) if axis not in (*batch, *axes))]
    lengths = (math.prod(shape[axis] for axis in group) for group in (batch, axes))
    return reshape(transpose(node, order), (*lengths, 1, -1)), order


def reduction(node: Node, axes: Sequence[int], origin: str, average: bool) -> Node:
    """The mean or maximum over `axes`, as a pool of (batch, 1, 1, others). `reduced_shape` restores its shape."""
    shape = node.tensor.shape
    if len(shape) == 4 and list(axes) in ([1, 2], [2, 3]):  # kept 2-D, so that it can fuse with a convolution
        node = transpose(node, TO_NHWC) if axes[0] == 2 else node
    else:
        node, _ = as_column(node, axes)
    return pool(node, ir.Pool((node.tensor.shape[1], node.tensor.shape[2])), origin, average)


def reduced_shape(shape: Sequence[int], axes: Sequence[int], keep: bool) -> list[int]:
    return [1 if axis in axes else length for axis, length in enumerate(shape) if keep or axis not in axes]


def resize(node: Node, op: ir.Resize, origin: str) -> Node:
    batch, _, _, channels = node.tensor.shape
    return node.then(op, origin, shape=(batch, len(op.rows.low), len(op.columns.low), channels), layout=None)


def sampling(positions: Array, length: int) -> ir.Sampling:
    """Linear between neighbours, and flat beyond the ends."""
    positions = np.clip(positions, 0, length - 1)
    low = positions.astype(np.int64)
    return ir.Sampling(low, positions - low)
