"""Every kernel on every core equals the interpreter."""

from dataclasses import replace

import numpy as np
import pytest

from codegen import build, ir
from codegen.interpreter import interpret
from tests.graphs import int8_input, random_conv, random_geometry, random_inputs, random_quant, upsampling
from tests.machines import TUNED_CORES, run_network

every_core = pytest.mark.parametrize("core", ["host", *TUNED_CORES])
every_scheme = pytest.mark.parametrize("core", ["host", "c28x", "xtensa-lx106", *TUNED_CORES])


def check(rng, source, outputs, core, folder, **options):
    graph = ir.Graph((source,), tuple(outputs))
    samples = random_inputs(rng, graph)
    for inputs, got in zip(samples, run_network(graph, core, samples, folder, **options), strict=True):
        for actual, expected in zip(got, interpret(graph, inputs), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4 if expected.dtype == ir.FLOAT32 else 0)


def random_source(rng, shape, integer):
    return int8_input(rng, shape) if integer else build.graph_input(ir.Tensor(tuple(shape), ir.FLOAT32), "input")


@every_scheme
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sampled
def test_convolutions(core, seed, tmp_path):
    rng = np.random.default_rng(seed)
    shape = (
        1,
        int(rng.integers(2, 30)),
        int(rng.choice([1, rng.integers(2, 14)])),
        int(rng.choice([1, 3, 4, 8, 13, 32])),
    )
    source = random_source(rng, shape, integer=seed % 6)
    first = random_conv(rng, source, int(rng.choice([4, 7, 24])), **random_geometry(rng, source))
    second = random_conv(rng, first, int(rng.integers(1, 20)), **random_geometry(rng, first))
    check(rng, source, [first, second, random_conv(rng, source, int(rng.integers(1, 9)))], core, tmp_path)


@every_scheme
@pytest.mark.parametrize(("inputs", "filters"), [(1, 1), (5, 3), (120, 16), (641, 37), (4100, 9)])
@pytest.mark.sampled
def test_dense_layers(core, inputs, filters, tmp_path):
    rng = np.random.default_rng(inputs)
    source = int8_input(rng, (1, 1, 1, inputs))
    check(rng, source, [random_conv(rng, source, filters) for _ in range(2)], core, tmp_path)


@every_core
@pytest.mark.parametrize("weight", [-128, -127, 127])
def test_the_largest_sums_do_not_overflow(core, weight, tmp_path):
    rng = np.random.default_rng(1)
    source = int8_input(rng, (1, 3, 3, 160))
    layer = random_conv(rng, source, 5, (3, 3), weights=weight, scales=[1.37e-6], pads=(1, 1, 1, 1))
    check(rng, source, [layer], core, tmp_path)


@every_core
@pytest.mark.parametrize("scale", [2.0**-7, 3 * 2.0**-9, 0.4, 0.7, 3.3, 1e-12])
def test_ties_and_extreme_scales(core, scale, tmp_path):
    rng = np.random.default_rng(2)
    source = int8_input(rng, (1, 300, 1, 2))
    layers = []
    for rounding in ir.Rounding:
        layer = random_conv(rng, source, 3, weights=rng.integers(-3, 4, (3, 1, 1, 2)), scales=[scale])
        requant = replace(layer.op.requant, rounding=rounding, zero_point=3)
        layers.append(replace(layer, op=replace(layer.op, bias=np.arange(3), bounds=(-128, 127), requant=requant)))
    check(rng, source, layers, core, tmp_path)


@every_scheme
@pytest.mark.parametrize(
    ("length", "factor", "linear", "taps", "integer"),
    [
        (4, 2, True, 3, True),
        (1, 2, True, 3, True),
        (13, 4, True, 5, True),
        (5, 16, False, 3, True),
        (7, 2, True, 3, False),
    ],
)
@pytest.mark.sampled
def test_convolutions_of_an_upsampled_input(core, length, factor, linear, taps, integer, tmp_path):
    rng = np.random.default_rng(length)
    source = random_source(rng, (1, length, 1, int(rng.choice([6, 16]))), integer)
    rows = upsampling(length, length * factor, linear)
    layer = random_conv(rng, source, 7, (taps, 1), pads=(taps // 2, 0, taps // 2, 0), upsampling=rows)
    check(rng, source, [layer], core, tmp_path)


@every_core
@pytest.mark.parametrize("seed", range(6))
def test_resizes(core, seed, tmp_path):
    rng = np.random.default_rng(seed)
    source = random_source(rng, (1, 7, int(rng.choice([1, 5])), int(rng.choice([3, 8]))), integer=seed)
    layers = []
    for rounding, linear in zip([*ir.Rounding, ir.Rounding.ONNX], (True, True, False), strict=True):
        rows, columns = (upsampling(n, int(rng.choice([n, 2 * n, 13])), linear) for n in source.tensor.shape[1:3])
        layers.append(build.resize(source, ir.Resize(rows, columns, rounding), "resize"))
    check(rng, source, layers, core, tmp_path)


@every_core
def test_quantizers_and_layout_changes(core, tmp_path):
    rng = np.random.default_rng(0)
    source = int8_input(rng, (2, 3, 50))
    source = replace(source, tensor=replace(source.tensor, quant=ir.Quant(0.25, 1)))
    real = source.then(ir.Dequantize(), dtype=ir.FLOAT32, quant=None).then(ir.Clip((-20.0, 30.0)))
    halved = [real.then(ir.Quantize(rule), dtype=ir.INT8, quant=ir.Quant(0.5, 7)) for rule in ir.Rounding]
    other = real.then(ir.Quantize(ir.Rounding.ONNX), dtype=ir.INT8, quant=random_quant(rng))
    check(rng, source, [*halved, build.reshape(build.transpose(other, (2, 0, 1)), (300,))], core, tmp_path)
