"""Chooses the signals of the golden vectors: real windows across the range of scores, and made ones at the edges."""

import numpy as np

from codegen.execution import stream
from codegen.fixed_point import SAMPLE_BITS
from codegen.front_end import to_samples
from codegen.golden import LOOP_ROWS
from codegen.ir import Array
from modelzoo.evaluation.deployed import Calibration, Evaluation
from modelzoo.windows import Windows

BISECTIONS = 40


def golden_signals(
    calibration: Calibration, evaluation: Evaluation | None, windows: dict[str, Windows]
) -> dict[str, Array]:
    """By description. Each has the rows of exactly one result."""
    detector = calibration.detector
    spec = detector.spec

    def ranked(split: Windows, scores: Array, among: Array, quantile: float) -> Array:
        candidates = np.flatnonzero(among)
        index = candidates[np.argsort(scores[among], kind="stable")[round(quantile * (len(candidates) - 1))]]
        start = (index - np.searchsorted(split.owner, split.owner[index])) * spec.rows_per_step
        return to_samples(split.samples[split.owner[index]][start : start + spec.rows_for(1)], detector.sample_scale)

    val, val_scores = windows["val"], calibration.scores["val"]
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
    loudest = np.resize(noisy(high)[: LOOP_ROWS * spec.decimation], quiet.shape)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if stream(calibration.host, detector, noisy(middle))["anomaly"][0] else (middle, high)
    return signals | {
        "noise added, just below the threshold": noisy(low),
        "noise added, just above the threshold": noisy(high),
        "saturating noise": loudest,
        "flat": np.tile(quiet[0], (len(quiet), 1)),
    }
