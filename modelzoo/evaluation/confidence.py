"""Calibrates a classifier's confidence on validation data, and measures how well that held."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from codegen.diagnosis import CERTAIN, Rules
from codegen.ir import Array
from modelzoo.config.schema import Diagnosis

TEMPERATURES = (0.05, 20)
LEAST_CONFIDENCES = (0.5, 0.99)  # the range of one that validation chooses
BINS = 10


def fit_temperature(logits: Array, truth: Array) -> float:
    """The likeliest, with classes weighted alike. As in Platt's method, one error more than was seen is assumed."""
    count, classes = logits.shape
    doubt = 1 / (count + 2)
    targets = np.where(np.arange(classes) == truth[:, None], 1 - doubt, doubt / (classes - 1))
    targets /= np.bincount(truth)[truth][:, None]
    best = minimize_scalar(
        lambda power: -(targets * log_softmax(logits / math.exp(power), axis=1)).sum(),
        bounds=np.log(TEMPERATURES),
        method="bounded",
    )
    return float(f"{math.exp(best.x):.4g}")


def fit_rules(logits: Array, truth: Array, faulty_classes: list[int], settings: Diagnosis) -> Rules:
    temperature = fit_temperature(logits, truth)
    named = np.isin(truth, faulty_classes) & (logits.argmax(axis=1) == truth)
    confidences = softmax(logits[named] / temperature, axis=1).max(axis=1)
    least = np.quantile(confidences, settings.unknown_rate, method="lower") if named.any() else 1
    chosen = math.floor(np.clip(least, *LEAST_CONFIDENCES) * CERTAIN) / CERTAIN
    return Rules(temperature, settings.confidence or chosen, *settings.severity)


def calibration_error(confidence: Array, right: Array) -> float:
    """The mean gap between confidence and accuracy, over equal ranges of confidence."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
