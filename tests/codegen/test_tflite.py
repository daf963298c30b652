"""The interpreter equals TensorFlow Lite Micro, and every core equals the interpreter."""

import numpy as np
import pytest

from codegen import ir
from codegen.importers import load_model
from codegen.importers.tflite import import_tflite
from codegen.interpreter import interpret
from codegen.network import compile_network
from codegen.passes import optimise
from targets.cores import Isa
from tests.graphs import random_inputs
from tests.machines import SHARED, TUNED_CORES, needs_shared, run_network
from tests.random_tflite import KINDS, RandomModel

SUITE = sorted((SHARED / "bench" / "models").glob("*.tflite"))


def micro(content, inputs, outputs):
    runtime = pytest.importorskip(
        "tflite_micro.python.tflite_micro.runtime", reason="tflite-micro is built only for Linux"
    )
    oracle = runtime.Interpreter.from_bytes(content, arena_size=4 << 20)
    for index, values in enumerate(inputs):
        oracle.set_input(values, index)
    oracle.invoke()
    return [oracle.get_output(index) for index in range(outputs)]


def assert_same(got, expected):
    for actual, wanted in zip(got, expected, strict=True):
        margin = 1e-4 * (1 + np.abs(wanted).max()) if wanted.dtype == ir.FLOAT32 else 0
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=margin)


def check_against_micro(seed, integer, kinds):
    content = RandomModel(seed, integer).build(kinds)
    graph = import_tflite(content)
    optimised = optimise(graph)
    for inputs in random_inputs(np.random.default_rng(seed), graph):
        expected = micro(content, inputs, len(graph.outputs))
        assert_same(interpret(graph, inputs), expected)
        assert_same(interpret(optimised, inputs), expected)


@pytest.mark.parametrize("kind", [*dict.fromkeys(KINDS), None])
@pytest.mark.parametrize("integer", [True, False])
@pytest.mark.sampled
def test_the_interpreter_equals_tflite_micro_before_and_after_the_passes(kind, integer):
    for seed in range((15 if kind else 100) if integer else 5):
        check_against_micro(seed, integer, kind and [kind])


@pytest.mark.parametrize("core", ["host", *TUNED_CORES])
@pytest.mark.parametrize("seed", range(24))
@pytest.mark.sampled
def test_random_graphs_equal_the_interpreter(core, seed, tmp_path):
    graph = import_tflite(RandomModel(seed, integer=seed % 6).build())
    samples = random_inputs(np.random.default_rng(seed), graph)
    for inputs, got in zip(samples, run_network(graph, core, samples, tmp_path), strict=True):
        assert_same(got, interpret(graph, inputs))


@needs_shared
@pytest.mark.parametrize("core", ["host", *TUNED_CORES])
@pytest.mark.parametrize("path", SUITE, ids=lambda path: path.stem)
def test_the_suite_gives_its_recorded_outputs(path, core, tmp_path):
    graph, vectors = load_model(path), np.load(path.with_suffix(".npz"))
    got = run_network(graph, core, [[each] for each in vectors["inputs"][:3]], tmp_path)
    np.testing.assert_array_equal(np.ravel(got), vectors["outputs"][:3].ravel())


@pytest.mark.parametrize("kind", ["conv_and_pool", "conv_and_tiling_maximum"])
def test_a_pooled_convolution_is_never_stored(kind):
    for seed in range(20):
        model = RandomModel(seed)
        source = model.value((1, 90, 90, 3), model.quant(0.05))
        graph = import_tflite(model.writer.finish([source.index], [getattr(model, kind)(source).index]))
        program = compile_network(graph, Isa.DSP).program
        assert [
            type(layer.node.op) for layer in program.layers if isinstance(layer.node.op, ir.Conv | ir.Pool | ir.Fused)
        ] == [ir.Fused]
