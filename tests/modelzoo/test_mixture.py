"""The Gaussian detectors, against SciPy's Mahalanobis distance."""

import numpy as np
import onnx
import pytest
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf

from codegen.detector import build_detector
from codegen.front_end import Standardisation
from codegen.importers.onnx import import_onnx
from codegen.interpreter import interpret
from modelzoo import UserError
from modelzoo.evaluation.baseline import MOST_FEATURES, fit_mahalanobis
from modelzoo.evaluation.scores import onnx_outputs
from modelzoo.models.families import size_model
from modelzoo.models.graph import Entry, network_of
from modelzoo.models.mixture import fit_gaussians
from modelzoo.models.tflite import checked_tflite
from tests.detectors import FAN, plain_watch, preset


def states(rng, count, features, each=300):
    """Far apart, and each with correlations of its own."""
    mixing = np.eye(features) + rng.normal(0, 0.3 / features**0.5, (count, features, features))
    return 0.5 * rng.normal(size=(count, each, features)) @ mixing + rng.normal(0, 1.5, (count, 1, features))


def nearest_distance(clusters, points):
    fits = [LedoitWolf().fit(members) for members in clusters]
    distances = [cdist(points, [fit.location_], "mahalanobis", VI=fit.precision_)[:, 0] for fit in fits]
    return np.min(distances, axis=0) ** 2 / points.shape[1]


@pytest.mark.parametrize("count", [1, 3])
def test_a_score_is_the_distance_to_the_nearest_state(count):
    rng = np.random.default_rng(count)
    clusters, points = states(rng, count, 12), rng.normal(0, 2, (50, 12))
    fitted = fit_gaussians(np.concatenate(clusters), count, 1e-9)
    np.testing.assert_allclose(fitted.scores(points), nearest_distance(clusters, points), rtol=1e-6)


def test_repeated_windows_and_constant_features_give_finite_scores():
    points = np.repeat([[1.0, 0, 5], [2, 0, 5]], 10, axis=0)
    assert fit_gaussians(points, 4, 0.01).scores(np.array([[1, 0.3, 5]])) == pytest.approx(0.3**2 / 0.01 / 3)


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize(
    "changes", [{"num_frame_concat": 3}, {"num_frame_concat": 1, "variables": 1}, {"stacking": "1D"}]
)
def test_every_form_gives_the_same_scores(changes, quantized):
    rng, spec = np.random.default_rng(0), preset(FAN, feature_size_per_frame=7, **changes)
    mixture = size_model("GMM", {"components": 2}, spec)
    clusters = states(rng, 2, mixture.features)
    points = np.concatenate([clusters[0, :8], clusters[1, :8], clusters[0, :8] + rng.normal(0, 1, mixture.features)])
    wobble = rng.normal(0, 0.3, (len(points), *mixture.by_frame))
    frames = points.reshape(len(points), spec.channels, 1, -1) + wobble - wobble.mean(axis=2, keepdims=True)
    windows = frames.reshape(-1, *spec.window_shape).astype(np.float32)
    entry = Entry(np.zeros(spec.window_shape, "f4"), np.ones(spec.window_shape, "f4"), 8.0)
    model = mixture.export(fit_gaussians(np.concatenate(clusters), 2, 1e-9), entry, quantized)
    onnx.checker.check_model(model, full_check=True)

    network, scoring = network_of(model)
    scaling = Standardisation(np.zeros((spec.channels, 7)), np.ones((spec.channels, 7)), 8.0)
    detector = build_detector(
        spec, np.ones(spec.channels), scaling, {scoring: import_onnx(network)}, plain_watch(spec), "a test"
    )
    stored = np.rint(windows / entry.quant.scale) if quantized else windows
    ours = [interpret(detector.scorer, [each])[0].item() * detector.score_unit for each in stored]
    for scores in (ours, onnx_outputs(model)(windows)):
        np.testing.assert_allclose(scores, nearest_distance(clusters, points), rtol=0.2 if quantized else 1e-4)
    assert checked_tflite(model, windows)[1] < (0.02 if quantized else 1e-5)


def test_sizes_that_cannot_work_are_refused():
    with pytest.raises(UserError, match="Use BINNING"):
        size_model("GMM", {"components": 10**9}, preset(FAN))
    with pytest.raises(UserError, match="5 training windows are too few for 4 Gaussians"):
        fit_gaussians(np.eye(5), 4, 0.01)


def test_the_baseline_stays_small_on_a_wide_window():
    spec = preset(FAN, frame_size=2048, feature_size_per_frame=1000, num_frame_concat=1)
    healthy = np.random.default_rng(0).normal(size=(700, *spec.window_shape)).astype(np.float32)
    baseline = fit_mahalanobis(healthy[:600], Standardisation(np.zeros((3, 1000)), np.ones((3, 1000)), 8.0), spec)
    assert baseline.macs <= MOST_FEATURES**2
    assert baseline.scores(healthy[600:] + 0.5).min() > baseline.scores(healthy[600:]).max()
