"""The simple detector that a model has to beat: one Mahalanobis distance, in float."""

import math
from dataclasses import dataclass

import numpy as np

from codegen.front_end import Standardisation
from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.models.mixture import Gaussians, fit_gaussians
from modelzoo.standardisation import by_frame, standardised

MOST_FEATURES = 512  # past it, neighbours are averaged
VARIANCE_FLOOR = 1e-4
WINDOWS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Baseline:
    spec: FeatureSpec
    scaling: Standardisation
    gaussians: Gaussians

    @property
    def macs(self) -> int:
        return self.gaussians.whitening.size

    def scores(self, features: Array) -> Array:
        return self.gaussians.scores(_points(features, self.scaling, self.spec))


def fit_baseline(training: Array, scaling: Standardisation, spec: FeatureSpec) -> Baseline:
    return Baseline(spec, scaling, fit_gaussians(_points(training, scaling, spec), 1, VARIANCE_FLOOR))


def _points(features: Array, scaling: Standardisation, spec: FeatureSpec) -> Array:
    batches = (features[at : at + WINDOWS_AT_ONCE] for at in range(0, len(features), WINDOWS_AT_ONCE))
    means = np.concatenate([by_frame(standardised(each, scaling, spec), spec).mean(axis=2) for each in batches])
    width = math.ceil(means[0].size / MOST_FEATURES)
    sums = np.add.reduceat(means, np.arange(0, means.shape[2], width), axis=2)
    return np.asarray(sums.reshape(len(features), -1) / width)
