"""torch, onnxruntime and the compiler's interpreter agree on every model."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from codegen import ir
from codegen.importers.onnx import import_onnx
from codegen.interpreter import interpret
from codegen.passes import optimise
from modelzoo.models.autoencoder import export_autoencoder
from modelzoo.models.graph import Entry, network_of
from modelzoo.models.layers import count_macs, count_parameters, size_layers
from modelzoo.models.tflite import checked_tflite
from modelzoo.training.networks import exported, float_network, quantized_network

TI_SIZES = {
    "AD_1k": (1_407, 51_456),
    "AD_4k": (4_227, 52_608),
    "AD_16k": (16_803, 566_016),
    "AD_17k": (16_803, 135_936),
    "AD_Linear": (21_972, 21_312),
}


@pytest.mark.parametrize("name", TI_SIZES)
def test_sizes_are_those_of_ti(name):
    layers = size_layers(name, (3, 64, 1))
    assert (count_parameters(layers), count_macs(layers)) == TI_SIZES[name]
    assert sum(parameter.numel() for parameter in float_network(layers).parameters()) == TI_SIZES[name][0]


@pytest.mark.parametrize("name", TI_SIZES)
@pytest.mark.parametrize("window", [(3, 64, 1), (1, 70, 1), (2, 9, 1)])
@pytest.mark.parametrize("quantized", [False, True])
def test_every_form_of_a_model_gives_the_same_outputs(name, window, quantized):
    torch.manual_seed(0)
    layers, x = size_layers(name, window), torch.randn(32, *window)
    entry = Entry(np.zeros(window, "f4"), np.ones(window, "f4"), 127 / 32 if quantized else 8.0)
    network, edge = float_network(layers), entry.quant
    for _ in range(30):
        network(x)  # settles the batch statistics
    if quantized:
        x = torch.fake_quantize_per_tensor_affine(x, edge.scale, 0, -127, 127)
        network = quantized_network(network, [x], edge)
    expected = network.eval()(x).detach().numpy()
    model = export_autoencoder(layers, exported(network), entry, quantized)
    onnx.checker.check_model(model, full_check=True)
    runtime, scores = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"features": x.numpy()})
    graph = optimise(import_onnx(network_of(model)[0]))
    ours = np.concatenate([interpret(graph, [each[None]])[0] for each in x.numpy()])

    np.testing.assert_allclose(scores, np.square(runtime - x.numpy()).mean(axis=(1, 2, 3)), rtol=1e-4)
    for got in (runtime, ours):
        # A sum that rounds the other way moves the outputs behind it by a step or two.
        assert np.abs(got - expected).max() < (4 * edge.scale if quantized else 1e-4)
        assert np.abs(got - expected).mean() < (0.25 * edge.scale if quantized else 1e-5)
    layers = [node for node in graph.nodes if isinstance(node.op, ir.Conv | ir.Resize)]
    assert {node.tensor.dtype for node in layers} == {ir.INT8 if quantized else ir.FLOAT32}
    assert checked_tflite(model, x.numpy())[1] < (0.02 if quantized else 1e-5)
