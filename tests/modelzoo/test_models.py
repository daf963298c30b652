"""torch, onnxruntime and the compiler's interpreter agree on every model."""

import numpy as np
import onnx
import pytest
import torch

from codegen import ir
from codegen.importers.onnx import import_onnx
from codegen.interpreter import interpret
from codegen.passes import optimise
from feature_extraction.spec import FeatureSpec
from modelzoo.catalogue import model_definitions
from modelzoo.evaluation.scores import onnx_outputs
from modelzoo.models.families import size_model
from modelzoo.models.graph import Entry, network_of
from modelzoo.models.onnx_writer import export_network
from modelzoo.models.tflite import checked_tflite
from modelzoo.report.listing import REFERENCE_FEATURES
from modelzoo.training.graph_network import GraphNetwork
from modelzoo.training.networks import build_network, to_graph
from modelzoo.training.stages import calibrated
from tests.detectors import preset

TI_SIZES = {
    "AD_1k": (1_407, 51_456),
    "AD_4k": (4_227, 52_608),
    "AD_16k": (16_803, 566_016),
    "AD_17k": (16_803, 135_936),
    "AD_Linear": (21_972, 21_312),
}


def raw(channels, frames, features):
    return FeatureSpec(variables=channels, frame_size=features, num_frame_concat=frames, feat_ext_transform=["CONCAT"])


@pytest.mark.parametrize("name", TI_SIZES)
def test_sizes_are_those_of_ti(name):
    model = size_model(name, {}, raw(3, 4, 16))
    assert (model.parameters, model.macs) == TI_SIZES[name]


def test_the_spectrogram_autoencoder_has_the_published_size():
    assert size_model("AD_2D_51k", {}, preset("LogMel_64x126")).parameters == 51_041


@pytest.mark.parametrize("name", [*TI_SIZES, "AD_2D_51k"])
@pytest.mark.parametrize("parts", [(3, 4, 16), (1, 7, 10), (2, 1, 9)])
@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.sampled
def test_every_form_of_a_model_gives_the_same_outputs(name, parts, quantized):
    torch.manual_seed(0)
    sized, window = size_model(name, {}, raw(*parts)), raw(*parts).window_shape
    entry = Entry(np.zeros(window, "f4"), np.ones(window, "f4"), 127 / 32 if quantized else 8.0)
    network, edge, x = build_network(sized).train(), entry.quant, torch.randn(32, *window)
    for _ in range(30):
        network(x)  # settles the batch statistics
    graph = to_graph(network, sized)
    if quantized:
        x = torch.fake_quantize_per_tensor_affine(x, edge.scale, 0, -127, 127)
        network = GraphNetwork(graph := calibrated(graph, x.numpy(), entry, sized.scoring))
    expected = network.eval()(x).detach().numpy()
    model = export_network(graph, entry, sized.scoring)
    onnx.checker.check_model(model, full_check=True)
    runtime = onnx_outputs(model, result="reconstruction")(x.numpy())
    scores = onnx_outputs(model)(x.numpy())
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


def test_the_listed_sizes_are_those_of_the_networks():
    for name, definition in model_definitions().items():
        if "reference_size" in definition:
            model = size_model(name, {}, FeatureSpec(**REFERENCE_FEATURES), classes=4)
            assert definition["reference_size"] == [model.parameters, model.macs], name
