"""Moves transposes and reshapes out from between the operators that fuse, and cancels them."""

from dataclasses import replace

import numpy as np

from codegen import build, ir
from codegen.ir import Node


def merge_views(node: Node) -> Node | None:
    match node:
        case Node(ir.Transpose(axes), (source,)) if axes == tuple(range(len(axes))):
            return source
        case Node(ir.Transpose(outer), (Node(ir.Transpose(inner), (source,)),)):
            return build.transpose(source, [inner[axis] for axis in outer])
        case Node(ir.Reshape() | ir.Retag(), (source,)) if source.tensor == node.tensor:
            return source
        case Node(ir.Reshape(), (Node(ir.Reshape(), (source,)),)) | Node(ir.Retag(), (Node(ir.Retag(), (source,)),)):
            return replace(node, inputs=(source,))
        case Node(ir.Reshape() | ir.Transpose(), (Node(ir.Reshape() | ir.Transpose()),)):
            return _shorten_views(node)
    return None


def _shorten_views(node: Node) -> Node | None:
    """Views that only add, drop and reorder axes of length 1 around the others are one transpose, or none."""
    views, source = [], node
    while isinstance(source.op, ir.Reshape | ir.Transpose):
        views.append(source)
        source = source.source
    long_axes = [axis for axis, length in enumerate(source.tensor.shape) if length > 1]
    for view in reversed(views):
        before = [axis for axis, length in enumerate(view.source.tensor.shape) if length > 1]
        if isinstance(view.op, ir.Transpose):
            long_axes = [long_axes[before.index(axis)] for axis in view.op.axes if axis in before]
        elif [view.source.tensor.shape[axis] for axis in before] != [n for n in view.tensor.shape if n > 1]:
            return None
    if long_axes == sorted(long_axes):
        return build.reshape(source, node.tensor.shape)
    if len(source.tensor.shape) != len(node.tensor.shape):
        return None
    long, short = iter(long_axes), (axis for axis, length in enumerate(source.tensor.shape) if length == 1)
    return build.transpose(source, [next(long if length > 1 else short) for length in node.tensor.shape])


def swap_with_view(node: Node) -> Node | None:
    # f(view(x)) = view(f(x)) where f acts on each element. Such operators move up, but dequantizers down.
    match node:
        case Node(
            ir.Quantize() | ir.Clip() | ir.Unary() | ir.Table() | ir.Retag(),
            (Node(ir.Transpose() | ir.Reshape(), (source,)) as view,),
        ):
            moved = source.then(node.op, node.origin, dtype=node.tensor.dtype, quant=node.tensor.quant)
            return replace(view, inputs=(moved,), tensor=node.tensor)
        case Node(ir.Transpose() | ir.Reshape(), (Node(ir.Dequantize(), (source,)) as dequantize,)):
            moved = source.then(node.op, node.origin, shape=node.tensor.shape)
            return replace(dequantize, inputs=(moved,), tensor=node.tensor)
    return None


def move_above_transpose(node: Node) -> Node | None:
    # op(transpose(x), y) = transpose(op(x, the inverse transpose of y))
    if not isinstance(node.op, ir.Binary | ir.Concat | ir.Gather):
        return None
    views = [source.op for source in node.inputs if isinstance(source.op, ir.Transpose)]
    if not views or any(view.axes != views[0].axes for view in views):
        return None
    axes, op = views[0].axes, node.op
    inverse = np.argsort(axes).tolist()
    inputs = tuple(
        each.source if isinstance(each.op, ir.Transpose) else build.transpose(each, inverse) for each in node.inputs
    )
    if len(views) < sum(not isinstance(each.op, ir.Constant) for each in node.inputs):
        return None
    op = op if isinstance(op, ir.Binary) else replace(op, axis=axes[op.axis])
    tensor = replace(node.tensor, shape=tuple(node.tensor.shape[axis] for axis in inverse))
    return build.transpose(Node(op, inputs, tensor, node.origin), axes)


def move_above_reshape(node: Node) -> Node | None:
    # A reshape commutes with an operator on whole tensors of its shape, and on constants that it can carry along.
    match node:
        case Node(ir.Binary(), (Node(ir.Reshape(), (a,)) as view, other)) if view.tensor.shape == node.tensor.shape:
            if (
                isinstance(other.op, ir.Reshape)
                and other.source.tensor.shape == a.tensor.shape
                and other.tensor.shape == view.tensor.shape
            ):
                b = other.source
            elif isinstance(other.op, ir.Constant):
                values = np.broadcast_to(other.op.values, view.tensor.shape).reshape(a.tensor.shape)
                for axis in range(values.ndim):
                    values = first if (values == (first := values.take([0], axis))).all() else values
                if values.size > other.tensor.size:
                    return None
                b = build.constant(values, other.origin, other.tensor.quant)
            else:
                return None
            return build.reshape(
                Node(node.op, (a, b), replace(node.tensor, shape=a.tensor.shape), node.origin), view.tensor.shape
            )
        case Node(ir.Gather(axis) as op, (Node(ir.Reshape(), (source,)) as view,)):
            # The axis survives where as many elements precede it, and it has the same length.
            before, shape = np.prod(view.tensor.shape[:axis]), source.tensor.shape
            same = [
                each
                for each in range(len(shape))
                if np.prod(shape[:each]) == before and shape[each] == view.tensor.shape[axis]
            ]
            if same:
                return build.reshape(build.gather(source, same[0], op.indices, op.fill), node.tensor.shape)
    return None


RULES = (merge_views, swap_with_view, move_above_transpose, move_above_reshape)
