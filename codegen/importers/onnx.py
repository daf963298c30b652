"""ONNX to IR: float graphs, and quantized ones in the QDQ form."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from codegen import ir
from codegen.ir import Array, CompileError, Graph, Node

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


@dataclass(frozen=True)
class Weights:
    """A dequantized constant. It stays integer until its layer is known to be float."""

    integers: Array
    scales: Array  # one, or one along `axis`
    axis: int

    @property
    def real(self) -> Array:
        shape = [-1 if axis == self.axis else 1 for axis in range(self.integers.ndim)]
        return np.asarray(self.integers * self.scales.astype(np.float64).reshape(shape))


@dataclass(frozen=True)
class Call:
    name: str
    inputs: list[Any]  # each a Node, an array, Weights or None
    attributes: dict[str, Any]

    def optional(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None


def import_onnx(model: onnx.ModelProto) -> Graph:
    if unknown := [f"{node.op_type} ({node.name})" for node in model.graph.node if node.op_type not in CONVERTERS]:
        raise CompileError(f"these operators are not supported: {', '.join(unknown)}")
    values: dict[str, Any] = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    inputs = tuple(_input(value) for value in model.graph.input if value.name not in values)
    values |= {node.origin: node for node in inputs} | {"": None}
    for node in model.graph.node:
        attributes = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
        call = Call(node.name or node.output[0], [values[name] for name in node.input], attributes)
        values[node.output[0]] = CONVERTERS[node.op_type](call)
    return Graph(inputs, tuple(values[value.name] for value in model.graph.output))


def _input(value: onnx.ValueInfoProto) -> Node:
    kind = value.type.tensor_type
    shape = tuple(dimension.dim_value or 1 for dimension in kind.shape.dim)
    return ir.graph_input(ir.Tensor(shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)), value.name)


def _layer(weights: Weights | Array, bias: Weights | Array | None, **geometry: Any) -> ir.Conv:
    """`weights` has its filters first, and is (filters, channels) or (filters, channels, height, width)."""
    stored = weights.integers if isinstance(weights, Weights) else weights
    stored = stored.transpose(TO_NHWC) if stored.ndim == 4 else stored[:, None, None, :]
    scales = np.broadcast_to(weights.scales, len(stored)) if isinstance(weights, Weights) else None
    real_bias = bias.real if isinstance(bias, Weights) else np.zeros(len(stored)) if bias is None else bias
    return ir.Conv(stored, real_bias, weight_scales=scales, **geometry)


def _conv(call: Call) -> Node:
    geometry = {key: tuple(call.attributes[key]) for key in ("strides", "dilations", "pads") if key in call.attributes}
    op = _layer(call.inputs[1], call.optional(2), **geometry)
    return ir.transpose(ir.convolve(ir.transpose(call.inputs[0], TO_NHWC), op, call.name), TO_NCHW)


def _gemm(call: Call) -> Node:
    if not call.attributes.get("transB"):
        raise CompileError(f"{call.name}: Gemm needs transB")
    rows, channels = call.inputs[0].tensor.shape
    op = _layer(call.inputs[1], call.optional(2))
    return ir.reshape(
        ir.convolve(ir.reshape(call.inputs[0], (1, rows, 1, channels)), op, call.name), (rows, len(op.bias))
    )


def _reshape(call: Call) -> Node:
    source, wanted = call.inputs
    shape = [int(length) or source.tensor.shape[axis] for axis, length in enumerate(wanted)]
    return ir.reshape(source, [source.tensor.size // -math.prod(shape) if length < 0 else length for length in shape])


def _resize(call: Call) -> Node:
    source, scales = ir.transpose(call.inputs[0], TO_NHWC), call.optional(2)
    linear = call.attributes.get("mode") == b"linear"
    samplings = []
    for axis, length in enumerate(source.tensor.shape[1:3], start=2):
        count = int(call.inputs[3][axis] if scales is None else length * scales[axis])
        if linear:
            position = np.clip((np.arange(count) + 0.5) * length / count - 0.5, 0, length - 1)
        else:
            position = np.floor(np.arange(count) * length / count)
        low = position.astype(np.int64)
        samplings.append(ir.Sampling(low, np.minimum(low + 1, length - 1), position - low))
    return ir.transpose(ir.resize(source, ir.Resize(samplings[0], samplings[1]), call.name), TO_NCHW)


def _quantize(call: Call) -> Node:
    source, scale, zero_point = call.inputs
    quant = ir.Quant(float(scale), int(zero_point))
    node: Node = source.then(ir.Quantize(ir.Rounding.ONNX), call.name, dtype=ir.INT8, quant=quant)
    return node


def _dequantize(call: Call) -> Node | Weights:
    source = call.inputs[0]
    if isinstance(source, Node):
        return source.then(ir.Dequantize(), call.name, dtype=ir.FLOAT32, quant=None)
    return Weights(source, call.inputs[1], call.attributes.get("axis", 1))


def _shape(call: Call) -> Array:
    return np.array(call.inputs[0].tensor.shape[call.attributes.get("start") : call.attributes.get("end")], np.int64)


CONVERTERS: dict[str, Callable[[Call], Node | Weights | Array]] = {
    "Concat": lambda call: np.concatenate(call.inputs, call.attributes["axis"]),
    "Conv": _conv,
    "DequantizeLinear": _dequantize,
    "Gemm": _gemm,
    "Identity": lambda call: call.inputs[0],
    "QuantizeLinear": _quantize,
    "Relu": lambda call: call.inputs[0].then(ir.Clip((0.0, math.inf)), call.name),
    "Reshape": _reshape,
    "Resize": _resize,
    "Shape": _shape,
}
