"""Gives each tensor a layout, and copies only where a kernel cannot read the one that it gets."""

from dataclasses import replace

from codegen import ir
from codegen.ir import Graph, Node
from codegen.passes.rewrite import rebuild

ANY_LAYOUT = (ir.Quantize, ir.Dequantize, ir.Clip, ir.Unary, ir.Table, ir.Retag, ir.Gather, ir.Concat, ir.SquaredError)


def assign_layouts(graph: Graph) -> Graph:
    """Inputs keep the layout that they state. Outputs are row-major, each in a buffer of its own."""
    graph = rebuild(graph, lambda node, _: _lay_out(node))
    outputs: list[Node] = []
    for output in graph.outputs:
        output = _in_layout(output, None)
        taken = not storage(output).inputs or storage(output) in map(storage, outputs)
        outputs.append(output.then(ir.Copy()) if taken else output)
    return Graph(graph.inputs, tuple(outputs))


def storage(node: Node) -> Node:
    """The node that owns the memory of `node`."""
    while isinstance(node.op, ir.VIEWS):
        node = node.source
    return node


def _lay_out(node: Node) -> Node:
    layout = None
    match node.op:
        case ir.Input() | ir.Constant():
            return node
        case ir.Transpose(axes):
            inputs, layout = node.inputs, tuple(axes.index(axis) for axis in node.source.tensor.order)
        case ir.Reshape() if _long_axes(node, 1) == _long_axes(node.source, 1):
            renamed = dict(zip(_long_axes(node.source, 0), _long_axes(node, 0), strict=True))
            moved = [renamed[axis] for axis in node.source.tensor.order if axis in renamed]
            inputs, layout = (
                node.inputs,
                (*(axis for axis in range(len(node.tensor.shape)) if axis not in moved), *moved),
            )
        case ir.Binary():  # it reads each operand by its own strides
            inputs, layout = node.inputs, max(node.inputs, key=lambda source: source.tensor.size).tensor.layout
        case op if isinstance(op, ANY_LAYOUT):
            layout = node.source.tensor.layout
            inputs = tuple(_in_layout(source, layout) for source in node.inputs)
        case _:
            inputs = tuple(_in_layout(source, None) for source in node.inputs)
    layout = None if isinstance(node.op, ir.SquaredError) else layout
    return replace(node, inputs=inputs, tensor=replace(node.tensor, layout=layout))


def _long_axes(node: Node, part: int) -> list[int]:
    """Of the axes longer than 1: their places (0) or their lengths (1). A reshape that keeps these moves nothing."""
    return [pair[part] for pair in enumerate(node.tensor.shape) if pair[1] > 1]


def _in_layout(node: Node, layout: tuple[int, ...] | None) -> Node:
    return (
        node
        if replace(node.tensor, layout=layout).strides == node.tensor.strides
        else node.then(ir.Copy(), layout=layout)
    )
