"""The simple float models that a model has to beat. They see the mean of a window's frames."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from codegen.front_end import Standardisation
from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.models.mixture import fit_gaussians
from modelzoo.standardisation import by_frame, standardised

MOST_FEATURES = 512  # past it, neighbours are averaged
VARIANCE_FLOOR = 1e-4
SHRINKAGE = 0.01
WINDOWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Baseline:
    macs: int
    scores: Callable[[Array], Array]  # of windows' features


def fit_mahalanobis(training: Array, scaling: Standardisation, spec: FeatureSpec) -> Baseline:
    fitted = fit_gaussians(_points(training, scaling, spec), 1, VARIANCE_FLOOR)
    return Baseline(fitted.whitening.size, lambda features: fitted.scores(_points(features, scaling, spec)))


def fit_discriminant(training: Array, labels: Array, scaling: Standardisation, spec: FeatureSpec) -> Baseline:
    classes = labels.max() + 1
    fitted = LinearDiscriminantAnalysis("lsqr", SHRINKAGE, priors=np.full(classes, 1 / classes))
    fitted.fit(_points(training, scaling, spec), labels)
    return Baseline(fitted.coef_.size, lambda features: fitted.predict_proba(_points(features, scaling, spec)))


def _points(features: Array, scaling: Standardisation, spec: FeatureSpec) -> Array:
    batches = (features[at : at + WINDOWS_AT_ONCE] for at in range(0, len(features), WINDOWS_AT_ONCE))
    means = np.concatenate([by_frame(standardised(each, scaling, spec), spec).mean(axis=2) for each in batches])
    width = math.ceil(means[0].size / MOST_FEATURES)
    sums = np.add.reduceat(means, np.arange(0, means.shape[2], width), axis=2, dtype=np.float64)
    return np.asarray(sums.reshape(len(features), -1) / width)
