"""TensorFlow Lite to IR. int8 operators keep the arithmetic of TensorFlow Lite Micro."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from codegen import build, ir
from codegen.importers.tflite import activations, layers, shapes
from codegen.importers.tflite.call import Call, Converter, Stored
from codegen.importers.walk import SourceNode, checked_graph, walk
from codegen.interpreter import interpret
from codegen.ir import CompileError, Graph, Node

CONVERTERS: dict[str, Converter] = layers.CONVERTERS | shapes.CONVERTERS | activations.CONVERTERS
OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPE_NAMES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
MALFORMED = (struct.error, ValueError, TypeError, LookupError, AttributeError, OverflowError)


def import_tflite(data: bytes, input_names: Sequence[str] = (), output_names: Sequence[str] = ()) -> Graph:
    """Names pick inputs and outputs from the model's signature, in their order."""
    try:
        if data[4:8] != b"TFL3":
            raise ValueError
        model = schema.ModelT.InitFromPackedBuf(data)
        graph = model.subgraphs[0]
        tensors = [_stored(tensor, model, data) for tensor in graph.tensors]
        nodes = [_source_node(operator, model, tensors) for operator in graph.operators or []]
        ends = [list(graph.inputs), list(graph.outputs)]
        if input_names:
            signature = model.signatureDefs[0]
            ends = [
                [next(end.tensorIndex for end in side if end.name.decode() == name) for name in names]
                for side, names in ((signature.inputs, input_names), (signature.outputs, output_names))
            ]
        values: dict[int, Any] = {
            index: each.constant() for index, each in enumerate(tensors) if each.values is not None
        }
        inputs = [build.graph_input(tensors[index].tensor, tensors[index].name) for index in ends[0]]
        values |= zip(ends[0], inputs, strict=True)
        walk(nodes, values)
        return checked_graph(inputs, [values[index] for index in ends[1]])
    except MALFORMED as error:
        raise CompileError("it is not a whole TensorFlow Lite model.") from error


def _stored(tensor: Any, model: Any, data: bytes) -> Stored:
    name, kind = (tensor.name or b"").decode(errors="replace"), TYPE_NAMES[tensor.type]
    shape = () if tensor.shape is None else tuple(map(int, tensor.shape))
    dtype, buffer, values = np.dtype(kind if kind in np.sctypeDict else "V1"), model.buffers[tensor.buffer], None
    content = data[buffer.offset : buffer.offset + buffer.size] if buffer.offset > 1 else buffer.data
    if content is not None and len(content) and dtype.kind != "V" and not tensor.sparsity:
        values = np.frombuffer(content, dtype).reshape(shape)
    quantization = tensor.quantization
    if quantization is None or quantization.scale is None or not len(quantization.scale):
        return Stored(name, shape, dtype, values)
    zero_points = np.zeros(1, int) if quantization.zeroPoint is None else quantization.zeroPoint
    return Stored(name, shape, dtype, values, quantization.scale, zero_points, quantization.quantizedDimension)


def _source_node(operator: Any, model: Any, tensors: list[Stored]) -> SourceNode:
    code = model.operatorCodes[operator.opcodeIndex]
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    name = (
        code.customCode.decode(errors="replace")
        if code.customCode
        else OPERATOR_NAMES.get(number, f"operator {number}")
    )
    inputs, outputs = [index for index in operator.inputs if index >= 0], list(operator.outputs)
    stored, results = ([tensors[index] for index in indices] for indices in (inputs, outputs))
    call = Call(name, [], stored, results, operator.builtinOptions)
    return SourceNode(name, results[0].name, inputs, outputs, partial(_convert, call) if name in CONVERTERS else None)


def _convert(call: Call, inputs: list[Node]) -> list[Node]:
    is_constant = call.operator == "SHAPE" or all(isinstance(node.op, ir.Constant) for node in inputs)
    allowed = [ir.FLOAT32, ir.INT8] + [ir.UINT8] * (call.operator in ("QUANTIZE", "DEQUANTIZE"))
    computed = [node.tensor.dtype for node in inputs if not isinstance(node.op, ir.Constant)]
    for dtype in computed + [result.dtype for result in call.results]:
        if dtype not in allowed and not is_constant:
            raise CompileError(f"it works on {dtype}, and only float32 and int8 are supported")
    converted = CONVERTERS[call.operator](replace(call, inputs=inputs))
    nodes = []
    for node, result in zip([converted] if isinstance(converted, Node) else converted, call.results, strict=True):
        if is_constant:  # shape arithmetic
            node = build.constant(interpret(Graph((), (node,)), [])[0], result.name, result.quant)
        elif node.tensor.dtype != result.dtype or (result.shape and node.tensor.shape != result.shape):
            raise CompileError(
                f"it gives {node.tensor.dtype}{list(node.tensor.shape)}, not {result.dtype}{list(result.shape)}"
            )
        nodes.append(build.retag(node, result.quant))
    return nodes
