"""Seeded random TensorFlow Lite models. Shapes are worked out here, apart from the importer."""

from dataclasses import dataclass

import numpy as np

from codegen import ir
from codegen.tflite_writer import TfliteWriter

SAME, VALID = 0, 1


@dataclass(frozen=True)
class Value:
    index: int
    shape: tuple
    quant: ir.Quant | None

    @property
    def scale(self):
        return self.quant.scale if self.quant else 1.0


class RandomModel:
    def __init__(self, seed, integer=True):
        self.rng, self.writer, self.integer = np.random.default_rng(seed), TfliteWriter(), integer
        self.dtype = ir.INT8 if integer else ir.FLOAT32

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def quant(self, scale):
        spread = self.pick(1, 1, 1, 1, 1, 0.05, 20) * self.rng.uniform(0.7, 1.4)
        zero_point = self.pick(-128, -128, 0, 127, self.between(-128, 127), self.between(-30, 30))
        return ir.Quant(float(np.float32(np.clip(scale * spread, 1e-4, 1))), zero_point) if self.integer else None

    def value(self, shape, quant, values=None):
        shape = tuple(map(int, shape))
        return Value(self.writer.tensor(ir.Tensor(shape, self.dtype, quant), values=values), shape, quant)

    def apply(self, name, inputs, shape, quant, options="", **fields):
        result = self.value(shape, quant)
        indices = [each.index if isinstance(each, Value) else each for each in inputs]
        self.writer.operator(name, indices, [result.index], options, **fields)
        return result

    def weights(self, x, shape, axis, per_channel=True):
        """The indices of weights and a bias, and a fitting scale for the result."""
        filters = shape[axis]
        fan_in = np.prod(shape) // filters
        if not self.integer:
            values = self.rng.normal(0, fan_in**-0.5, shape), self.rng.normal(0, 0.3, filters)
            return *(self.writer.constant(each, np.float32) for each in values), None
        values = self.pick(self.rng.integers(-127, 128, shape), self.rng.normal(0, 45, shape).clip(-127, 127))
        scales = np.float32(self.rng.uniform(0.5, 1.5, filters if per_channel else 1) / (70 * fan_in**0.5))
        if per_channel and self.rng.random() < 0.3:  # dead filters, as training leaves them
            dead = self.rng.random(filters) < 0.6
            np.moveaxis(values, axis, 0)[dead] = 0
            scales[dead] *= self.pick(1, 1e-7)
        bias = self.rng.integers(-3000, 3000, filters)
        stored = (
            self.writer.constant(values, np.int8, scales, axis),
            self.writer.constant(bias, np.int32, scales * np.float32(x.scale)),
        )
        return *stored, self.quant(x.scale)

    def window(self, x, dilate=True):
        kernel, dilation, stride, lengths = [], [], [], []
        padding = self.pick(SAME, VALID)
        for length in x.shape[1:3]:
            dilation.append(self.pick(1, 1, 1, 2) if dilate else 1)
            kernel.append(self.between(1, min(5, (length - 1) // dilation[-1] + 1)))
            stride.append(self.pick(1, 1, 2, 3, kernel[-1]))
            reach = 0 if padding == SAME else (kernel[-1] - 1) * dilation[-1]
            lengths.append(-(-(length - reach) // stride[-1]))
        fields = {
            "padding": padding,
            "strideH": stride[0],
            "strideW": stride[1],
            "fusedActivationFunction": self.pick(0, 0, 1, 3),
        }
        return kernel, lengths, fields | {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}

    def conv(self, x):
        kernel, lengths, fields = self.window(x)
        groups = self.pick(1, 1, 1, 2) if x.shape[3] % 2 == 0 else 1
        filters = groups * self.pick(1, 3, 4, 8, 13, 20)
        weights, bias, quant = self.weights(x, (filters, *kernel, x.shape[3] // groups), 0)
        return self.apply("CONV_2D", [x, weights, bias], (x.shape[0], *lengths, filters), quant, "Conv2D", **fields)

    def depthwise(self, x):
        (kernel, lengths, fields), multiplier = self.window(x), self.pick(1, 1, 1, 2)
        weights, bias, quant = self.weights(x, (1, *kernel, x.shape[3] * multiplier), 3)
        shape = (x.shape[0], *lengths, x.shape[3] * multiplier)
        return self.apply(
            "DEPTHWISE_CONV_2D",
            [x, weights, bias],
            shape,
            quant,
            "DepthwiseConv2D",
            depthMultiplier=multiplier,
            **fields,
        )

    def transposed(self, x):
        kernel, stride = ([self.between(1, most) for _ in "hw"] for most in (4, 2))
        padding, filters = self.pick(SAME, VALID), self.between(1, 12)
        lengths = [
            n * s + (max(k - s, 0) if padding == VALID else 0)
            for n, k, s in zip(x.shape[1:3], kernel, stride, strict=True)
        ]
        weights, bias, quant = self.weights(x, (filters, *kernel, x.shape[3]), 0)
        shape = (x.shape[0], *lengths, filters)
        fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        return self.apply(
            "TRANSPOSE_CONV", [self.writer.constant(shape), weights, x, bias], shape, quant, "TransposeConv", **fields
        )

    def pool(self, x, name=None):
        kernel, lengths, fields = self.window(x, dilate=False)
        name, shape = name or self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), (x.shape[0], *lengths, x.shape[3])
        return self.apply(name, [x], shape, x.quant, "Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **fields)

    def conv_and_pool(self, x):
        return self.pool(self.pick(self.conv, self.conv, self.depthwise)(x))

    def conv_and_tiling_maximum(self, x):
        x = self.conv(x)
        rows, columns = (min(self.pick(1, 2, 2, 3), length) for length in x.shape[1:3])
        fields = {"padding": VALID, "strideH": rows, "strideW": columns, "filterHeight": rows, "filterWidth": columns}
        return self.apply(
            "MAX_POOL_2D",
            [x],
            (x.shape[0], x.shape[1] // rows, x.shape[2] // columns, x.shape[3]),
            x.quant,
            "Pool2D",
            **fields,
        )

    def dense(self, x):
        filters, inputs = self.between(1, 21), int(np.prod(x.shape[1:]))
        weights, bias, quant = self.weights(x, (filters, inputs), 0, per_channel=self.pick(True, False))
        fields = {"fusedActivationFunction": self.pick(0, 1)}
        rows = self.apply(
            "FULLY_CONNECTED", [x, weights, bias], (x.shape[0], filters), quant, "FullyConnected", **fields
        )
        return self.reshape(rows, (x.shape[0], 1, 1, filters))

    def reshape(self, x, shape):
        return self.apply("RESHAPE", [x, self.writer.constant(shape)], shape, x.quant)

    def mean(self, x, axes=None):
        axes = axes or self.pick([1, 2], [1], [2], [3], [1, 3])
        shape = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
        return self.apply("MEAN", [x, self.writer.constant(axes)], shape, self.quant(x.scale), "Reducer", keepDims=True)

    def operand(self, shape):
        values = self.rng.integers(-128, 128, shape) if self.integer else self.rng.normal(size=shape)
        return self.value(shape, self.quant(0.01), values)

    def arithmetic(self, x):
        name = self.pick("Add", "Sub", "Mul")
        other = self.pick(
            lambda x: self.mean(x, [1, 2]), self.activation, lambda x: self.operand(x.shape[self.between(1, 3) :])
        )(x)
        scale = x.scale * other.scale * 100 if name == "Mul" else x.scale + other.scale
        operands = self.pick([x, other], [other, x])
        return self.apply(
            name.upper(), operands, x.shape, self.quant(scale), name, fusedActivationFunction=self.pick(0, 1)
        )

    def residual(self, x):
        weights, bias, quant = self.weights(x, (x.shape[3], 3, 3, x.shape[3]), 0)
        fields = {"padding": SAME, "strideH": 1, "strideW": 1}
        y = self.apply("CONV_2D", [x, weights, bias], x.shape, quant, "Conv2D", **fields)
        return self.apply(
            "ADD",
            self.pick([x, y], [y, x]),
            x.shape,
            self.quant(x.scale + y.scale),
            "Add",
            fusedActivationFunction=self.pick(0, 1),
        )

    def activation(self, x):
        name = self.pick(
            "RELU",
            "RELU6",
            "LEAKY_RELU",
            "LOGISTIC",
            "TANH",
            "HARD_SWISH",
            "ELU",
            "PRELU",
            "QUANTIZE" if self.integer else "SIN",
        )
        fixed = {"LOGISTIC": ir.Quant(1 / 256, -128), "TANH": ir.Quant(1 / 128, 0), "RELU6": x.quant}
        quant = fixed.get(name, self.quant(x.scale)) if self.integer else None
        if name == "LEAKY_RELU":
            return self.apply(name, [x], x.shape, quant, "LeakyRelu", alpha=self.rng.uniform(0.01, 0.5))
        return self.apply(name, [x, self.operand(x.shape[3:])] if name == "PRELU" else [x], x.shape, quant)

    def softmax(self, x):
        if x.shape[3] > 256:
            return x  # the oracle aborts on a large sum
        return self.apply(
            "SOFTMAX",
            [x],
            x.shape,
            ir.Quant(1 / 256, -128) if self.integer else None,
            "Softmax",
            beta=self.pick(1.0, 0.6),
        )

    def resize(self, x):
        lengths = [self.pick(length, 2 * length, self.between(1, 12)) for length in x.shape[1:3]]
        name, options = self.pick(
            ("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")
        )
        fields = self.pick({}, {"alignCorners": True}, {"halfPixelCenters": name == "RESIZE_BILINEAR"})
        return self.apply(
            name, [x, self.writer.constant(lengths)], (x.shape[0], *lengths, x.shape[3]), x.quant, options, **fields
        )

    def pad(self, x):
        widths = self.rng.integers(0, 3, (4, 2)) * [[0], [1], [1], [self.pick(0, 1)]]
        return self.conv(self.apply("PAD", [x, self.writer.constant(widths)], x.shape + widths.sum(axis=1), x.quant))

    def transpose(self, x):
        order = [0, *self.rng.permutation([1, 2, 3])]
        return self.apply("TRANSPOSE", [x, self.writer.constant(order)], np.take(x.shape, order), x.quant)

    def slice(self, x):
        parts = [
            slice(0, x.shape[0], 1),
            *(slice(self.between(0, length // 2), length, self.pick(1, 1, 2)) for length in x.shape[1:]),
        ]
        limits = [self.writer.constant([getattr(part, name) for part in parts]) for name in ("start", "stop", "step")]
        return self.apply("STRIDED_SLICE", [x, *limits], np.empty(x.shape)[tuple(parts)].shape, x.quant, "StridedSlice")

    def split_and_join(self, x):
        axis = int(np.argmax(x.shape))
        if x.shape[axis] == 1:
            return x
        sizes = [cut := self.between(1, x.shape[axis] - 1), x.shape[axis] - cut]
        parts = [self.value((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.quant) for size in sizes]
        inputs = [x.index, self.writer.constant(sizes), self.writer.constant(axis)]
        self.writer.operator("SPLIT_V", inputs, [part.index for part in parts], "SplitV", numSplits=2)
        shape = (*x.shape[:axis], 2 * x.shape[axis], *x.shape[axis + 1 :])
        return self.apply("CONCATENATION", [parts[1], x, parts[0]], shape, x.quant, "Concatenation", axis=axis)

    def build(self, kinds=None):
        """Several chains from one input, so that few saturate to a constant."""
        height, width = self.pick(
            (1, self.between(5, 40)), (self.between(5, 40), 1), *[(self.between(3, 14), self.between(3, 14))] * 3
        )
        source = self.value(
            (self.pick(1, 1, 1, 1, 1, 2), height, width, self.pick(1, 3, 4, 8, 13, 16)), self.quant(0.05)
        )
        outputs = []
        for _ in range(3):
            x = source
            for _ in range(self.between(1, 3)):
                x = getattr(self, self.pick(*(kinds or KINDS)))(x) if np.prod(x.shape) < 6000 else x
            outputs += [x.index] * (x is not source)
        return self.writer.finish([source.index], outputs or [self.conv(source).index])


KINDS = [
    *(
        "conv",
        "depthwise",
        "conv",
        "depthwise",
        "transposed",
        "pool",
        "conv_and_pool",
        "conv_and_tiling_maximum",
        "dense",
        "mean",
    ),
    *("arithmetic", "residual", "activation", "softmax", "resize", "pad", "transpose", "slice", "split_and_join"),
]
