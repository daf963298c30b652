"""Sets the threshold of the generated C, and tests that C beside its float references."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from codegen.detector import Detector
from codegen.ir import Array
from modelzoo.config.schema import Testing
from modelzoo.evaluation.field import alarm_figures, watch_episodes
from modelzoo.evaluation.metrics import detector_metrics
from modelzoo.evaluation.scores import device_results
from modelzoo.evaluation.threshold import Threshold, choose_threshold
from modelzoo.hosting import hosted
from modelzoo.reporter import Reporter
from modelzoo.windows import Windows
from targets.machine import Machine

UNUSUAL_K = 10
References = dict[str, Callable[[Array], Array]]  # "float" and "baseline": features to scores


@dataclass(frozen=True, eq=False)
class Calibration:
    detector: Detector  # with its threshold
    threshold: Threshold
    results: dict[str, Array]  # of every training and validation window, before the threshold was set
    validation_false_alarms: float

    @cached_property
    def host(self) -> Machine:
        return hosted(self.detector)

    @property
    def validation_scores(self) -> Array:
        return self.detector.errors(self.results["val"])


@dataclass(frozen=True, eq=False)
class Evaluation:
    anomalous: Array
    scores: dict[str, Array]  # of the test windows, for "deployed" and each reference
    metrics: dict[str, dict[str, float]]
    extra_sets: dict[str, dict[str, Any]]
    recordings: list[dict[str, Any]]
    alarms: dict[str, Any]


def calibrate(
    detector: Detector,
    windows: dict[str, Windows],
    live: dict[str, Array],
    settings: Testing,
    reporter: Reporter,
) -> Calibration:
    """Sees no test data."""
    host = hosted(detector)
    results = {name: device_results(host, detector, windows[name]) for name in live}
    train, val = (detector.errors(results[name][live[name]]) for name in ("train", "val"))
    threshold = choose_threshold(train, val, settings)
    if settings.threshold_k is None and 0 < settings.false_alarm_rate * len(val) < 1:
        reporter.warn(
            f"{len(val)} validation windows are too few to measure a false-alarm rate of "
            f"{settings.false_alarm_rate:.2%}. The threshold lies just above the highest of them."
        )
    if settings.threshold_k is None and threshold.k > UNUSUAL_K:
        worst = np.flatnonzero(live["val"])[np.argsort(-val)[: 1 + int(settings.false_alarm_rate * len(val))]]
        reporter.warn(
            f"k is {threshold.k:g}, because these validation recordings are unlike the training ones: "
            f"{windows['val'].names(worst)}. That misses faint faults: check them, or set testing.threshold_k."
        )
    detector = replace(detector, threshold=threshold.value)
    return Calibration(detector, threshold, results, float((val > threshold.value).mean()))


def validation_aucs(
    calibration: Calibration, references: References, val: Windows
) -> dict[str, dict[str, float]] | None:
    """What to compare configs by, so that test data chooses nothing."""
    if not val.anomalous.any():
        return None
    scores = {"deployed": calibration.validation_scores} | {
        name: each(val.features) for name, each in references.items()
    }
    return {name: {"roc_auc": float(roc_auc_score(val.anomalous, values))} for name, values in scores.items()}


def evaluate(
    calibration: Calibration,
    references: References,
    windows: dict[str, Windows],
    live: dict[str, Array],
    settings: Testing,
    reporter: Reporter,
) -> Evaluation:
    test, extra, detector = windows["test"], windows["extra"], calibration.detector
    episodes = watch_episodes(calibration.host, detector, test)
    results = np.concatenate([each.reports for each in episodes])
    scores, flagged = {"deployed": detector.errors(results)}, {"deployed": results["anomaly"]}
    for name, reference in references.items():
        train, val = (reference(windows[split].features)[live[split]] for split in ("train", "val"))
        scores[name] = reference(test.features)
        flagged[name] = scores[name] > choose_threshold(train, val, settings).value
    metrics = {name: detector_metrics(scores[name], flagged[name], test.anomalous) for name in scores}
    for key, title, margin in (("roc_auc", "ROC-AUC", 0.01), ("recall", "recall", 0.1)):
        if metrics["deployed"][key] < metrics["float"][key] - margin:
            reporter.warn(
                f"the deployed {title} is {metrics['deployed'][key]:.3f}, but the float model's is "
                f"{metrics['float'][key]:.3f}."
            )

    labels = extra.label_names
    alarms = device_results(calibration.host, detector, extra)["anomaly"]
    extra_sets = {
        str(name): {"windows": int((labels == name).sum()), "flagged": float(alarms[labels == name].mean())}
        for name in np.unique(labels)
    }
    counts, hits = np.bincount(test.owner), np.bincount(test.owner, results["anomaly"])
    recordings = [
        {"name": segment.recording.name, "label": segment.recording.label, "windows": int(count), "flagged": int(hit)}
        for segment, count, hit in zip(test.segments, counts, hits, strict=True)
    ]
    return Evaluation(test.anomalous, scores, metrics, extra_sets, recordings, alarm_figures(episodes, detector))
