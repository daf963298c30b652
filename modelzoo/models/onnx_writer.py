"""A classifier's IR, float or calibrated, as ONNX for one window."""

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


def export_classifier(graph: Graph, entry: Entry) -> onnx.ModelProto:
    writer = Builder(entry, quantized=False)  # a calibrated graph rounds its own input
    values: dict[Node, Any] = {graph.inputs[0]: writer.input}
    for index, node in enumerate(graph.nodes[1:]):
        name = f"{type(node.op).__name__.lower()}{index}"
        values[node] = _write(writer, node, name, [values[source] for source in node.inputs])
    logits = writer.add("Identity", Scoring.CLASSES.value, values[graph.outputs[0]])
    writer.add("Identity", "score", logits)
    return writer.model(Scoring.CLASSES, graph.outputs[0].tensor.shape[1:], batch=1)


def _write(writer: Builder, node: Node, name: str, inputs: list[Any]) -> Any:
    match op := node.op:
        case ir.Constant():
            return op.values
        case ir.Quantize() | ir.Dequantize() if quant := node.tensor.quant or node.source.tensor.quant:
            kind = f"{type(op).__name__}Linear"
            return writer.add(kind, name, *inputs, np.float32(quant.scale), np.int8(quant.zero_point))
        case ir.Reshape():
            return writer.add("Reshape", name, *inputs, np.array(node.tensor.shape))
        case ir.Transpose():
            return writer.add("Transpose", name, *inputs, perm=op.axes)
        case ir.Concat():
            return writer.add("Concat", name, *inputs, axis=op.axis)
        case ir.Clip():
            return _clip(writer, name, inputs[0], op.bounds)
        case ir.Unary() if op.function in PLAIN_FUNCTIONS:
            return writer.add(op.function.title(), name, *inputs)
        case ir.Binary() if op.kind != "prelu":
            return _clip(writer, name, writer.add(op.kind.title(), name, *inputs), op.bounds)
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
    weights, before = op.weights.transpose(TO_NCHW), None
    if op.weight_scales is not None:
        weights, before = weights * op.weight_scales.reshape(-1, 1, 1, 1), storage(node.source).source.tensor.quant
    operands = writer.operands(name, weights.astype(np.float32), op.bias.astype(np.float32), op.weight_scales, before)
    return writer.add("Conv", name, planes, *operands, dilations=op.dilations, group=op.groups, **geometry)


def _clip(writer: Builder, name: str, value: str, bounds: tuple[float, float]) -> str:
    return value if bounds == ir.UNBOUNDED else writer.add("Clip", f"{name}.clip", value, *map(np.float32, bounds))
