"""The whole intermediate representation. `interpreter` defines what each operator means.

A node is a value: an operator applied to earlier nodes. Nothing here is ever modified; a pass builds new nodes.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feature_extraction.mel import MelBank

Array = NDArray[Any]
INT8, UINT8, INT32, FLOAT32 = map(np.dtype, ("int8", "uint8", "int32", "float32"))
UNBOUNDED = (-math.inf, math.inf)
MAX_ELEMENTS = 1 << 24


class CompileError(Exception):
    """The model is malformed, or holds something that we cannot compile."""


def check_size(elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise CompileError(f"a tensor may have {MAX_ELEMENTS:,} elements, not {elements:,}")


class Rounding(Enum):
    """How an integer operator rounds. Each source format keeps its own rule, so its outputs do not change."""

    TFLITE = "half away from zero; a product is first rounded half up to 31 fewer bits"
    ONNX = "half to even"


@dataclass(frozen=True)
class Quant:
    """real = scale * (stored - zero_point)"""

    scale: float
    zero_point: int

    def __post_init__(self) -> None:
        if not (0 < self.scale < math.inf and -128 <= self.zero_point <= 127):
            raise CompileError(f"its scale {self.scale:g} or its zero point {self.zero_point} is out of range")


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
    def zero_point(self) -> int:
        return self.quant.zero_point if self.quant else 0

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
    """Along one axis: output[i] = (1 - fraction[i]) * input[low[i]] + fraction[i] * input[low[i] + 1]."""

    low: Array
    fraction: Array

    @property
    def high(self) -> Array:
        return np.asarray(self.low + (self.fraction > 0))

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
class Constant(Op):
    values: Array


@dataclass(frozen=True, eq=False)
class Retag(Op):
    """A view: the same integers under another scale and zero point."""


@dataclass(frozen=True, eq=False)
class Transpose(Op):
    """A view: only the layout changes."""

    axes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Reshape(Op):
    """A view. Unless only axes of length 1 change, its input must be row-major."""


@dataclass(frozen=True, eq=False)
class Copy(Op):
    """The same values in another layout."""


@dataclass(frozen=True, eq=False)
class Gather(Op):
    """Picks `indices` along `axis`, and takes from `fill` where one is -1. Slices and pads are gathers."""

    axis: int
    indices: Array
    fill: Array  # one stored value for each index


@dataclass(frozen=True, eq=False)
class Concat(Op):
    axis: int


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
class Unary(Op):
    """One of `functions.FUNCTIONS`, on floats."""

    function: str
    alpha: float = 0.0
    beta: float = 0.0


@dataclass(frozen=True, eq=False)
class Table(Op):
    """Any function of an 8-bit integer: `values` are its results from the lowest input up."""

    values: Array


@dataclass(frozen=True, eq=False)
class Binary(Op):
    """add, sub, mul, div, max, min or prelu, of tensors of one rank that broadcast.

    Quantized, `requants` holds for add and sub one for each input, shifted left by `ADD_BITS`, and one for their
    sum; for mul one; and for prelu one for each side of zero. Integers without any wrap around.
    """

    kind: str
    bounds: tuple[float, float] = UNBOUNDED
    requants: tuple[Requant, ...] = ()


@dataclass(frozen=True, eq=False)
class MatMul(Op):
    """(..., m, k) by (..., k, n), of one rank. A matrix of weights is a `Conv` instead."""

    requant: Requant | None = None


@dataclass(frozen=True, eq=False)
class Softmax(Op):
    """Along the last axis. On int8 it is TensorFlow Lite's fixed-point form."""

    beta: float = 1.0


@dataclass(frozen=True, eq=False)
class Pool(Op):
    """NHWC. Padding is never a value: an average is the sum of (value - centre), over `counts`.

    On int8, `requant` has that division in it, for each output position.
    """

    kernel: tuple[int, int]
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)
    bounds: tuple[float, float] = UNBOUNDED
    counts: Array | None = None  # (height, width, 1); None for a maximum
    centre: int = 0
    requant: Requant | None = None


@dataclass(frozen=True, eq=False)
class Conv(Op):
    """NHWC. A 1-D convolution has width 1; a dense layer is a 1x1 convolution of one position.

    On floats, `weight_scales` says that the weights are still stored as integers. On int8, the bias is an
    integer and the input's zero point is taken off first.
    """

    weights: Array  # (filters, height, width, channels of one group)
    bias: Array
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, left, bottom, right
    bounds: tuple[float, float] = UNBOUNDED  # in the output's stored units
    groups: int = 1
    weight_scales: Array | None = None
    requant: Requant | None = None
    upsampling: Sampling | None = None  # of the input's height, unrounded: int8 sums gain its `exact_bits`

    @property
    def kernel(self) -> tuple[int, int]:
        return self.weights.shape[1], self.weights.shape[2]


@dataclass(frozen=True, eq=False)
class Fused(Op):
    """A convolution whose result, `between`, goes straight into `tail` and is never stored whole.

    A binary tail takes the node's second input as its second operand.
    """

    conv: Conv
    between: Tensor
    tail: Pool | Binary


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
class Nearest(Op):
    """The least sum of squares along the last axis, with the zero point taken off."""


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
    envelope: Array | None = None  # symmetric taps of a filter that runs first, and is rectified


@dataclass(frozen=True, eq=False)
class Moments(Op):
    """(frame, channels) samples to (channels * 3, 2): the peak, mean square and mean fourth power about the mean,
    each with its power of two."""


@dataclass(frozen=True, eq=False)
class ShapeLevels(Op):
    """(channels, 3) logarithms of `Moments` to those of RMS, peak, crest factor and kurtosis."""


@dataclass(frozen=True, eq=False)
class Mel(Op):
    """(frame, channels) samples and their `Peak` to (channels * filters, 2): each power, and its power of two."""

    bank: MelBank


@dataclass(frozen=True, eq=False)
class Peak(Op):
    """(frame, channels) samples to (channels, 2): the largest magnitude, and 0 for its power of two."""


@dataclass(frozen=True, eq=False)
class Cepstrum(Op):
    """(channels, filters) logarithms to the first `count` terms of their DCT, in `fixed_mel.cepstrum_gains`."""

    count: int


@dataclass(frozen=True, eq=False)
class Log2(Op):
    """Rows that end in their power of two, to log2(band + floor), with `fixed_point.LOG_BITS` fractional bits."""

    floor: Array  # (rows, 1)


@dataclass(frozen=True, eq=False)
class Smooth(Op):
    """Of `Log2` levels and its own last result: the level of weight * new power + (1 - weight) * smoothed power."""

    weight: float


@dataclass(frozen=True, eq=False)
class Compress(Op):
    """Of levels and their `Smooth`: (power / smoothed ** gain + bias) ** power - bias ** power."""

    gain: float
    bias: float
    power: float
    zero: Array  # (channels, 1): the logarithm of the power that level 0 stands for


@dataclass(frozen=True, eq=False)
class Fix(Op):
    """`Bands` to saturated integers with `bits` fractional bits."""

    bits: Array  # (channels, 1)


@dataclass(frozen=True, eq=False)
class Standardise(Op):
    """(channels, features) integers and their offsets to clamp((value - offset) * gain).

    Offsets and gains have one shape, which broadcasts along the features.
    """

    gain: Array
    limit: float


RESIZE_BITS, ADD_BITS = 10, 20
VIEWS = (Transpose, Reshape, Retag)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: Op
    inputs: tuple[Node, ...]
    tensor: Tensor
    origin: str  # the layer or setting that the user knows this by

    def __post_init__(self) -> None:
        if any(length < 1 for length in self.tensor.shape):
            raise CompileError(f"its shape {list(self.tensor.shape)} is empty")
        check_size(self.tensor.size)

    def __repr__(self) -> str:
        return f"{type(self.op).__name__}({self.origin}, {self.tensor.dtype}{list(self.tensor.shape)})"

    @property
    def source(self) -> Node:
        return self.inputs[0]

    def then(self, op: Op, origin: str | None = None, **changes: Any) -> Node:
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
