"""The one driver that applies rewrite rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from codegen.ir import Graph, Node

Rule = Callable[[Node], Node | None]


def rebuild(graph: Graph, change: Callable[[Node], Node]) -> Graph:
    """Calls `change` once for each node, after its inputs have been changed."""
    new: dict[Node, Node] = {}
    for node in graph.nodes:
        inputs = tuple(new[source] for source in node.inputs)
        new[node] = change(node if inputs == node.inputs else replace(node, inputs=inputs))
    return Graph(tuple(new[node] for node in graph.inputs), tuple(new[node] for node in graph.outputs))


def rewrite(graph: Graph, rules: Sequence[Rule]) -> Graph:
    """Applies the first rule that accepts each node, until all decline."""

    def first_match(node: Node) -> Node:
        return next((result for rule in rules if (result := rule(node))), node)

    while (changed := rebuild(graph, first_match)).outputs != graph.outputs:
        graph = changed
    return graph
