"""Quantizes a float graph to int8, from the ranges that sample inputs give its tensors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codegen import build, ir
from codegen.interpreter import trace
from codegen.ir import Array, CompileError, Graph, Node, Quant
from codegen.passes import simplify
from codegen.passes.quantization import POINTWISE, pointwise_roots
from codegen.passes.rewrite import rebuild
from codegen.rounding import quantize

KEEPS_SCALE = (*ir.VIEWS, ir.Gather, ir.Resize)


def _rounded_up(scales: Array | float, powers_of_two: bool) -> Array:
    return np.asarray(np.exp2(np.ceil(np.log2(scales))) if powers_of_two else scales, np.float32)


def quant_for(low: float, high: float, powers_of_two: bool = False) -> Quant:
    """Zero is always exact, because padding needs it."""
    low, high = min(low, 0.0), max(high, 0.0)
    scale = float(_rounded_up(max((high - low) / 255, 1e-12), powers_of_two))
    return Quant(scale, int(np.clip(round(-128 - low / scale), -128, 127)))


def weight_scales(weights: Array, bias: Array, before: float, after: float, powers_of_two: bool) -> Array:
    """A nearly dead filter gets a coarser scale, which keeps its bias and its shift in the kernels' range."""
    finest = np.maximum(np.abs(bias) * 2.0**-22, after * 2.0**-16) / before
    return _rounded_up(np.maximum(np.abs(weights).reshape(len(weights), -1).max(axis=1) / 127, finest), powers_of_two)


def calibrate(
    graph: Graph,
    samples: Sequence[Sequence[Array]],
    entry: Quant | None = None,
    result: Quant | None = None,
    powers_of_two: bool = False,
) -> Graph:
    """Inputs and outputs stay float. They are rounded by `entry` and `result`, where those are given."""
    graph = simplify(graph)
    if any(node.tensor.dtype != ir.FLOAT32 for node in graph.nodes):
        raise CompileError("the model is quantized already, so it cannot be calibrated.")
    quants, readers = _quants(graph, samples, entry, result, powers_of_two), defaultdict(list)
    for node in graph.nodes:
        for source in node.inputs:
            readers[source].append(node)
    for node in reversed(graph.nodes):  # a part that is only joined to others is rounded once, under their scale
        joined = len(readers[node]) == 1 and isinstance(readers[node][0].op, ir.Concat)
        if joined and isinstance(node.op, (*POINTWISE, ir.Conv)):
            quants[node] = quants[readers[node][0]]

    def insert(node: Node, original: Node) -> Node:
        if isinstance(op := node.op, ir.Conv):
            scales = weight_scales(
                op.weights, op.bias, quants[original.source].scale, quants[original].scale, powers_of_two
            )
            weights = np.rint(op.weights / scales.reshape(-1, 1, 1, 1)).astype(np.int8)
            node = replace(node, op=replace(op, weights=weights, weight_scales=scales))
        elif isinstance(op, ir.Constant):
            if op.values.size == 1 and all(_is_function(each) for each in readers[original]):
                return node
            return build.dequantize(
                build.constant(quantize(op.values, quants[original], ir.Rounding.ONNX), node.origin, quants[original])
            )
        # A chain of functions of one tensor becomes a single table, and is rounded once.
        inside_a_table = (
            _is_function(original) and original not in graph.outputs and all(map(_is_function, readers[original]))
        )
        return node if inside_a_table else build.dequantize(build.quantize(node, quants[original]))

    return Graph(graph.inputs, rebuild(graph, insert).outputs)


def _is_function(node: Node) -> bool:
    return isinstance(node.op, POINTWISE) and len(pointwise_roots(node)) == 1


def _keeps_scale(node: Node) -> bool:
    is_maximum = isinstance(node.op, ir.Pool) and node.op.counts is None
    pads_with_others = isinstance(node.op, ir.Gather) and node.op.fill.any()
    return (isinstance(node.op, KEEPS_SCALE) and not pads_with_others) or is_maximum


def _quants(
    graph: Graph, samples: Sequence[Sequence[Array]], entry: Quant | None, result: Quant | None, powers_of_two: bool
) -> dict[Node, Quant]:
    ranges = dict.fromkeys(graph.nodes, (0.0, 0.0))
    for inputs in samples:
        for node, values in trace(graph, inputs).items():
            if not np.isfinite(values).all():
                raise CompileError(f"on the calibration data, {node.origin} is not finite.")
            ranges[node] = min(ranges[node][0], float(values.min())), max(ranges[node][1], float(values.max()))
    given = dict.fromkeys(graph.inputs, entry) if entry else {}
    for node in graph.outputs:
        while _keeps_scale(node):
            node = node.source
        given |= {node: result} if result else {}
    quants: dict[Node, Quant] = {}
    for node in graph.nodes:
        own = given.get(node) or quant_for(*ranges[node], powers_of_two)
        if isinstance(node.op, ir.Softmax):
            quants[node] = Quant(1 / 256, -128)
        else:
            quants[node] = quants[node.source] if _keeps_scale(node) else own
    return quants
