"""From an imported graph to one that kernels can run."""

from codegen.ir import Graph
from codegen.passes import folding, fusion, layout, legalise, pruning, quantization, views
from codegen.passes.rewrite import rewrite


def simplify(graph: Graph) -> Graph:
    """Leaves operators that other formats have too."""
    graph = rewrite(graph, [*views.RULES, *folding.RULES, *quantization.RULES])
    # Only now is it known which layers stay float.
    return rewrite(graph, [quantization.restore_float_weights, *folding.RULES])


def optimise(graph: Graph) -> Graph:
    graph = rewrite(simplify(graph), [*views.RULES, *legalise.RULES, folding.fold_upsampling])
    graph = rewrite(graph, [*views.RULES, *pruning.RULES])
    # Last, because no other rule looks inside a fused node.
    return layout.assign_layouts(rewrite(graph, fusion.RULES))
