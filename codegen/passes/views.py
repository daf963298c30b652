"""Moves transposes and reshapes out from between the operators that fuse, and cancels them."""

from dataclasses import replace

from codegen import ir
from codegen.ir import Node


def merge_views(node: Node) -> Node | None:
    match node:
        case Node(ir.Transpose(axes), (source,)) if axes == tuple(range(len(axes))):
            return source
        case Node(ir.Transpose(outer), (Node(ir.Transpose(inner), (source,)),)):
            return ir.transpose(source, [inner[axis] for axis in outer])
        case Node(ir.Reshape(), (source,)) if source.tensor.shape == node.tensor.shape:
            return source
        case Node(ir.Reshape(), (Node(ir.Reshape(), (source,)),)):
            return ir.reshape(source, node.tensor.shape)
    return None


def swap_with_view(node: Node) -> Node | None:
    # f(view(x)) = view(f(x)) where f acts on each element. Quantizers and clips move up, dequantizers down.
    match node:
        case Node(ir.Quantize() | ir.Clip(), (Node(ir.Transpose() | ir.Reshape(), (source,)) as view,)):
            moved = source.then(node.op, node.origin, dtype=node.tensor.dtype, quant=node.tensor.quant)
            return replace(view, inputs=(moved,), tensor=node.tensor)
        case Node(ir.Transpose() | ir.Reshape(), (Node(ir.Dequantize(), (source,)) as dequantize,)):
            moved = source.then(node.op, node.origin, shape=node.tensor.shape)
            return replace(dequantize, inputs=(moved,), tensor=node.tensor)
    return None


RULES = (merge_views, swap_with_view)
