"""A network's IR, float or calibrated, as ONNX."""

from typing import Any

import numpy as np
import onnx

from codegen import ir
from codegen.detector import Scoring
from codegen.ir import CompileError, Graph, Node
from codegen.passes.layout import storage
from modelzoo.models.graph import Builder, Entry

PLAIN_FUNCTIONS = ("abs", "cos", "erf", "exp", "log", "neg", "sigmoid", "sin", "sqrt", "tanh")
TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]
NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
LINEAR = {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}


def export_network(graph: Graph, entry: Entry, scoring: Scoring) -> onnx.ModelProto:
    writer = Builder(entry, quantized=False)  # a calibrated graph rounds its own input
    values: dict[Node, Any] = {graph.inputs[0]: writer.input}
    seen = writer.input
    for index, node in enumerate(graph.nodes[1:]):
        name = f"{type(node.op).__name__.lower()}{index}"
        values[node] = _write(writer, node, name, [values[source] for source in node.inputs])
        if isinstance(node.op, ir.Dequantize) and node.source.inputs == graph.inputs:
            seen = values[node]
    result = writer.add("Identity", scoring.value, values[graph.outputs[0]])
    batch = "batch" if all(map(_keeps_batch, graph.nodes)) else 1
    if scoring is Scoring.CLASSES:
        writer.add("Identity", "score", result)
        return writer.model(scoring, graph.outputs[0].tensor.shape[1:], batch=batch)
    writer.add("Add", "reconstruction", writer.add("Mul", "unscaled", result, entry.deviation), entry.mean)
    error = writer.add("Sub", "error", result, seen)
    writer.add("ReduceMean", "score", writer.add("Mul", "squared_error", error, error), axes=[1, 2, 3], keepdims=0)
    return writer.model(scoring, entry.mean.shape, ("reconstruction",), batch)


def _keeps_batch(node: Node) -> bool:
    """Whether it would treat each of several windows along its first axis alike."""
    match node.op:
        case ir.Transpose(axes) if axes[0]:
            return False
        case ir.Concat() if not all(map(_follows_input, node.inputs)):
            return False
    return node.tensor.shape[0] == 1


def _follows_input(node: Node) -> bool:
    return any(isinstance(each.op, ir.Input) for each in Graph((), (node,)).nodes)


def _write(writer: Builder, node: Node, name: str, inputs: list[Any]) -> Any:
    match op := node.op:
        case ir.Constant():
            return op.values
        case ir.Quantize() | ir.Dequantize() if quant := node.tensor.quant or node.source.tensor.quant:
            kind = f"{type(op).__name__}Linear"
            return writer.add(kind, name, *inputs, np.float32(quant.scale), np.int8(quant.zero_point))
        case ir.Reshape():
            return writer.add("Reshape", name, *inputs, np.array([-1, *node.tensor.shape[1:]]))
        case ir.Transpose():
            return writer.add("Transpose", name, *inputs, perm=op.axes)
        case ir.Concat():
            return writer.add("Concat", name, *inputs, axis=op.axis)
        case ir.Gather() if op.indices.min() >= 0:
            return writer.add("Gather", name, *inputs, op.indices, axis=op.axis)
        case ir.Clip():
            return _clip(writer, name, inputs[0], op.bounds)
        case ir.Unary() if op.function in PLAIN_FUNCTIONS:
            return writer.add(op.function.title(), name, *inputs)
        case ir.Binary() if op.kind != "prelu":
            return _clip(writer, name, writer.add(op.kind.title(), name, *inputs), op.bounds)
        case ir.Resize() if node.source.tensor.shape[2] == node.tensor.shape[2] == 1:
            planes = _resize(writer, node, op.rows, name, writer.add("Transpose", f"{name}.in", *inputs, perm=TO_NCHW))
            return writer.add("Transpose", f"{name}.out", planes, perm=TO_NHWC)
        case ir.Conv() | ir.Pool():
            planes = _slide(writer, node, op, name, writer.add("Transpose", f"{name}.in", *inputs, perm=TO_NCHW))
            return writer.add("Transpose", f"{name}.out", _clip(writer, name, planes, op.bounds), perm=TO_NHWC)
    raise CompileError(
        f"the {type(op).__name__} operator at {node.origin} cannot be trained in int8. A classifier "
        "must return logits, and use only the operators in docs/models.md."
    )


def _slide(writer: Builder, node: Node, op: ir.Conv | ir.Pool, name: str, planes: str) -> str:
    geometry = {"kernel_shape": op.kernel, "strides": op.strides, "pads": op.pads}
    if isinstance(op, ir.Pool):
        return writer.add("MaxPool" if op.counts is None else "AveragePool", name, planes, **geometry)
    if op.upsampling:
        planes = _resize(writer, node, op.upsampling, f"{name}.resize", planes)
    weights, before = op.weights.transpose(TO_NCHW), None
    if op.weight_scales is not None:
        weights, before = weights * op.weight_scales.reshape(-1, 1, 1, 1), storage(node.source).source.tensor.quant
    operands = writer.operands(name, weights.astype(np.float32), op.bias.astype(np.float32), op.weight_scales, before)
    return writer.add("Conv", name, planes, *operands, dilations=op.dilations, group=op.groups, **geometry)


def _resize(writer: Builder, node: Node, rows: ir.Sampling, name: str, planes: str) -> str:
    (_, before, _, channels), after = node.source.tensor.shape, len(rows.low)
    # A fractional scale could round the length down, so those are given as sizes.
    sizes: list[Any] = ["", np.array([1, 1, after / before, 1], np.float32)]
    if after % before:
        batch = writer.add("Shape", f"{name}.batch", planes, end=1)
        sizes = ["", "", writer.add("Concat", f"{name}.sizes", batch, np.array([channels, after, 1]), axis=0)]
    for positions, attributes in (
        (np.arange(after) * before // after, NEAREST),
        ((np.arange(after) + 0.5) * before / after - 0.5, LINEAR),
    ):
        if np.allclose(positions.clip(0, before - 1), rows.low + rows.fraction):
            return writer.add("Resize", name, planes, *sizes, **attributes)
    raise CompileError(f"the resize at {node.origin} cannot be trained in int8: it must not align corners.")


def _clip(writer: Builder, name: str, value: str, bounds: tuple[float, float]) -> str:
    return value if bounds == ir.UNBOUNDED else writer.add("Clip", f"{name}.clip", value, *map(np.float32, bounds))
