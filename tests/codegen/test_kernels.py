"""Every kernel on every core equals the interpreter."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest

from codegen import build, ir
from codegen.interpreter import interpret
from codegen.kernels import conv, dense
from codegen.kernels.direct import lower_direct
from codegen.kernels.direct_dense import lower_direct_dense
from codegen.rounding import make_requant
from tests.graphs import int8_input, random_conv, random_geometry, random_inputs, random_quant, upsampling
from tests.machines import TUNED_CORES, run_network

tuned_cores = pytest.mark.parametrize("core", TUNED_CORES)
every_core = pytest.mark.parametrize("core", ["host", *TUNED_CORES])
every_scheme = pytest.mark.parametrize("core", ["host", "c28x", "xtensa-lx106", *TUNED_CORES])


def check(rng, source, outputs, core, folder, **options):
    graph = ir.Graph((source,), tuple(outputs))
    samples = random_inputs(rng, graph)
    for inputs, got in zip(samples, run_network(graph, core, samples, folder, **options), strict=True):
        for actual, expected in zip(got, interpret(graph, inputs), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4 if expected.dtype == ir.FLOAT32 else 0)


def choose_kernels(monkeypatch, direct):
    """Overrules the estimates. Returns a list that collects the layers that get a direct loop."""
    taken = []

    def forced(lower, *layer):
        kernel = lower(*layer[:-1], np.inf) if direct else None
        taken.extend(filter(None, [kernel]))
        return kernel

    monkeypatch.setattr(conv, "lower_direct", partial(forced, lower_direct))
    monkeypatch.setattr(dense, "lower_direct_dense", partial(forced, lower_direct_dense))
    return taken


def random_source(rng, shape, integer):
    return int8_input(rng, shape) if integer else build.graph_input(ir.Tensor(tuple(shape), ir.FLOAT32), "input")


@every_scheme
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sampled
def test_convolutions(core, seed, tmp_path, monkeypatch):
    choose_kernels(monkeypatch, direct=False)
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


def thin_layer(rng, source):
    """A convolution of few products; perhaps with a pool, whose windows tile it or overlap."""
    while np.prod((geometry := random_geometry(rng, source))["kernel"]) * source.tensor.shape[3] > 24:
        pass
    layer = random_conv(rng, source, int(rng.choice([1, 2, 5, 19])), **geometry)
    window = tuple(min(length, int(rng.integers(1, 4))) for length in layer.tensor.shape[1:3])
    pool = ir.Pool(window, window if rng.random() < 0.7 else (1, 1), bounds=(-128, 127))
    return layer if rng.random() < 0.5 else build.pool(layer, pool, "pool", average=False)


@tuned_cores
@pytest.mark.parametrize("seed", range(15))
@pytest.mark.sampled
def test_direct_convolutions(core, seed, tmp_path, monkeypatch):
    rng, taken = np.random.default_rng(seed), choose_kernels(monkeypatch, direct=True)
    # The long inputs take several bands.
    rows, columns = [(rng.integers(1, 40), 1), (rng.integers(900, 3000), 1), rng.integers(1, 70, 2)][seed % 3]
    source = int8_input(rng, (1, int(rows), int(columns), int(rng.choice([1, 2, 3, 4, 8]))))
    check(rng, source, [thin_layer(rng, source) for _ in range(4)], core, tmp_path)
    assert taken


@tuned_cores
@pytest.mark.parametrize("direct", [False, True])
def test_sums_around_the_limit_of_narrow_products(core, direct, tmp_path, monkeypatch):
    """The sums stay within 2^19, straddle it or pass it. The scale saturates there, nearly does, or is far off."""
    rng, taken = np.random.default_rng(3), choose_kernels(monkeypatch, direct)
    source = int8_input(rng, (1, 200, 1, 2))
    layers = []
    for top, low in product((30.7, 127.4, 127.99, 255.9, 300.3, 4e4), (0, -128)):
        layer = random_conv(rng, source, 4, weights=rng.integers(-127, 128, (4, 1, 1, 2)))
        requant = make_requant(np.full(4, np.float32(top / 2**19)), ir.Rounding.ONNX, 0)
        for reach in (2**19 - 2**16, 2**19, 3 * 2**19):
            op = replace(layer.op, bias=np.array([reach, -reach, reach // 2, 0]), bounds=(low, 127), requant=requant)
            layers.append(replace(layer, op=op))
    check(rng, source, layers, core, tmp_path)
    assert bool(taken) == direct


@every_scheme
@pytest.mark.parametrize(("inputs", "filters"), [(1, 1), (5, 3), (120, 16), (641, 37), (4100, 9)])
@pytest.mark.sampled
def test_dense_layers(core, inputs, filters, tmp_path, monkeypatch):
    choose_kernels(monkeypatch, direct=False)
    rng = np.random.default_rng(inputs)
    source = int8_input(rng, (1, 1, 1, inputs))
    check(rng, source, [random_conv(rng, source, filters) for _ in range(2)], core, tmp_path)


@tuned_cores
@pytest.mark.parametrize("inputs", [1, 2, 13, 27, 48])
@pytest.mark.sampled
def test_direct_dense_layers(core, inputs, tmp_path, monkeypatch):
    rng, taken = np.random.default_rng(inputs), choose_kernels(monkeypatch, direct=True)
    source = int8_input(rng, (1, 1, 1, inputs))
    check(rng, source, [random_conv(rng, source, filters) for filters in (1, 2, 5, 7, 8)], core, tmp_path)
    assert len(taken) == 5


@every_core
@pytest.mark.parametrize("weight", [-128, -127, 127])
def test_the_largest_sums_do_not_overflow(core, weight, tmp_path):
    rng = np.random.default_rng(1)
    source = int8_input(rng, (1, 3, 3, 160))
    layer = random_conv(rng, source, 5, (3, 3), weights=weight, scales=[1.37e-6], pads=(1, 1, 1, 1))
    check(rng, source, [layer], core, tmp_path)


@every_core
@pytest.mark.parametrize("scale", [2.0**-7, 3 * 2.0**-9, 0.4, 0.7, 3.3, 1e-12])
@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.sampled
def test_ties_and_extreme_scales(core, scale, direct, tmp_path, monkeypatch):
    choose_kernels(monkeypatch, direct)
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
