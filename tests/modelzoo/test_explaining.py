"""Plants a tone, and expects each method to find it through each kind of front end."""

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

import modelzoo
from feature_extraction.spec import FeatureSpec
from modelzoo.config.names import FEATURES
from modelzoo.decisions import Decision, Verdict
from modelzoo.deployed_run import DeployedRun
from modelzoo.explaining.explainer import Explainer
from modelzoo.explaining.explanation import strongest_run
from modelzoo.explaining.gradients import Gradients
from modelzoo.explaining.spectrogram import Spectrogram
from modelzoo.models.families import size_model
from modelzoo.models.graph import Entry
from modelzoo.models.onnx_writer import export_network
from modelzoo.training.networks import build_network, to_graph
from tests.detectors import preset
from tests.modelzoo.test_cli import modelzoo as command
from tests.recordings import sound

BINS = {"feature_extraction_name": "Generic_256Input_FFTBIN_16Feature_8Frame", "feature_size_per_frame": 32}
RAW = {"feature_extraction_name": "Generic_128Input_RAW_128Feature_1Frame", "frame_size": 128, "hop_size": 256}
CASES = {
    "statistics": ("MLP", "Mahalanobis", {}),
    "cepstra": ("CNN", "GMM", {"feature_extraction_name": "MFCC", "feature_size_per_frame": 20}),
    "picture": ("CNN_2D", "AD_Linear", {"feature_extraction_name": "LogMel_64x126", "mel_filters": 48}),
    "bins": ("CNN", "AD_1k", BINS | {"num_frame_concat": 4, "frame_skip": 4, "hop_size": 256}),
    "samples": ("CLS_1k_NPU", "Mahalanobis", RAW | {"num_frame_concat": 1}),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.sampled
def test_a_planted_tone_is_found(case, whines, tmp_path):
    classifier, detector, features = CASES[case]
    settings = {"training.model_name": classifier, "diagnosis.detector": detector, "diagnosis.confidence": 0.7}
    settings |= {f"{FEATURES}.{key}": value for key, value in features.items()}
    settings |= {"testing.enable": False, "compilation.enable": False, "training.training_epochs": 6}
    run = modelzoo.run(whines, tmp_path / "run", settings, quiet=True)

    explainer = Explainer(deployed := DeployedRun(run))
    for verdict, hertz, level in ((Verdict.ANOMALY, 2200, 0.05), (Verdict.UNKNOWN_ANOMALY, 1300, 0.08)):
        rows = deployed.read(sound(tmp_path / "a.wav", 1, hertz, 5, (1.6, 3.1), level), "a.wav").rows
        reports = deployed.reports(rows)
        flagged = reports["label"] == 2 if verdict is Verdict.ANOMALY else reports["anomaly"] > 0
        found = explainer.explain(rows, Decision(verdict, "whine", 2, None, None, None), flagged)
        low, high = found.frequencies
        assert low < hertz < high and high / low < (3 if found.method == "Grad-CAM" else 1.4), found.method
        assert found.times == pytest.approx((1.6, 3.1), abs=0.25), found.method


def test_a_tone_is_timed_within_one_window(diagnosis, tmp_path):
    (found,) = modelzoo.predict(
        diagnosis.folder, sound(tmp_path / "a.wav", 1, 1300, 0.26, (0.15, 0.2), 0.2), explain=True
    )
    assert found.windows == 1 and found.low_hz < 1300 < found.high_hz
    assert 0.08 < found.start_seconds < 0.15 and 0.2 <= found.end_seconds < 0.26


def test_the_command_draws_it(diagnosis, tmp_path):
    path = sound(tmp_path / "$a^$.wav", 1, 1300, 6, during=(2, 5), level=0.2)
    done = command("predict", diagnosis.folder, path, "--explain", "--output", tmp_path / "out")
    assert "UNKNOWN_ANOMALY" in done.stdout and " to 5.0\n" in done.stdout
    pixels = np.asarray(Image.open(tmp_path / "out" / "explanations" / "1_$a^$.png"))[:, :1000].astype(int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 2] > 150)
    assert np.ptp(np.quantile(rows, [0.1, 0.9])) < len(pixels) / 8 and 400 < np.ptp(columns) < 550


def untrained(name, spec, has_bands):
    torch.manual_seed(0)
    network = build_network(model := size_model(name, {}, spec, classes=3)).eval()
    entry = Entry(np.zeros(spec.window_shape, "f4"), np.ones(spec.window_shape, "f4"), 8.0)
    exported = onnx.load_from_string(export_network(to_graph(network, model), entry, model.scoring).SerializeToString())
    return network, Gradients(exported, spec, has_bands), torch.randn(2, *spec.window_shape)


def log_odds(logits):
    return logits.softmax(dim=1)[:, 1].logit()


@pytest.mark.parametrize("name", ["MLP", "FAN", "KAN", "RBFN"])
def test_integrated_gradients_add_up_to_the_change_in_log_odds(name):
    network, gradients, x = untrained(name, preset("MFE"), False)
    found = gradients.attribute(x.numpy(), 1, np.zeros_like(x.numpy()))
    expected = (log_odds(network(x)) - log_odds(network(0 * x))).detach()
    assert gradients.method == "Integrated gradients"
    np.testing.assert_allclose((found.weights * found.changes).sum(axis=(1, 2, 3)), expected, rtol=0.1, atol=0.01)


def test_grad_cam_is_that_of_the_torch_module():
    network, gradients, x = untrained("CNN_2D", preset("LogMel_64x126", num_frame_concat=33), True)
    activations = network[:-3](x)
    (slopes,) = torch.autograd.grad(log_odds(network[-3:](activations)).sum(), activations)
    expected = (slopes.mean(dim=(2, 3), keepdim=True) * activations).sum(dim=1).relu().detach()
    heat = gradients.attribute(x.numpy(), 1, np.zeros_like(x.numpy())).weights
    assert gradients.method == "Grad-CAM" and expected.any()
    np.testing.assert_allclose(heat[:, 0, ::8, ::8], expected, atol=1e-6)


@pytest.mark.parametrize(
    "spec",
    [
        preset("MFCC"),
        preset("Vibration"),
        preset("Generic_128Input_RAW_128Feature_1Frame", frame_size=51),
        FeatureSpec(feat_ext_transform=("FFT_FE", "ABS"), frame_size=32, variables=2),
    ],
)
def test_the_heat_map_keeps_the_sum_of_the_attribution(spec):
    rng = np.random.default_rng(0)
    weights, changes = rng.normal(size=(2, 3, *spec.window_parts))
    frames = rng.normal(size=(3, spec.channels, spec.frames_per_window, spec.features_per_frame))
    heat = (spectrogram := Spectrogram(spec)).heat(weights, changes, frames)
    assert heat.shape[-1] == len(spectrogram.edges) - 1 == spectrogram.levels(np.abs(frames)).shape[-1]
    np.testing.assert_allclose(heat.sum(axis=(1, 2, 3)), (weights * changes).sum(axis=(1, 2, 3)), rtol=1e-4)


def test_the_strongest_run_bridges_a_dip_but_not_a_valley():
    assert strongest_run(np.array([0, 3, 0, 0, 0, 0, 8, 1, 6, 0.0])) == slice(6, 9)
