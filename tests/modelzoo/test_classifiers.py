"""Each classifier's maths against an independent form, and the whole job with each."""

import csv
import json

import numpy as np
import onnx
import pytest
import soundfile
import torch
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score

import modelzoo
from codegen.calibration import calibrate
from codegen.importers.onnx import import_onnx
from codegen.interpreter import interpret
from codegen.ir import FLOAT32
from codegen.passes import optimise
from feature_extraction.frames import extract
from modelzoo.catalogue import example_folders, model_definitions
from modelzoo.evaluation.scores import onnx_outputs
from modelzoo.models.families import size_model
from modelzoo.models.graph import Entry, network_of
from modelzoo.models.onnx_writer import export_network
from modelzoo.models.tflite import checked_tflite
from modelzoo.training.graph_network import GraphNetwork
from modelzoo.training.modules import RadialBases, Splines
from modelzoo.training.networks import build_network, to_graph
from tests.detectors import FAN, preset

CLASSIFIERS = [name for name, each in model_definitions().items() if "classifier" in each and name != "Custom"]
HUMS = {"hum": 200, "=whine": 3000, 'odd "$\\bad$" é': 900}


@pytest.mark.parametrize(("name", "parameters", "macs"), [("CLS_1k_NPU", 994, 80_960), ("CLS_4k_NPU", 3_842, 50_816)])
def test_sizes_are_those_of_ti(name, parameters, macs):
    model = size_model(name, {}, preset(FAN), classes=4)
    assert (model.parameters, model.macs) == (parameters, macs)


def test_spline_edges_are_scipys_b_splines():
    torch.manual_seed(0)
    layer, x = Splines(1, 1, grid=5), torch.linspace(-3, 3, 50)[:, None]
    *coefficients, share = layer.edges.weight[0].tolist()
    spline = BSpline(-3 + 1.2 * np.arange(-3, 9), coefficients, 3)
    expected = spline(x.numpy()) + share * (x * x.sigmoid()).numpy() / 6 + layer.edges.bias.item()
    np.testing.assert_allclose(layer(x).detach(), expected, atol=1e-5)


def test_radial_bases_are_gaussians_of_the_distance():
    torch.manual_seed(0)
    layer, x = RadialBases(12, 5), torch.randn(20, 12).clamp(-4, 4)
    layer.log_sharpness.data += 0.3 * torch.randn(5, 1)
    distances = cdist(x, layer.centres.detach(), "sqeuclidean")
    expected = np.exp(-distances * layer.log_sharpness.detach().exp().numpy().T)
    np.testing.assert_allclose(layer(x).detach(), expected, atol=4e-4)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(
    "changes", [{"num_frame_concat": 3}, {"num_frame_concat": 1, "feature_size_per_frame": 11, "stacking": "1D"}]
)
@pytest.mark.sampled
def test_torch_onnxruntime_litert_and_the_interpreter_agree(name, changes):
    torch.manual_seed(0)
    spec = preset(FAN, **changes)
    model, x = size_model(name, {}, spec, classes=3), torch.randn(24, *spec.window_shape)
    network = build_network(model).train()
    for _ in range(30):
        network(x)  # settles the batch statistics
    entry = Entry(np.zeros(spec.window_shape, "f4"), np.ones(spec.window_shape, "f4"), 8.0)
    graph = to_graph(network, model)
    quantized = GraphNetwork(calibrate(graph, [[each] for each in x.numpy()], entry.quant))
    for module, written, tolerance in ((network, graph, 1e-4), (quantized, quantized.trained_graph(), 0.03)):
        expected, exported = module(x).detach().numpy(), export_network(written, entry, model.scoring)
        compiled = optimise(import_onnx(network_of(exported)[0]))
        ours = np.concatenate([interpret(compiled, [each])[0] for each in x.numpy()])
        for got in (ours, onnx_outputs(exported)(x.numpy())):
            assert np.abs(got - expected).max() < tolerance * np.ptp(expected)
        assert checked_tflite(exported, x.numpy())[1] < 2 * tolerance
    assert [node for node in compiled.nodes if node.tensor.dtype == FLOAT32] == [*compiled.inputs, *compiled.outputs]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder, rng, time = tmp_path_factory.mktemp("hums"), np.random.default_rng(0), np.arange(16000) / 16000
    for (name, hertz), count in zip(HUMS.items(), (15, 10, 5), strict=True):
        (folder / "data" / name).mkdir(parents=True)
        for index in range(count):
            sound = 0.2 * np.sin(2 * np.pi * hertz * rng.uniform(0.95, 1.05) * time) + rng.normal(0, 0.02, len(time))
            soundfile.write(folder / "data" / name / f"{index}.wav", sound, 16000)
    sections = {
        "common": {"task_type": "Motor_Fault", "target_device": ["cortex-m0plus", "nucleo-f401re"]},
        "dataset": {"input_data_path": "data", "split_factor": [0.6, 0.2, 0.2]},
        "data_processing_feature_extraction": {
            "feature_extraction_name": "MFE",
            "num_frame_concat": 10,
            "frame_skip": 10,
        },
        "training": {
            "model_name": "FAN",
            "training_epochs": 12,
            "learning_rate": 0.01,
            "optimizer": "adam",
            "batch_size": 16,
        },
    }
    (folder / "config.json").write_text(json.dumps(sections))
    return folder / "config.json"


@pytest.mark.parametrize(("name", "quantization"), [("FAN", 1), ("KAN", 1), ("MLP", 0)])
@pytest.mark.sampled
def test_sounds_become_a_verified_classifier(config, name, quantization, tmp_path):
    settings = {"training.model_name": name, "training.quantization": quantization}
    run = modelzoo.run(
        config, tmp_path / "run", settings | ({} if quantization else {"common.target_device": "host"}), True
    )
    results = run.results
    assert results["data"]["classes"] == sorted(HUMS) and results["warnings"] == []
    assert all(each["golden_match"] for each in results["targets"].values())
    assert len(results["golden_vectors"]) == 8 and {each["decision"] for each in results["golden_vectors"]} == {0, 1, 2}
    assert results["metrics"]["deployed"]["confusion"] == [[18, 0, 0], [0, 27, 0], [0, 0, 9]]
    assert results["recording_metrics"]["confusion"] == [[2, 0, 0], [0, 3, 0], [0, 0, 1]]
    assert "odd &#34;$\\bad$&#34; é" in run.report.read_text()
    (table,) = run.folder.rglob("fpr_tpr_thresholds.csv")
    assert {row["class"] for row in csv.DictReader(table.read_text().splitlines())} == {"0", "1", "2"}

    files = [config.parent / "data" / name / "0.wav" for name in sorted(HUMS)]
    assert [each.label for each in modelzoo.predict(run.folder, files, tmp_path / "out")] == sorted(HUMS)
    assert (tmp_path / "out" / "results.txt").read_text() == "0\n1\n2\n"
    assert ",'=whine," in (tmp_path / "out" / "predictions.csv").read_text()
    assert all(each["match"] for each in modelzoo.verify(run.folder, ["host"]).values())


def test_the_figures_of_a_poor_model_are_those_of_its_onnx_file(config, tmp_path):
    settings = {"training.training_epochs": 1, "training.learning_rate": 1e-5, "compilation.enable": False}
    run = modelzoo.run(config, tmp_path, settings, quiet=True)
    spec, model = preset("MFE", num_frame_concat=10, frame_skip=10), onnx.load(tmp_path / "training/base/model.onnx")
    truth, decided = [], []
    for each in run.results["recordings"]:
        features = extract(spec, 32768 * soundfile.read(config.parent / "data" / each["name"], always_2d=True)[0])
        decided += onnx_outputs(model)(features.astype("f4")).argmax(axis=1).tolist()
        truth += [sorted(HUMS).index(each["label"])] * len(features)
    assert run.results["metrics"]["float"]["macro_f1"] == pytest.approx(f1_score(truth, decided, average="macro"))
    assert run.results["metrics"]["float"]["macro_f1"] < 0.9 and "far behind" in run.results["warnings"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"training.model_name": "AD_17k"}, "motor_fault needs one of MLP"),
        ({"testing.threshold_k": 2}, "for anomaly detection only"),
        ({"training.model_parameters": {"unit": 3}}, "FAN has no unit among"),
        ({"training.model_parameters": {"periodic_divisor": 1}}, "does not fit"),
        ({"training.model_parameters": {"units": 10**6}}, "and may have"),
        ({"dataset.path_pattern": "{label}/1.wav"}, "too few =whine windows for validation"),
        ({"dataset.labels": dict.fromkeys(HUMS, "one")}, "no recordings of two classes"),
    ],
)
def test_mistakes_are_named(config, settings, message, tmp_path):
    with pytest.raises(modelzoo.UserError, match=message):
        modelzoo.run(config, tmp_path, settings, quiet=True)


def test_the_large_cnn_has_its_published_size():
    assert size_model("CNN_106k", {}, preset("LogMel_64x126"), classes=4).parameters == 106_148


@pytest.mark.slow
def test_the_engine_example_runs_on_stand_in_sounds(config, tmp_path):
    settings = {
        "dataset.input_data_path": config.parent / "data",
        "dataset.split_factor": [0.6, 0.2],
        "training.training_epochs": 20,
    }
    run = modelzoo.run(
        example_folders()["engine_acoustic"] / "config.yaml",
        tmp_path,
        settings | {"common.target_device": "host"},
        True,
    )
    assert run.results["recording_metrics"]["accuracy"] == 1 and run.results["targets"]["host"]["golden_match"]


RESIDUAL = """
from torch import nn

class Net(nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.first, self.second, self.last = nn.Linear(inputs, 16), nn.Linear(16, 16), nn.Linear(16, classes)

    def forward(self, x):
        x = self.first(x.flatten(1)).tanh()
        return self.last(x + self.second(x).relu().sqrt())

def build(window_shape, classes):
    return Net(window_shape[0] * window_shape[1], classes)
"""


def test_a_users_module_is_trained_and_deployed_or_its_fault_named(config, tmp_path):
    def run(text, name):
        (tmp_path / "net.py").write_text(text)
        settings = {"training.model_name": "custom", "training.model_file": tmp_path / "net.py"}
        return modelzoo.run(config, tmp_path / name, settings | {"common.target_device": "cortex-m4"}, True).results

    results = run(RESIDUAL, "good")
    assert results["model"]["parameters"] == 121 * 16 + 17 * 16 + 17 * 3
    assert results["metrics"]["deployed"]["accuracy"] > 0.9 and results["targets"]["cortex-m4"]["golden_match"]
    for old, new, message in (
        ("def build", "def make", "must define build"),
        ("(16, classes)", "(16, 9)", "logits for each window"),
        (".tanh()", ".cumsum(1)", "CumSum"),
        (".tanh()", ".softmax(1)", "must return logits"),
        (".tanh()", ".erfinv()", "torch cannot export"),
    ):
        with pytest.raises(modelzoo.UserError, match=message):
            run(RESIDUAL.replace(old, new), "bad")
