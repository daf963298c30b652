"""Seeded random layers."""

import numpy as np

from codegen import build, ir
from codegen.rounding import make_requant


def random_quant(rng):
    return ir.Quant(float(np.float32(rng.uniform(0.01, 0.1))), int(rng.choice([-128, 127, 0, rng.integers(-128, 128)])))


def int8_input(rng, shape):
    return build.graph_input(ir.Tensor(tuple(shape), ir.INT8, random_quant(rng)), "input")


def upsampling(length, count, linear=True):
    position = np.arange(count) * length // count
    if linear:
        position = (np.arange(count) + 0.5) * length / count - 0.5
    return build.sampling(position, length)


def random_conv(rng, node, filters, kernel=(1, 1), weights=None, scales=None, **geometry):
    shape = (filters, *kernel, node.tensor.shape[3])
    if not node.tensor.quant:
        weights, bias = (rng.normal(size=size).astype(np.float32) for size in (shape, filters))
        bounds = (0.0, rng.choice([6.0, np.inf])) if rng.random() < 0.5 else ir.UNBOUNDED
        return build.convolve(
            node, ir.Conv(weights / np.float32(np.sqrt(weights[0].size)), bias, bounds=bounds, **geometry), "conv"
        )
    if weights is None:
        weights = rng.integers(-127, 128, shape) if rng.random() < 0.8 else rng.choice([-127, 127], shape)
    quant = random_quant(rng)
    gain = 2 ** geometry["upsampling"].exact_bits if "upsampling" in geometry else 1
    if scales is None:
        scales = np.float32(rng.uniform(0.3, 2, rng.choice([1, filters])) / (100 * gain * np.sqrt(np.prod(shape[1:]))))
    rounding = list(ir.Rounding)[rng.integers(2)]
    bounds = [(-128, 127), (quant.zero_point, 127), tuple(sorted(rng.integers(-128, 128, 2)))][rng.integers(3)]
    op = ir.Conv(
        np.broadcast_to(weights, shape).astype(np.int8),
        rng.integers(-20000, 20000, filters),
        bounds=bounds,
        requant=make_requant(np.broadcast_to(scales, filters), rounding, quant.zero_point),
        **geometry,
    )
    return build.convolve(node, op, "conv", quant=quant)


def random_geometry(rng, node):
    lengths = node.tensor.shape[1:3]
    kernel = tuple(int(rng.integers(1, 5)) if length > 1 else 1 for length in lengths)
    dilations = tuple(int(rng.choice([1, 1, 2])) for _ in lengths)
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    before = [int(rng.integers(0, span + 1)) if span > 1 else 0 for span in spans]
    after = [max(int(rng.integers(0, span)), span - length) for span, length in zip(spans, lengths, strict=True)]
    strides = tuple(int(rng.integers(1, 4)) for _ in lengths)
    return {"kernel": kernel, "dilations": dilations, "pads": (*before, *after), "strides": strides}


def random_inputs(rng, graph):
    """Two random sets, and two that saturate."""

    def draw(tensor, kind):
        if tensor.dtype == ir.FLOAT32:
            return rng.normal(size=tensor.shape).astype(np.float32)
        choices = [np.arange(-128, 128), np.arange(-128, 128), [-128, 127], [-128]][kind]
        return rng.choice(choices, tensor.shape).astype(np.int8)

    return [[draw(node.tensor, kind) for node in graph.inputs] for kind in range(4)]
