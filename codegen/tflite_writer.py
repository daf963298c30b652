"""Builds a TensorFlow Lite flatbuffer, operator by operator."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from codegen.ir import Array, Tensor


class TfliteWriter:
    def __init__(self) -> None:
        self._graph = schema.SubGraphT()
        self._graph.tensors, self._graph.operators = [], []
        self._buffers, self._operators = [schema.BufferT()], list[str]()

    def tensor(
        self, tensor: Tensor, name: str = "", values: Array | None = None, scales: Array | None = None, axis: int = 0
    ) -> int:
        """`scales` are those of symmetric weights or biases, along `axis`."""
        entry = schema.TensorT()
        entry.name, entry.shape = name or f"tensor{len(self._graph.tensors)}", list(tensor.shape)
        entry.type = getattr(schema.TensorType, tensor.dtype.name.upper())
        if scales is not None or tensor.quant:
            entry.quantization = quantization = schema.QuantizationParametersT()
            quantization.scale = [tensor.quant.scale] if tensor.quant else np.asarray(scales, np.float32)
            quantization.zeroPoint = [tensor.zero_point] * len(quantization.scale)
            quantization.quantizedDimension = axis
        if values is not None:
            entry.buffer = len(self._buffers)
            self._buffers.append(schema.BufferT())
            self._buffers[-1].data = np.frombuffer(values.astype(tensor.dtype).tobytes(), np.uint8)
        self._graph.tensors.append(entry)
        return len(self._graph.tensors) - 1

    def constant(self, values: Any, dtype: Any = np.int32, scales: Array | None = None, axis: int = 0) -> int:
        return self.tensor(Tensor(np.shape(values), np.dtype(dtype)), "", np.asarray(values), scales, axis)

    def operator(
        self, name: str, inputs: Sequence[int], outputs: Sequence[int], options: str = "", **fields: Any
    ) -> int:
        """`options` names the schema's table without "Options", and `fields` fill it. Returns the first output."""
        if name not in self._operators:
            self._operators.append(name)
        entry = schema.OperatorT()
        entry.opcodeIndex, entry.inputs, entry.outputs = self._operators.index(name), list(inputs), list(outputs)
        if options:
            entry.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            entry.builtinOptions = getattr(schema, f"{options}OptionsT")()
            vars(entry.builtinOptions).update(fields)
        self._graph.operators.append(entry)
        return outputs[0]

    def finish(self, inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
        model = schema.ModelT()
        self._graph.inputs, self._graph.outputs = list(inputs), list(outputs)
        model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [self._graph], self._buffers, []
        for name in self._operators:
            code = schema.OperatorCodeT()
            code.builtinCode = getattr(schema.BuiltinOperator, name)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            model.operatorCodes.append(code)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
