"""Models as torch's exporters, onnxruntime's quantizer and Keras write them."""

import io
from importlib.util import find_spec

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnxruntime import quantization

from codegen import ir
from codegen.calibration import calibrate
from codegen.importers import load_model
from codegen.importers.onnx import import_onnx
from codegen.interpreter import interpret
from codegen.passes import optimise
from codegen.program import count_macs
from tests.machines import run_network
from tests.torch_models import MODELS, export

pytestmark = pytest.mark.filterwarnings("ignore")
every_model = pytest.mark.parametrize("kind", MODELS, ids=lambda kind: kind.__name__)
HEAVY = (ir.Conv, ir.Fused, ir.MatMul)


def draw(shapes, count):
    rng = np.random.default_rng(0)
    return [[rng.normal(size=(1, *shape)).astype(np.float32) for shape in shapes] for _ in range(count)]


def by_torch(module, inputs):
    outputs = module(*map(torch.from_numpy, inputs))
    return [each.detach().numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]


def relative_errors(got, expected):
    """For each output: the root mean square of its error over that of its values."""
    pairs = zip(zip(*got, strict=True), zip(*expected, strict=True), strict=True)
    return [np.linalg.norm(np.subtract(ours, theirs)) / np.linalg.norm(theirs) for ours, theirs in pairs]


@every_model
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.sampled
def test_float_exports_equal_torch(kind, dynamo, tmp_path):
    module, samples = export(kind, tmp_path / "model.onnx", dynamo), draw(MODELS[kind], 3)
    got = run_network(load_model(tmp_path / "model.onnx"), "cortex-m4", samples, tmp_path)
    assert max(relative_errors(got, [by_torch(module, inputs) for inputs in samples])) < 1e-5


def compiled_transposed(module, x):
    torch.onnx.export(module.eval(), (x,), stored := io.BytesIO(), dynamo=False, opset_version=17)
    return optimise(import_onnx(onnx.load_from_string(stored.getvalue())))


def test_transposed_convolutions_of_any_geometry_equal_torch():
    rng = np.random.default_rng(0)
    for _ in range(80):
        kernel, stride, dilation = (rng.integers(1, most + 1, 2) for most in (5, 4, 2))
        pads, extra = rng.integers(0, 3 + (kernel - 1) * dilation // 2), rng.integers(0, stride)
        groups, filters = int(rng.choice([1, 1, 2])), int(rng.choice([2, 10]))
        geometry = [each.tolist() for each in (kernel, stride, pads, extra)]
        layer = torch.nn.ConvTranspose2d(4, filters, *geometry, groups, dilation=dilation.tolist())
        module, (inputs,) = torch.nn.Sequential(layer, torch.nn.ReLU()), draw([(4, 6, 7)], 1)
        got = interpret(compiled_transposed(module, torch.from_numpy(inputs[0])), inputs)
        np.testing.assert_allclose(got[0], by_torch(module, inputs)[0], atol=1e-5, err_msg=str(layer))


def test_a_wide_transposed_convolution_multiplies_each_weight_once_for_each_input():
    module = torch.nn.Sequential(torch.nn.ConvTranspose2d(4, 8, 3, 2, 1, (1, 0)), torch.nn.ReLU())
    nodes = compiled_transposed(module, torch.zeros(1, 4, 6, 7)).nodes
    assert sum(map(count_macs, nodes)) == 6 * 7 * 4 * 8 * 9
    assert not any(isinstance(each.op, ir.Clip) for each in nodes)


@every_model
@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel"),
    [
        ("QDQ", "QInt8", "QInt8", True),
        ("QDQ", "QUInt8", "QUInt8", False),
        ("QOperator", "QUInt8", "QInt8", True),
        ("QOperator", "QInt8", "QInt8", False),
    ],
)
@pytest.mark.sampled
def test_quantized_models_follow_onnxruntime(kind, form, activations, weights, per_channel, tmp_path):
    export(kind, tmp_path / "float.onnx", dynamo=False)
    samples = draw(MODELS[kind], 30)
    feeds = [{f"in{index}": array for index, array in enumerate(inputs)} for inputs in samples]

    class Reader(quantization.CalibrationDataReader):
        remaining = iter(feeds)

        def get_next(self):
            return next(self.remaining, None)

    types = {"activation_type": quantization.QuantType[activations], "weight_type": quantization.QuantType[weights]}
    types["reduce_range"] = activations != weights  # or onnxruntime's mixed products saturate on x86 without VNNI
    path = tmp_path / "int8.onnx"
    quantization.quantize_static(
        tmp_path / "float.onnx", path, Reader(), quantization.QuantFormat[form], per_channel=per_channel, **types
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session, graph = onnxruntime.InferenceSession(path, options), load_model(path)
    # Doubling a length puts a quarter of the results on an exact tie, which float arithmetic breaks either way.
    margin = 0.012 if kind.__name__ == "Signal" else 0.004
    got = run_network(graph, "cortex-m0plus", samples, tmp_path)
    assert max(relative_errors(got, [session.run(None, feed) for feed in feeds])) < margin
    floats = [node for node in optimise(graph).nodes if isinstance(node.op, HEAVY) and node.tensor.dtype == ir.FLOAT32]
    assert len(floats) == (
        form == "QOperator" and kind.__name__ == "Signal"
    )  # it has no QLinear transposed convolution


@every_model
def test_calibration_leaves_only_the_ends_float_and_loses_little(kind, tmp_path):
    module, samples = export(kind, tmp_path / "model.onnx", dynamo=False), draw(MODELS[kind], 110)
    graph = calibrate(load_model(tmp_path / "model.onnx"), samples[:100])
    lowered = optimise(graph)
    assert {type(node.op) for node in lowered.nodes if node.tensor.dtype == ir.FLOAT32} <= {
        ir.Input,
        ir.Dequantize,
        ir.Copy,
        *ir.VIEWS,
    }
    got = run_network(graph, "cortex-m3", samples[100:], tmp_path)
    assert max(relative_errors(got, [interpret(lowered, inputs) for inputs in samples[100:]])) < 1e-6
    assert max(relative_errors(got, [by_torch(module, inputs) for inputs in samples[100:]])) < 0.06


@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs the tensorflow extra")
@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.slow
def test_keras_files_keep_their_inputs_and_outputs_in_order(suffix, tmp_path):
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    signal, image = keras.Input((24, 3), name="z_signal"), keras.Input((8, 8, 1), name="a_image")
    x = layers.BatchNormalization()(layers.Conv1D(6, 3, padding="causal", dilation_rate=2, activation="relu")(signal))
    x = layers.UpSampling1D()(layers.MaxPooling1D()(x))
    y = layers.Conv2DTranspose(2, 3, 2, padding="same")(layers.SeparableConv2D(4, 3, 2, activation="swish")(image))
    joined = layers.Concatenate()([layers.GlobalAveragePooling1D()(x), layers.Flatten()(layers.UpSampling2D()(y))])
    model = keras.Model(
        [signal, image], [layers.Dense(3, "softmax", name="z")(joined), layers.Dense(2, "gelu", name="a")(joined)]
    )
    model.save(tmp_path / f"model{suffix}")
    samples = draw([(24, 3), (8, 8, 1)], 2)
    got = run_network(load_model(tmp_path / f"model{suffix}"), "cortex-m4", samples, tmp_path)
    assert max(relative_errors(got, [[each.numpy() for each in model(inputs)] for inputs in samples])) < 1e-5
