"""The one driver that applies rewrite rules."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from codegen import ir
from codegen.ir import Graph, Node

Rule = Callable[[Node], Node | None]
COSTLY = (ir.Conv, ir.Fused, ir.Pool, ir.Resize, ir.MatMul, ir.Softmax, ir.Concat)
REACH = 5  # no rule builds a deeper replacement


def rebuild(graph: Graph, change: Callable[[Node, Node], Node]) -> Graph:
    """Calls `change(node, original)` once for each node, after its inputs have been changed."""
    new: dict[Node, Node] = {}
    for node in graph.nodes:
        inputs = tuple(new[source] for source in node.inputs)
        new[node] = change(node if inputs == node.inputs else replace(node, inputs=inputs), node)
    return Graph(tuple(new[node] for node in graph.inputs), tuple(new[node] for node in graph.outputs))


def rewrite(graph: Graph, rules: Sequence[Rule]) -> Graph:
    """Applies the first rule that accepts each node, until all decline."""
    while (changed := _sweep(graph, rules)).outputs != graph.outputs:
        graph = changed
    return graph


def _sweep(graph: Graph, rules: Sequence[Rule]) -> Graph:
    uses = Counter([*graph.outputs, *(source for node in graph.nodes for source in set(node.inputs))])
    shared: set[Node] = set()

    def first_match(node: Node, original: Node) -> Node:
        # Absorbing a costly input that others read too would compute it twice.
        needed = [source for source in node.inputs if source in shared and isinstance(source.op, COSTLY)]
        results = (result for rule in rules if (result := rule(node)))
        node = next((result for result in results if all(_reads(result, source, REACH) for source in needed)), node)
        if uses[original] > 1:
            shared.add(node)
        return node

    return rebuild(graph, first_match)


def _reads(node: Node, source: Node, depth: int) -> bool:
    return node is source or (depth > 0 and any(_reads(each, source, depth - 1) for each in node.inputs))
