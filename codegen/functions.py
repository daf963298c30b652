"""The float meaning of each `Unary` and `Binary`. kernels/functions.j2 spells them in C."""

import math
from collections.abc import Callable

import numpy as np

from codegen.ir import Array

_erf = np.vectorize(math.erf, otypes=[np.float64])

FUNCTIONS: dict[str, Callable[[Array, float, float], Array]] = {
    "abs": lambda x, alpha, beta: np.abs(x),
    "cos": lambda x, alpha, beta: np.cos(x),
    "elu": lambda x, alpha, beta: beta * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "erf": lambda x, alpha, beta: _erf(x),
    "exp": lambda x, alpha, beta: np.exp(x),
    "gelu": lambda x, alpha, beta: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x, alpha, beta: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "hard_sigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "hard_swish": lambda x, alpha, beta: x * np.clip(x / 6 + 0.5, 0, 1),
    "leaky_relu": lambda x, alpha, beta: np.where(x < 0, alpha * x, x),
    "log": lambda x, alpha, beta: np.log(x),
    "neg": lambda x, alpha, beta: -x,
    "round": lambda x, alpha, beta: np.rint(x),
    "sigmoid": lambda x, alpha, beta: 1 / (1 + np.exp(-x)),
    "silu": lambda x, alpha, beta: x / (1 + np.exp(-alpha * x)),
    "sin": lambda x, alpha, beta: np.sin(x),
    "softplus": lambda x, alpha, beta: np.logaddexp(x, 0),
    "sqrt": lambda x, alpha, beta: np.sqrt(x),
    "tanh": lambda x, alpha, beta: np.tanh(x),
}

OPERATORS: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "prelu": lambda x, slope: np.where(x < 0, x * slope, x),
}
