"""From an imported graph to one that kernels can run."""

from codegen.ir import Graph
from codegen.passes import layout, quantization, views
from codegen.passes.rewrite import rewrite


def simplify(graph: Graph) -> Graph:
    graph = rewrite(graph, [*views.RULES, *quantization.FUSIONS])
    # Only now is it known which layers stay float.
    return rewrite(graph, [quantization.restore_float_weights])


def optimise(graph: Graph) -> Graph:
    return layout.assign_layouts(simplify(graph))
