"""The whole intermediate representation. `interpreter` defines what each operator means.

A node is a value: an operator applied to earlier nodes. Nothing here is ever modified; a pass builds new nodes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
INT8, INT32, FLOAT32 = np.dtype("int8"), np.dtype("int32"), np.dtype("float32")
UNBOUNDED = (-math.inf, math.inf)


class CompileError(Exception):
    """The model is malformed, or holds something that we cannot compile."""


class Rounding(Enum):
    """How an integer operator rounds. Each source format keeps its own rule, so its outputs do not change."""

    TFLITE = "half away from zero; a product is first rounded half up to 31 fewer bits"
    ONNX = "half to even"


@dataclass(frozen=True)
class Quant:
    """real = scale * (stored - zero_point)"""

    scale: float
    zero_point: int


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    quant: Quant | None = None
    layout: tuple[int, ...] | None = None  # axes from slowest to fastest in memory; None is row-major

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def order(self) -> tuple[int, ...]:
        return self.layout or tuple(range(len(self.shape)))

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements. An axis of length 1 has stride 0, so equal strides mean equal memory."""
        strides, step = [0] * len(self.shape), 1
        for axis in reversed(self.order):
            strides[axis] = step if self.shape[axis] > 1 else 0
            step *= self.shape[axis]
        return tuple(strides)


@dataclass(frozen=True, eq=False)
class Requant:
    """Per channel: clamp(round(sum * multiplier / 2**shift) + zero_point). Multipliers have 31 bits."""

    multiplier: Array
    shift: Array
    rounding: Rounding
    zero_point: int


@dataclass(frozen=True, eq=False)
class Sampling:
    """Along one axis: output[i] = (1 - fraction[i]) * input[low[i]] + fraction[i] * input[high[i]]."""

    low: Array
    high: Array
    fraction: Array

    @property
    def exact_bits(self) -> int | None:
        """The fewest bits that hold every fraction, if five are enough."""
        return next((bits for bits in range(6) if not (self.fraction * 2**bits % 1).any()), None)


@dataclass(frozen=True, eq=False)
class Op:
    pass


@dataclass(frozen=True, eq=False)
class Input(Op):
    pass


@dataclass(frozen=True, eq=False)
class Transpose(Op):
    """A view: only the layout changes."""

    axes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Reshape(Op):
    """A view of a row-major tensor."""


@dataclass(frozen=True, eq=False)
class Copy(Op):
    """The same values in another layout."""


@dataclass(frozen=True, eq=False)
class Quantize(Op):
    rounding: Rounding


@dataclass(frozen=True, eq=False)
class Dequantize(Op):
    pass


@dataclass(frozen=True, eq=False)
class Clip(Op):
    bounds: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Conv(Op):
    """NHWC. A 1-D convolution has width 1; a dense layer is a 1x1 convolution of one position.

    On floats, `weight_scales` says that the weights are still stored as integers. On int8, the bias is an
    integer and the input's zero point is taken off first.
    """

    weights: Array  # (filters, height, width, channels)
    bias: Array
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, left, bottom, right
    bounds: tuple[float, float] = UNBOUNDED  # in the output's stored units
    weight_scales: Array | None = None
    requant: Requant | None = None
    upsampling: Sampling | None = None  # of the input's height, unrounded: int8 sums gain its `exact_bits`


@dataclass(frozen=True, eq=False)
class Resize(Op):
    """NHWC. On int8, fractions are rounded to `RESIZE_BITS`."""

    rows: Sampling
    columns: Sampling
    rounding: Rounding = Rounding.ONNX


@dataclass(frozen=True, eq=False)
class SquaredError(Op):
    """The sum of squared differences of two tensors' stored values."""


@dataclass(frozen=True, eq=False)
class Bands(Op):
    """(frame, channels) samples to (channels, count + 1): sums over bands of samples or of DFT magnitudes.

    The sums of a channel share the power of two in its last column. `fixed_point.bands_gain` is their unit.
    """

    windowed: bool
    centred: bool
    spectrum: bool
    absolute: bool
    first: int
    width: int
    count: int
    end: int  # values from here on count as zero


@dataclass(frozen=True, eq=False)
class Log2(Op):
    """`Bands` to log2(band + floor), with `fixed_point.LOG_BITS` fractional bits."""

    floor: float


@dataclass(frozen=True, eq=False)
class Fix(Op):
    """`Bands` to saturated integers with `bits` fractional bits."""

    bits: int


@dataclass(frozen=True, eq=False)
class Standardise(Op):
    """(channels, features) integers to clamp((value - offset) * gain). Both broadcast along the features."""

    offset: Array
    gain: Array
    limit: float


RESIZE_BITS = 10
VIEWS = (Transpose, Reshape)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: Op
    inputs: tuple["Node", ...]
    tensor: Tensor
    origin: str  # the layer or setting that the user knows this by

    def __post_init__(self) -> None:
        if any(length < 1 for length in self.tensor.shape):
            raise CompileError(f"{self.origin} has the empty shape {self.tensor.shape}")

    def __repr__(self) -> str:
        return f"{type(self.op).__name__}({self.origin}, {self.tensor.dtype}{list(self.tensor.shape)})"

    @property
    def source(self) -> "Node":
        return self.inputs[0]

    def then(self, op: Op, origin: str | None = None, **changes: Any) -> "Node":
        """Applies `op`. The result has this node's tensor but for `changes`."""
        return Node(op, (self,), replace(self.tensor, **changes), origin or self.origin)


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The inputs, then every node that an output needs, each after its own inputs."""
        done = dict.fromkeys(self.inputs)
        pending = list(reversed(self.outputs))
        while pending:
            if waiting := [node for node in pending[-1].inputs if node not in done]:
                pending += reversed(waiting)
            else:
                done[pending.pop()] = None
        return tuple(done)


def graph_input(tensor: Tensor, origin: str) -> Node:
    return Node(Input(), (), tensor, origin)


def transpose(node: Node, axes: Sequence[int]) -> Node:
    shape = tuple(node.tensor.shape[axis] for axis in axes)
    return node.then(Transpose(tuple(axes)), shape=shape, layout=None)


def reshape(node: Node, shape: Sequence[int]) -> Node:
    if math.prod(shape) != node.tensor.size:
        raise CompileError(f"cannot reshape {node.origin} from {node.tensor.shape} to {tuple(shape)}")
    return node.then(Reshape(), shape=tuple(shape), layout=None)


def convolve(node: Node, op: Conv, origin: str, **changes: Any) -> Node:
    batch, height, width, channels = node.tensor.shape
    if op.weights.shape[3] != channels:
        raise CompileError(f"{origin} has weights for {op.weights.shape[3]} channels, but gets {channels}")
    lengths = (len(op.upsampling.low) if op.upsampling else height, width)
    spans = [(op.weights.shape[1 + axis] - 1) * op.dilations[axis] + 1 for axis in (0, 1)]
    out = [(lengths[axis] + sum(op.pads[axis::2]) - spans[axis]) // op.strides[axis] + 1 for axis in (0, 1)]
    return node.then(op, origin, shape=(batch, *out, len(op.weights)), layout=None, **changes)


def resize(node: Node, op: Resize, origin: str) -> Node:
    batch, _, _, channels = node.tensor.shape
    return node.then(op, origin, shape=(batch, len(op.rows.low), len(op.columns.low), channels), layout=None)
