"""Chooses the signals of the golden vectors: real windows across the range of scores, and made ones at the edges."""

from typing import Any

import numpy as np

from codegen.detector import Detector
from codegen.execution import stream
from codegen.fixed_point import SAMPLE_BITS
from codegen.front_end import to_samples
from codegen.golden import LOOP_ROWS
from codegen.ir import Array
from modelzoo.decisions import probabilities
from modelzoo.evaluation.deployed import Calibration, Evaluation
from modelzoo.windows import Windows

BISECTIONS = 40
SURE_CLASSES = 5  # with one close call and the two extremes, eight vectors


def anomaly_signals(
    calibration: Calibration, evaluation: Evaluation | None, windows: dict[str, Windows]
) -> dict[str, Array]:
    """By description. Each has the rows of exactly one result."""
    detector = calibration.detector
    spec = detector.spec

    def ranked(split: Windows, scores: Array, among: Array, quantile: float) -> Array:
        candidates = np.flatnonzero(among)
        index = candidates[np.argsort(scores[among], kind="stable")[round(quantile * (len(candidates) - 1))]]
        return to_samples(split.signal(index, spec), detector.sample_scale)

    val, val_scores = windows["val"], calibration.validation_scores
    healthy = {"lowest": 0.0, "median": 0.5} | ({} if evaluation else {"upper quartile": 0.75, "highest": 1.0})
    signals = {f"healthy, {name} score": ranked(val, val_scores, ~val.anomalous, at) for name, at in healthy.items()}
    if evaluation:
        for name, at in (("median", 0.5), ("highest", 1.0)):
            signals[f"faulty, {name} score"] = ranked(
                windows["test"], evaluation.scores["deployed"], evaluation.anomalous, at
            )

    quiet = signals["healthy, lowest score"]
    noise = np.random.default_rng(0).uniform(-1, 1, quiet.shape)

    def noisy(octaves: float) -> Array:
        return to_samples(quiet + noise * 2.0**octaves, np.ones(1))

    low, high = -4.0, SAMPLE_BITS + 1.0
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if stream(calibration.host, detector, noisy(middle))["anomaly"][0] else (middle, high)
    return (
        signals
        | {
            "noise added, just below the threshold": noisy(low),
            "noise added, just above the threshold": noisy(high),
        }
        | _extremes(quiet, detector)
    )


def class_signals(detector: Detector, val: Windows, chances: Array) -> dict[str, Array]:
    """`chances` are the C's, for the validation windows."""
    chosen = {
        f"the likeliest {name}": chances[:, at].argmax() for at, name in enumerate(detector.classes[:SURE_CLASSES])
    }
    margins = np.diff(np.sort(chances, axis=1)[:, -2:], axis=1)[:, 0]
    closest = np.resize(np.argsort(margins, kind="stable"), SURE_CLASSES + 1 - len(chosen))
    chosen |= {f"close call {rank}": window for rank, window in enumerate(closest, 1)}
    return _with_extremes(chosen, detector, val)


def verdict_signals(detector: Detector, val: Windows, reports: Array) -> dict[str, Array]:
    """`reports` are the C's, for the validation windows."""
    chances, excess = probabilities(reports, detector), detector.errors(reports) - detector.threshold
    fault = chances[:, detector.watch.faulty_classes].max(axis=1) - detector.rules.confidence
    chosen = {
        "the lowest score": excess.argmin(),
        "the highest score": excess.argmax(),
        "the score nearest the threshold": np.abs(excess).argmin(),
        "the surest fault": fault.argmax(),
        "the fault nearest the least confidence": np.abs(fault).argmin(),
        "the closest call": chances.max(axis=1).argmin(),
    }
    return _with_extremes(chosen, detector, val)


def _with_extremes(chosen: dict[str, Any], detector: Detector, val: Windows) -> dict[str, Array]:
    signals = {
        name: to_samples(val.signal(int(at), detector.spec), detector.sample_scale) for name, at in chosen.items()
    }
    return signals | _extremes([*signals.values()][-1], detector)


def _extremes(like: Array, detector: Detector) -> dict[str, Array]:
    reach, rows = 2 ** (SAMPLE_BITS + 1), LOOP_ROWS * detector.spec.decimation
    loop = np.random.default_rng(0).integers(-reach, reach, (rows, like.shape[1]), np.int32)
    return {"saturating noise": np.resize(loop, like.shape), "flat": np.tile(like[0], (len(like), 1))}
