"""Joins a convolution to the pool or the residual sum that follows it."""

from dataclasses import replace

from codegen import ir
from codegen.ir import Node


def fuse_pool(node: Node) -> Node | None:
    match node:
        case Node(ir.Pool() as pool, (Node(ir.Conv(upsampling=None) as conv) as layer,)):
            return Node(ir.Fused(conv, layer.tensor, pool), layer.inputs, node.tensor, f"{layer.origin} + pool")
    return None


def fuse_residual(node: Node) -> Node | None:
    if not isinstance(add := node.op, ir.Binary) or add.kind != "add" or node.inputs[0] is node.inputs[1]:
        return None
    if node.inputs[0].tensor.shape != node.inputs[1].tensor.shape:
        return None
    swapped = replace(add, requants=(*add.requants[1::-1], *add.requants[2:]))
    for (layer, other), tail in ((node.inputs[::-1], swapped), (node.inputs, add)):
        # Where the other operand is made from this layer, the layer has to be stored anyway.
        if isinstance(layer.op, ir.Conv) and not layer.op.upsampling and layer not in ir.Graph((), (other,)).nodes:
            return Node(
                ir.Fused(layer.op, layer.tensor, tail), (layer.source, other), node.tensor, f"{layer.origin} + add"
            )
    return None


RULES = (fuse_pool, fuse_residual)
