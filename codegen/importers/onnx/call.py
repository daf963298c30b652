"""One node of an ONNX model, as its converter sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from codegen import build, ir
from codegen.ir import Array, CompileError, Node, Quant


@dataclass(frozen=True, eq=False)
class Weights:
    """A dequantized constant. It stays integer until its layer is known to be float."""

    stored: Array
    scales: Array  # these two broadcast against `stored`
    zero_points: Array

    @property
    def integers(self) -> Array:
        return np.asarray(self.stored.astype(np.int64) - self.zero_points)

    @property
    def real(self) -> Array:
        return np.asarray(self.integers * self.scales.astype(np.float64))

    def transposed(self, axes: Sequence[int]) -> Weights:
        return Weights(self.stored.transpose(axes), self.scales.transpose(axes), self.zero_points.transpose(axes))


Value = Node | Weights | Array


def shift_to_int8(stored: Array) -> Array:
    return (stored.astype(np.int16) - 128).astype(np.int8) if stored.dtype == ir.UINT8 else stored


def make_quant(scale: Array, zero_point: Array) -> Quant:
    return Quant(float(scale.item()), int(shift_to_int8(zero_point).item()))


@dataclass(frozen=True, eq=False)
class Call:
    """Converters see only int8 tensors: uint8 ones are shifted on the way in and out."""

    name: str
    inputs: list[Any]  # each a `Value` or None
    attributes: dict[str, Any]
    outputs: int
    opset: int
    unsigned: bool  # whether the first input was uint8

    @property
    def x(self) -> Node:
        return self.node(0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.tensor.shape

    def has(self, index: int) -> bool:
        value = self.inputs[index] if index < len(self.inputs) else None
        return value is not None and not (isinstance(value, np.ndarray) and value.size == 0)

    def node(self, index: int) -> Node:
        value = self.inputs[index]
        if isinstance(value, Weights) and value.scales.size == 1 and value.stored.dtype in (ir.INT8, ir.UINT8):
            quant = make_quant(value.scales, value.zero_points)
            return build.dequantize(build.constant(shift_to_int8(value.stored), self.name, quant))
        if isinstance(value, Node):
            return value
        return build.constant(
            value.real.astype(np.float32) if isinstance(value, Weights) else shift_to_int8(value), self.name
        )

    def array(self, index: int) -> Array:
        value = self.inputs[index]
        if isinstance(value, Node):
            raise CompileError(f"its input {index} must be a constant")
        return value.real if isinstance(value, Weights) else np.asarray(value)

    def integers(self, index: int, attribute: str) -> list[int] | None:
        """Many were attributes before they became inputs."""
        found = self.array(index).ravel() if self.has(index) else self.attributes.get(attribute)
        return None if found is None else list(map(int, found))

    def axis(self, default: int) -> int:
        return range(len(self.shape))[int(self.attributes.get("axis", default))]

    def text(self, attribute: str, default: str) -> str:
        return str(self.attributes[attribute].decode()) if attribute in self.attributes else default

    def need_floats(self) -> None:
        if self.x.tensor.dtype != ir.FLOAT32:
            raise CompileError("it works on integers that have no scale")


Converter = Callable[[Call], Value | Sequence[Value]]
