"""Quantizers, and QLinear operators as float ones between them. The passes then fuse both forms alike."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from onnx import helper

from codegen import build, ir
from codegen.importers.onnx import elementwise, layers, shapes
from codegen.importers.onnx.call import Call, Converter, Value, Weights, make_quant
from codegen.importers.onnx.elementwise import with_constant
from codegen.ir import Array, CompileError, Node, Quant

FLOAT_CONVERTERS = layers.CONVERTERS | elementwise.CONVERTERS | shapes.CONVERTERS


def _spread(call: Call, values: Array, shape: tuple[int, ...]) -> Array:
    """Scales or zero points, shaped to broadcast: one, one along an axis, or one for each block."""
    if values.size == 1:
        return values.reshape([1] * len(shape))
    axis = range(len(shape))[call.attributes.get("axis", 1)]
    if block := call.attributes.get("block_size"):
        return np.asarray(values.take(np.arange(shape[axis]) // block, axis))
    return values.reshape([-1 if each == axis else 1 for each in range(len(shape))])


def _parameters(call: Call, shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[Array, Array]:
    scales = call.array(1)
    if scales.dtype != ir.FLOAT32:
        raise CompileError(f"its scale is {scales.dtype}, and only float32 is supported")
    zero_points = call.array(2) if call.has(2) else np.zeros(scales.shape, dtype)
    return _spread(call, scales, shape), _spread(call, zero_points, shape)


def _quantize(call: Call) -> Node:
    call.need_floats()
    default = helper.tensor_dtype_to_np_dtype(
        call.attributes.get("output_dtype") or helper.np_dtype_to_tensor_dtype(ir.UINT8)
    )
    scales, zero_points = _parameters(call, call.shape, default)
    if zero_points.dtype not in (ir.INT8, ir.UINT8):
        raise CompileError(f"it quantizes to {zero_points.dtype}, and only int8 and uint8 are supported")
    if scales.size == 1:
        node = build.quantize(call.x, make_quant(scales, zero_points))
    else:
        steps = with_constant("div", call.x, scales, call.name).then(ir.Unary("round"))
        node = build.quantize(
            with_constant("add", steps, zero_points, call.name), Quant(1, -128 * (zero_points.dtype == ir.UINT8))
        )
    return build.flip_sign(node) if zero_points.dtype == ir.UINT8 else node


def _dequantize(call: Call) -> Value:
    if not isinstance(source := call.inputs[0], Node):
        return Weights(source, *_parameters(call, source.shape, source.dtype))
    scales, zero_points = _parameters(call, call.shape, ir.UINT8 if call.unsigned else ir.INT8)
    if scales.size == 1:
        return build.dequantize(build.retag(source, make_quant(scales, zero_points)))
    steps = build.dequantize(build.retag(source, Quant(1, -128 * call.unsigned)))
    return with_constant("mul", with_constant("sub", steps, zero_points, call.name), scales, call.name)


def _real(call: Call, first: int, axis: int = 0) -> Value:
    """Of the input, scale and zero point that start at `first`."""
    return _dequantize(replace(call, inputs=call.inputs[first : first + 3], attributes={"axis": axis}))


def _finish(call: Call, operator: str, operands: list[Any], scale: int) -> Node:
    """Applies the float operator, and quantizes by the scale at this input and the zero point after it."""
    if channels_last := call.attributes.get("channels_last"):
        rank = len(call.shape)
        operands[0] = build.transpose(operands[0], (0, rank - 1, *range(1, rank - 1)))
    node = FLOAT_CONVERTERS[operator](
        replace(call, inputs=operands, unsigned=False, opset=call.attributes.get("opset", call.opset))
    )
    assert isinstance(node, Node)
    node = build.transpose(node, (0, *range(2, rank), 1)) if channels_last else node
    if not call.has(scale):
        return node
    zero_point = call.inputs[scale + 1] if call.has(scale + 1) else np.zeros((), ir.UINT8 if call.unsigned else ir.INT8)
    return _quantize(replace(call, inputs=[node, call.inputs[scale], zero_point], attributes={}))


def _simple(call: Call, operator: str, operands: int, axis: int = 0) -> Node:
    return _finish(call, operator, [_real(call, 3 * index, axis) for index in range(operands)], 3 * operands)


def _with_bias(call: Call, operator: str, axis: int, bias: int, scale: int) -> Node:
    real_bias = call.array(bias) * (call.array(1) * call.array(4)).astype(np.float64) if call.has(bias) else None
    return _finish(call, operator, [_real(call, 0), _real(call, 3, axis), real_bias], scale)


def _gemm(call: Call) -> Node:
    # Its alpha scales the bias too.
    call = replace(call, attributes=call.attributes | {"beta": call.attributes.get("alpha", 1)})
    return _with_bias(call, "Gemm", 0 if call.attributes.get("transB") else 1, bias=6, scale=7)


CONVERTERS: dict[str, Converter] = {
    "DequantizeLinear": _dequantize,
    "QGemm": _gemm,
    "QLinearAdd": partial(_simple, operator="Add", operands=2),
    "QLinearConcat": lambda call: _finish(
        call, "Concat", [_real(call, first) for first in range(2, len(call.inputs), 3)], 0
    ),
    "QLinearConv": partial(_with_bias, operator="Conv", axis=0, bias=8, scale=6),
    "QLinearMatMul": partial(_simple, operator="MatMul", operands=2, axis=-1),
    "QLinearMul": partial(_simple, operator="Mul", operands=2),
    "QuantizeLinear": _quantize,
    **{
        f"QLinear{name}": partial(_simple, operator=name, operands=1)
        for name in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "ReduceMean", "Sigmoid", "Softmax")
    },
}
