"""Arithmetic and activations."""

import math
from functools import partial, reduce

import numpy as np

from codegen import build, ir
from codegen.importers.onnx.call import Call, Converter, shift_to_int8
from codegen.ir import Array, CompileError, Node

# The IR's name, and the attributes that give its alpha and beta, with their defaults.
FUNCTIONS: dict[str, tuple[str, dict[str, float]]] = {
    **{name: (name.lower(), {}) for name in "Abs Cos Erf Exp Log Neg Round Sigmoid Sin Softplus Sqrt Tanh".split()},  # noqa: SIM905
    "Elu": ("elu", {"alpha": 1, "gamma": 1}),
    "HardSigmoid": ("hard_sigmoid", {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": ("hard_swish", {}),
    "LeakyRelu": ("leaky_relu", {"alpha": 0.01}),
    "QuickGelu": ("silu", {"alpha": 1.702}),
    "Selu": ("elu", {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805}),
    "Swish": ("silu", {"alpha": 1}),
}
KINDS = {
    "Add": "add",
    "Sum": "add",
    "Sub": "sub",
    "Mul": "mul",
    "Div": "div",
    "Max": "max",
    "Min": "min",
    "PRelu": "prelu",
}


def _unary(call: Call, function: str, defaults: dict[str, float]) -> Node:
    call.need_floats()
    return call.x.then(
        ir.Unary(function, *(call.attributes.get(name, value) for name, value in defaults.items())), call.name
    )


def _binary(call: Call, kind: str) -> Node:
    if kind in ("div", "prelu"):
        call.need_floats()
    operands = list(map(call.node, range(len(call.inputs))))
    if call.unsigned:  # its arithmetic wraps around at 256, not at 128
        operands = list(map(build.flip_sign, operands))
    node = reduce(lambda a, b: build.binary(ir.Binary(kind), a, b, call.name), operands)
    return build.flip_sign(node) if call.unsigned else node


def with_constant(kind: str, node: Node, values: Array, name: str) -> Node:
    return build.binary(ir.Binary(kind), node, build.constant(np.asarray(values, np.float32), name), name)


def _power(call: Call) -> Node:
    call.need_floats()
    exponent = call.array(1)
    if exponent.size != 1 or exponent.item() not in (1, 2, 3, 4):
        raise CompileError("only the powers 1 to 4 are supported")
    return reduce(lambda a, b: build.binary(ir.Binary("mul"), a, b, call.name), [call.x] * int(exponent.item()))


def _clip(call: Call) -> Node:
    low, high = (
        float(shift_to_int8(call.array(index)).item()) if call.has(index) else call.attributes.get(name, default)
        for index, name, default in ((1, "min", -math.inf), (2, "max", math.inf))
    )
    return call.x.then(ir.Clip((min(low, high), high)), call.name)


def _batch_normalisation(call: Call) -> Node:
    if call.attributes.get("training_mode"):
        raise CompileError("it is in training mode. Export the model for inference")
    scale, bias, mean, variance = (
        call.array(index).astype(np.float64).reshape(-1, *[1] * (len(call.shape) - 2)) for index in range(1, 5)
    )
    gain = scale / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return with_constant("add", with_constant("mul", call.x, gain, call.name), bias - mean * gain, call.name)


CONVERTERS: dict[str, Converter] = {
    "BatchNormalization": _batch_normalisation,
    "Clip": _clip,
    "Gelu": lambda call: _unary(call, "gelu_tanh" if call.text("approximate", "none") == "tanh" else "gelu", {}),
    "Pow": _power,
    "Relu": lambda call: call.x.then(ir.Clip((0.0, math.inf)), call.name),
    **{name: partial(_unary, function=function, defaults=defaults) for name, (function, defaults) in FUNCTIONS.items()},
    **{name: partial(_binary, kind=kind) for name, kind in KINDS.items()},
}
