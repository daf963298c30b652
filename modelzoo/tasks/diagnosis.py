"""A diagnosis: each network's own test, the verdicts of both together, and those on faults that neither has met."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from codegen.detector import Detector
from codegen.diagnosis import CERTAIN, Severity, Verdict
from codegen.ir import Array
from modelzoo.config.schema import Config
from modelzoo.decisions import probabilities
from modelzoo.errors import UserError
from modelzoo.evaluation.confidence import calibration_error, fit_rules
from modelzoo.evaluation.deployed import Calibration, calibrate
from modelzoo.evaluation.scores import device_results
from modelzoo.fitting import fit_models
from modelzoo.golden_signals import verdict_signals
from modelzoo.hosting import hosted
from modelzoo.inputs import fit_inputs
from modelzoo.models.families import sized_models
from modelzoo.preparation import Prepared
from modelzoo.reporter import Reporter
from modelzoo.tasks.anomaly import judge_detector
from modelzoo.tasks.classification import assess_classifier
from modelzoo.tasks.trial import Outcome, Trial
from modelzoo.trained import Subject
from modelzoo.windows import Windows

SHARED_KEYS = ("threshold", "threshold_table", "commissioning")
DETECTOR_KEYS = ("baseline", "validation", "metrics", "intervals")


def assess_diagnosis(classifying: Trial, detecting: Trial, config: Config) -> Outcome:
    calibration = _calibrate(classifying.detector, detecting.subject, config, classifying.reporter)
    detector, windows = calibration.detector, classifying.subject.windows
    if (
        recall := np.mean(
            calibration.validation_scores[detecting.subject.windows["val"].anomalous] > detector.threshold
        )
    ) < 0.5:
        classifying.reporter.warn(
            f"the detector flags only {recall:.0%} of faulty validation windows, so it will miss unknown faults too. "
            "Try another diagnosis.detector, or a higher testing.false_alarm_rate."
        )
    named, detected = assess_classifier(replace(classifying, detector=detector)), judge_detector(detecting, calibration)
    figures: dict[str, Any] = {"rules": asdict(detector.rules), "verdicts": None, "calibration": None}
    figures["detector"] = {key: detected.results.get(key) for key in DETECTOR_KEYS}
    if named.reports is not None:
        reports, truth = named.reports, windows["test"].labels(detector.classes)
        right, plain = reports["label"] == truth, replace(detector, rules=replace(detector.rules, temperature=1))
        figures["verdicts"] = {
            name: _shares(reports[truth == at], at) | {"severity": _severities(reports[truth == at])}
            for at, name in enumerate(detector.classes)
        }
        figures["calibration"] = {
            "error": calibration_error(reports["confidence"] / CERTAIN, right),
            "error_before": calibration_error(probabilities(reports, plain).max(axis=1), right),
        }
    results = named.results | {key: detected.results[key] for key in SHARED_KEYS if key in detected.results}
    pictures = named.figures | {name: each for name, each in detected.figures.items() if name not in named.figures}
    signals = verdict_signals(detector, windows["val"], calibration.results["val"])
    return Outcome(detector, results | {"diagnosis": figures}, signals, pictures)


def _calibrate(detector: Detector, healthy: Subject, config: Config, reporter: Reporter) -> Calibration:
    calibration = calibrate(detector, healthy.windows, healthy.inputs.live, config.testing, reporter)
    logits, truth = detector.logits(calibration.results["val"]), healthy.windows["val"].labels(detector.classes)
    rules = fit_rules(logits, truth, detector.watch.faulty_classes, config.diagnosis)
    return replace(calibration, detector=replace(calibration.detector, rules=rules))


def _shares(reports: Array, own_class: int | None) -> dict[str, Any]:
    named = reports["verdict"] == Verdict.ANOMALY
    rightly = named & (reports["label"] == own_class)
    return {
        "windows": len(reports),
        "normal": float(np.mean(reports["verdict"] == Verdict.NORMAL)),
        "own_fault": float(rightly.mean()),
        "other_fault": float(np.mean(named & ~rightly)),
        "unknown": float(np.mean(reports["verdict"] == Verdict.UNKNOWN_ANOMALY)),
    }


def _severities(reports: Array) -> dict[str, float]:
    return {each.name: float(np.mean(reports["severity"] == each)) for each in Severity}


def leave_faults_out(detector: Detector, config: Config, data: Prepared, reporter: Reporter) -> dict[str, Any] | None:
    """Without its only fault, a classifier would have nothing to tell apart."""
    if not (config.diagnosis.leave_out and config.testing.enable and len(detector.watch.faulty_classes) > 1):
        return None
    figures = {}
    for name in (detector.classes[at] for at in detector.watch.faulty_classes):
        with reporter.progress(f"Without {name}", 1) as advance:
            try:
                figures[name] = _without(name, config, data)
            except UserError as error:
                reporter.warn(f"{name} could not be left out of training: {error}")
            advance(advance=1)
    return figures


def _without(name: str, config: Config, data: Prepared) -> dict[str, Any]:
    """The class shapes nothing: no scale, network, threshold or calibration."""
    quiet, classes = Reporter(quiet=True), tuple(each for each in data.classes if each != name)
    known: dict[str, Windows] = {split: data.windows[split].of_labels(classes) for split in ("train", "val")}
    inputs = fit_inputs(config, replace(data, classes=classes, windows=known), quiet)
    fitted = fit_models(config, sized_models(config, len(classes)), known, inputs, quiet)
    detector = _calibrate(fitted.detector, fitted.subjects[-1], config, quiet).detector
    reports = device_results(hosted(detector), detector, data.windows["test"].of_labels((name,)))
    labels = reports["label"][reports["verdict"] == Verdict.ANOMALY]
    return _shares(reports, None) | {"taken_for": classes[np.bincount(labels).argmax()] if labels.size else None}
