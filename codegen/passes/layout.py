"""Gives each tensor a layout, and copies only where a kernel cannot read the one that it gets."""

from dataclasses import replace

from codegen import ir
from codegen.ir import Graph, Node
from codegen.passes.rewrite import rebuild

ELEMENTWISE = (ir.Quantize, ir.Dequantize, ir.Clip)


def assign_layouts(graph: Graph) -> Graph:
    """Inputs keep the layout that they state. Outputs are row-major, each in a buffer of its own."""
    graph = rebuild(graph, _lay_out)
    outputs: list[Node] = []
    for output in graph.outputs:
        output = _in_layout(output, None)
        taken = storage(output) in (*graph.inputs, *map(storage, outputs))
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
        case ir.Input():
            return node
        case ir.Transpose(axes):
            inputs, layout = node.inputs, tuple(axes.index(axis) for axis in node.source.tensor.order)
        case op if isinstance(op, ELEMENTWISE):
            inputs, layout = node.inputs, node.source.tensor.layout
        case ir.SquaredError():
            inputs = tuple(_in_layout(source, node.source.tensor.layout) for source in node.inputs)
        case _:
            inputs = tuple(_in_layout(source, None) for source in node.inputs)
    return replace(node, inputs=inputs, tensor=replace(node.tensor, layout=layout))


def _in_layout(node: Node, layout: tuple[int, ...] | None) -> Node:
    return (
        node
        if replace(node.tensor, layout=layout).strides == node.tensor.strides
        else node.then(ir.Copy(), layout=layout)
    )
