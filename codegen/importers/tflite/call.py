"""One operator of a TensorFlow Lite model, as its converter sees it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from codegen import build, ir
from codegen.ir import Array, CompileError, Node, Quant, Rounding
from codegen.rounding import stored_bounds

ACTIVATION_BOUNDS = {0: ir.UNBOUNDED, 1: (0.0, math.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}


@dataclass(frozen=True, eq=False)
class Stored:
    """A tensor as the file declares it."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    values: Array | None
    scales: Array | None = None
    zero_points: Array | None = None
    axis: int = 0

    @property
    def quant(self) -> Quant | None:
        """That of uint8 values is the one that they have once they are shifted to int8."""
        if (
            self.scales is None
            or self.zero_points is None
            or len(self.scales) > 1
            or self.dtype not in (ir.INT8, ir.UINT8)
        ):
            return None
        return Quant(float(self.scales[0]), int(self.zero_points[0]) - 128 * (self.dtype == ir.UINT8))

    @property
    def tensor(self) -> ir.Tensor:
        return ir.Tensor(self.shape, self.dtype, self.quant)

    def constant(self) -> Node:
        assert self.values is not None
        return build.constant(self.values, self.name, self.quant)

    def real(self, values: Array) -> Array:
        if self.scales is None or self.zero_points is None or values.dtype.kind == "f":
            return values.astype(np.float32)
        along = [-1 if axis == self.axis else 1 for axis in range(values.ndim)]
        return np.asarray((values - self.zero_points.reshape(along)) * self.scales.reshape(along), np.float32)


@dataclass(frozen=True, eq=False)
class Call:
    operator: str
    inputs: list[Node]
    stored: list[Stored]
    results: list[Stored]
    options: Any

    @property
    def name(self) -> str:
        return self.results[0].name

    @property
    def x(self) -> Node:
        return self.inputs[0]

    @property
    def quant(self) -> Quant | None:
        return self.results[0].quant

    def array(self, index: int) -> Array:
        if not isinstance(op := self.inputs[index].op, ir.Constant):
            raise CompileError(f"its input {self.stored[index].name!r} must be a constant")
        return op.values

    def integers(self, index: int) -> list[int]:
        return list(map(int, self.array(index).ravel()))

    def scale(self, index: int) -> float:
        if not (quant := self.inputs[index].tensor.quant):
            raise CompileError(f"its input {self.stored[index].name!r} needs one scale")
        return quant.scale

    @property
    def bounds(self) -> tuple[float, float]:
        """Of the fused activation, in stored units."""
        code = getattr(self.options, "fusedActivationFunction", 0)
        if code not in ACTIVATION_BOUNDS:
            raise CompileError("its fused activation is not a ReLU")
        return (
            stored_bounds(ACTIVATION_BOUNDS[code], self.quant, Rounding.TFLITE)
            if self.quant
            else ACTIVATION_BOUNDS[code]
        )


Converter = Callable[[Call], Node | Sequence[Node]]
