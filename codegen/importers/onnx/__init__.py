"""ONNX to IR: float graphs, and quantized ones in the QDQ and QLinear forms."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from codegen import build, ir
from codegen.importers.onnx import elementwise, layers, quantized, shapes
from codegen.importers.onnx.call import Call, Converter, Weights
from codegen.importers.walk import DATA_TYPES, SourceNode, checked_graph, walk
from codegen.ir import CompileError, Graph, Node

CONVERTERS: dict[str, Converter] = layers.CONVERTERS | shapes.CONVERTERS | elementwise.CONVERTERS | quantized.CONVERTERS
DOMAINS = ("", "ai.onnx", "com.microsoft")
SHAPE_ARITHMETIC = """And Ceil ConstantOfShape Equal Floor Greater GreaterOrEqual Less LessOrEqual Mod Not Or Range
    Reciprocal ReduceMin ReduceProd ScatterND Size Where""".split()  # noqa: SIM905
MALFORMED = (DecodeError, onnx.checker.ValidationError, ValueError, TypeError, LookupError)


def read_onnx(path: Path) -> Graph:
    try:
        return import_onnx(onnx.load(path, "protobuf"))
    except MALFORMED as error:
        raise CompileError("it is not a whole ONNX model, or its external data file is missing.") from error


def import_onnx(model: onnx.ModelProto) -> Graph:
    opset = {entry.domain or "ai.onnx": entry.version for entry in model.opset_import}["ai.onnx"]
    values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    inputs = [_input(value) for value in model.graph.input if value.name not in values]
    values |= {node.origin: node for node in inputs} | {"": None}
    used = {name for node in model.graph.node for name in node.input} | {value.name for value in model.graph.output}
    nodes = []
    for node in model.graph.node:
        known = node.domain in DOMAINS and (node.op_type in CONVERTERS or node.op_type in SHAPE_ARITHMETIC)
        # Outputs that nothing reads, such as a pool's indices, are not made.
        outputs = (
            list(node.output)
            if node.op_type == "Split"
            else [node.output[0], *filter(used.__contains__, filter(None, node.output[1:]))]
        )
        convert = partial(_convert, node, len(outputs), opset) if known else None
        nodes.append(SourceNode(node.op_type, node.name or node.output[0], list(node.input), outputs, convert))
    walk(nodes, values)
    results = Call("output", [values[value.name] for value in model.graph.output], {}, 0, opset, False)
    return checked_graph(inputs, [results.node(index) for index in range(len(results.inputs))])


def _input(value: onnx.ValueInfoProto) -> Node:
    kind = value.type.tensor_type
    if any(dimension.HasField("dim_value") and dimension.dim_value == 0 for dimension in kind.shape.dim):
        raise CompileError(f"its input {value.name!r} is empty.")
    if not kind.HasField("shape") or not all(dimension.dim_value > 0 for dimension in kind.shape.dim[1:]):
        raise CompileError(
            f"only the first axis of its input {value.name!r} may be left open. Export it with a fixed shape."
        )
    shape = tuple(max(dimension.dim_value, 1) for dimension in kind.shape.dim)
    return build.graph_input(ir.Tensor(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type)), value.name)


def _convert(node: onnx.NodeProto, outputs: int, opset: int, inputs: list[Any]) -> list[Any]:
    tensors = [value for value in inputs if isinstance(value, Node)]
    stays_symbolic = node.op_type in ("Constant", "DequantizeLinear", "Identity") or (
        node.op_type == "Transpose" and isinstance(inputs[0], Weights)
    )
    if not tensors and not stays_symbolic:
        return _fold(node, opset, inputs)[:outputs]
    if node.op_type not in CONVERTERS:
        raise CompileError("the operator is supported only on constants")
    if odd := [each.tensor.dtype for each in tensors if each.tensor.dtype not in DATA_TYPES]:
        raise CompileError(f"it works on {odd[0]}, and only float32, int8 and uint8 are supported")
    unsigned = [isinstance(value, Node) and value.tensor.dtype == ir.UINT8 for value in inputs]
    signed = [build.flip_sign(value) if flip else value for value, flip in zip(inputs, unsigned, strict=True)]
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    converted = CONVERTERS[node.op_type](
        Call(node.name or node.output[0], signed, attributes, outputs, opset, any(unsigned))
    )
    results = list(converted) if isinstance(converted, list) else [converted]
    if len(results) != outputs:
        raise CompileError("only its first output is supported")
    if any(unsigned) and node.op_type not in quantized.CONVERTERS:
        return [
            build.flip_sign(each) if isinstance(each, Node) and each.tensor.dtype == ir.INT8 else each
            for each in results
        ]
    return results


def _fold(node: onnx.NodeProto, opset: int, inputs: list[Any]) -> list[Any]:
    from onnx.reference import ReferenceEvaluator

    arrays = [value.real.astype(np.float32) if isinstance(value, Weights) else value for value in inputs]
    if node.op_type in ("ConstantOfShape", "Expand", "Tile"):
        ir.check_size(math.prod(map(int, arrays[-1])) * (arrays[0].size if node.op_type == "Tile" else 1))
    elif node.op_type == "Range":
        ir.check_size(int(abs((float(arrays[1]) - float(arrays[0])) / float(arrays[2]))))
    feeds = {name: array for name, array in zip(node.input, arrays, strict=True) if name}
    try:
        return list(map(np.asarray, ReferenceEvaluator(node, opsets={"": opset}).run(None, feeds)))
    except (RuntimeError, NotImplementedError) as error:
        raise CompileError("it cannot be evaluated on its constant inputs") from error
