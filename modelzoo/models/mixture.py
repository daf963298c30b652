"""Gaussian detectors. A score is the squared Mahalanobis distance to the nearest Gaussian, for each feature.

The mixture's density would rank less well: it holds a quiet operating state's noise against a loud one.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import onnx

from codegen import ir
from codegen.calibration import weight_scales
from codegen.detector import Scoring
from codegen.ir import Array, Quant
from feature_extraction.spec import FeatureSpec
from modelzoo.config.schema import Training
from modelzoo.errors import UserError
from modelzoo.models.graph import Builder, Entry, unrounded
from modelzoo.models.model import Fitted, Lesson
from modelzoo.reporter import Reporter

MOST_WEIGHTS = 1 << 22
MOST_CLUSTERED = 5000  # windows; more do not move the clusters
RESIDUAL_QUANT = Quant(0.25, 0)  # reaches 32 deviations, and its rounding adds 0.5% to a healthy score


@dataclass(frozen=True, eq=False)
class Gaussians:
    means: Array  # (components, features)
    whitening: Array  # (components, features, features)

    def scores(self, points: Array) -> Array:
        distances = [
            np.square((points - mean) @ matrix.T).mean(axis=1)
            for mean, matrix in zip(self.means, self.whitening, strict=True)
        ]
        return np.asarray(np.min(distances, axis=0))


def fit_gaussians(points: Array, components: int, floor: float, seed: int = 0) -> Gaussians:
    """No direction gets a variance below `floor`."""
    from sklearn.covariance import ledoit_wolf

    points = points.astype(np.float64)
    labels = _clusters(points, components, floor, seed)
    clusters = [members for index in range(components) if len(members := points[labels == index]) > 1] or [points]
    means, matrices = [], []
    for members in (clusters * components)[:components]:  # a repeat changes no score
        variances, axes = np.linalg.eigh(ledoit_wolf(members)[0])
        means.append(members.mean(axis=0))
        # Rotating back spreads a fault along one quiet axis over many outputs, so that int8 clips less of it.
        matrices.append(axes / np.sqrt(variances.clip(0) + floor) @ axes.T)
    return Gaussians(np.array(means), np.array(matrices))


def _clusters(points: Array, components: int, floor: float, seed: int) -> Array:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    if components == 1:
        return np.zeros(len(points), int)
    if len(points) < 2 * components:
        raise UserError(
            f"{len(points)} training windows are too few for {components} Gaussians. "
            "Lower components in training.model_parameters, or add recordings."
        )
    mixture = GaussianMixture(components, reg_covar=floor, max_iter=30, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(points[:: math.ceil(len(points) / MOST_CLUSTERED)])
    return np.asarray(mixture.predict(points))


@dataclass(frozen=True)
class Mixture:
    """It sees the mean of a window's frames, which is quieter than any one of them, and far smaller than all."""

    has_epochs: ClassVar[bool] = False
    components: int
    by_frame: tuple[int, int, int]  # a window as (channels, frames, features)

    @property
    def features(self) -> int:
        return self.by_frame[0] * self.by_frame[2]

    @property
    def macs(self) -> int:
        return self.components * self.features**2

    @property
    def parameters(self) -> int:
        return self.macs + self.components * self.features

    def quantization_method(self, settings: Training) -> str:
        return "ptq"

    def fit(self, lesson: Lesson, reporter: Reporter) -> list[Fitted]:
        points = lesson.train.reshape(-1, *self.by_frame).mean(axis=2).reshape(-1, self.features)
        # Whitening must not magnify the rounding of int8 features.
        floor = lesson.entry.quant.scale**2 / 4
        gaussians = fit_gaussians(points, self.components, floor, lesson.settings.seed)
        history: dict[str, Any] = {}
        return [(self.export(gaussians, lesson.entry, stage > 0), history) for stage in range(len(lesson.folders))]

    def export(self, gaussians: Gaussians, entry: Entry, quantized: bool) -> onnx.ModelProto:
        graph = Builder(entry, quantized)
        value, quant = graph.input, graph.input_quant
        if self.by_frame[1] > 1:
            frames = graph.rounded(graph.add("Reshape", "frames", value, np.array([0, *self.by_frame])), quant)
            value = graph.rounded(graph.add("ReduceMean", "mean_frame", frames, axes=[2]), quant)
        value = graph.rounded(graph.add("Reshape", "point", value, np.array([0, self.features])), quant)

        weight, scales = gaussians.whitening.reshape(-1, self.features), None
        means = gaussians.means.repeat(self.features, axis=0)
        if quant:
            scales = weight_scales(
                weight, (weight * means).sum(axis=1), quant.scale, RESIDUAL_QUANT.scale, entry.powers_of_two
            )
            weight = np.rint(weight / scales[:, None]) * scales[:, None]
        bias = -(weight * means).sum(axis=1)  # of the rounded weights, so that each mean still lands on zero
        operands = graph.operands("whitening", weight.astype(np.float32), bias.astype(np.float32), scales, quant)
        value = graph.rounded(graph.add("Gemm", "whitening", value, *operands, transB=1), quant and RESIDUAL_QUANT)

        shape = (self.components, self.features)
        value = graph.add("Reshape", Scoring.NEAREST.value, value, np.array([0, *shape]))
        distances = graph.add("ReduceMean", "distances", graph.add("Mul", "squares", value, value), axes=[2])
        nearness = graph.add("ReduceMax", "nearest", graph.add("Neg", "nearness", distances), axes=[1, 2], keepdims=0)
        graph.add("Neg", "score", nearness)
        return graph.model(Scoring.NEAREST, shape)


def read_gaussians(network: onnx.ModelProto) -> Gaussians:
    """From what `export` wrote, so with the weights as they were rounded."""
    (layer,) = (node for node in unrounded(network).nodes if isinstance(node.op, ir.Conv))
    assert isinstance(layer.op, ir.Conv)
    features = layer.op.weights[0].size
    whitening, bias = layer.op.weights.reshape(-1, features, features), layer.op.bias.reshape(-1, features, 1)
    return Gaussians((np.linalg.pinv(whitening.astype(np.float64)) @ -bias)[..., 0], whitening)


def size_mixture(name: str, components: int, spec: FeatureSpec) -> Mixture:
    mixture = Mixture(components, spec.window_parts)
    if mixture.macs > MOST_WEIGHTS:
        raise UserError(
            f"{name} would need {mixture.macs:,} weights for {mixture.features:,} features a frame, and may have "
            f"{MOST_WEIGHTS:,}. Use BINNING with a lower feature_size_per_frame."
        )
    return mixture
