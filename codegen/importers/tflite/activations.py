"""Functions of one value. On int8 each becomes a table of what TensorFlow Lite Micro computes."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from codegen import build, ir, tflite_math
from codegen.importers.tflite.call import Call, Converter
from codegen.ir import Array, Node, Quant, Rounding
from codegen.rounding import make_requant, requantize, stored_bounds

STORED = np.arange(-128, 128)
PLAIN_FUNCTIONS = {"ABS": "abs", "COS": "cos", "EXP": "exp", "LOG": "log", "NEG": "neg", "SIN": "sin", "SQRT": "sqrt"}
Arithmetic = Callable[[Call, Array, np.float32, Quant], Array]


def _rescale(steps: Array, factor: float | np.floating, zero_point: int) -> Array:
    return requantize(steps, make_requant(np.array(factor), Rounding.TFLITE, zero_point))


def _table(node: Node, values: Array, call: Call) -> Node:
    return node.then(ir.Table(np.clip(values, -128, 127).astype(np.int8)), call.name, quant=call.quant)


def _activation(call: Call, op: ir.Unary | ir.Clip, arithmetic: Arithmetic | None = None) -> Node:
    """`arithmetic` takes the input's steps from its zero point, its scale, and the output's scale and zero point."""
    if not call.quant:
        return call.x.then(op, call.name)
    if not arithmetic:
        return build.quantize(build.dequantize(call.x).then(op, call.name), call.quant, Rounding.TFLITE)
    return _table(
        call.x, arithmetic(call, STORED - call.x.tensor.zero_point, np.float32(call.scale(0)), call.quant), call
    )


def _relu(call: Call, bounds: tuple[float, float]) -> Node:
    def arithmetic(call: Call, steps: Array, scale: np.float32, output: Quant) -> Array:
        rescaled = _rescale(steps, scale / np.float32(output.scale), output.zero_point)
        return np.asarray(np.clip(rescaled, *stored_bounds(bounds, output, Rounding.TFLITE)))

    return _activation(call, ir.Clip(bounds), arithmetic)


def _leaky_relu(call: Call, steps: Array, scale: np.float32, output: Quant) -> Array:
    sides = (scale * np.float32(slope) / np.float32(output.scale) for slope in (call.options.alpha, 1))
    return np.asarray(np.where(steps < 0, *(_rescale(steps, factor, output.zero_point) for factor in sides)))


def _hard_swish(call: Call, steps: Array, scale: np.float32, output: Quant) -> Array:
    """In 16-bit fixed point: the input at the output's scale, times a gate from 0 to 1."""

    def factor(unit: float) -> tuple[int, int]:
        whole = make_requant(np.array(scale / np.float32(128) / np.float32(unit)), Rounding.TFLITE, 0)
        return min((int(whole.multiplier) + 2**15) >> 16, 2**15 - 1), 31 - int(whole.shift)

    def saturated(values: Array) -> Array:
        return np.asarray(np.clip(values, -(2**15), 2**15 - 1))

    (multiplier, exponent), (gate_multiplier, gate_exponent) = factor(output.scale), factor(3 / 32768)
    gate = (saturated(steps << (7 + max(gate_exponent - 1, 0))) * gate_multiplier + 2**14) >> 15
    gate = saturated(2 * gate) if gate_exponent > 0 else tflite_math.shift_right(gate, -gate_exponent)
    product = ((gate + 2**15) >> 1) * (((steps << 7) * multiplier + 2**14) >> 15)
    return tflite_math.shift_right(np.sign(product) * (np.abs(product) >> 15), -exponent) + output.zero_point


def _signed(node: Node) -> Node:
    return build.flip_sign(node) if node.tensor.dtype == ir.UINT8 else node


def _quantize(call: Call) -> Node:
    assert call.quant
    if call.x.tensor.dtype == ir.FLOAT32:
        node = build.quantize(call.x, call.quant, Rounding.TFLITE)
    else:
        rescaled = _rescale(STORED - call.x.tensor.zero_point, call.scale(0) / call.quant.scale, call.quant.zero_point)
        node = _table(_signed(call.x), rescaled, call)
    return build.flip_sign(node) if call.results[0].dtype == ir.UINT8 else node


def _dequantize(call: Call) -> Node:
    if isinstance(call.x.op, ir.Constant):
        return build.constant(call.stored[0].real(call.array(0)), call.name)
    return build.dequantize(_signed(call.x))


CONVERTERS: dict[str, Converter] = {
    "DEQUANTIZE": _dequantize,
    "ELU": partial(_activation, op=ir.Unary("elu", 1, 1)),
    "GELU": lambda call: _activation(
        call, ir.Unary("gelu_tanh" if call.options and call.options.approximate else "gelu")
    ),
    "HARD_SWISH": partial(_activation, op=ir.Unary("hard_swish"), arithmetic=_hard_swish),
    "LEAKY_RELU": lambda call: _activation(call, ir.Unary("leaky_relu", call.options.alpha), _leaky_relu),
    "LOGISTIC": lambda call: _activation(
        call, ir.Unary("sigmoid"), lambda _, steps, scale, __: tflite_math.sigmoid_table(steps, float(scale))
    ),
    "QUANTIZE": _quantize,
    "RELU": partial(_relu, bounds=(0.0, math.inf)),
    "RELU6": partial(_relu, bounds=(0.0, 6.0)),
    "RELU_0_TO_1": partial(_relu, bounds=(0.0, 1.0)),
    "RELU_N1_TO_1": partial(_relu, bounds=(-1.0, 1.0)),
    "TANH": lambda call: _activation(
        call, ir.Unary("tanh"), lambda _, steps, scale, __: tflite_math.tanh_table(steps, float(scale))
    ),
    **{name: partial(_activation, op=ir.Unary(function)) for name, function in PLAIN_FUNCTIONS.items()},
}
