"""An anomaly detector's threshold, test and pictures."""

from typing import Any

from modelzoo.evaluation.baseline import fit_mahalanobis
from modelzoo.evaluation.deployed import Calibration, References, calibrate, evaluate, validation_aucs
from modelzoo.evaluation.field import commissioning_figures
from modelzoo.evaluation.intervals import detector_intervals
from modelzoo.evaluation.metrics import TABLE_KS, threshold_table, write_table
from modelzoo.evaluation.robustness import robustness_curves
from modelzoo.golden_signals import anomaly_signals
from modelzoo.tasks.trial import Outcome, Trial


def assess_detector(trial: Trial) -> Outcome:
    windows, live, settings = trial.subject.windows, trial.subject.inputs.live, trial.subject.config.testing
    calibration = calibrate(trial.detector, windows, live, settings, trial.reporter)
    outcome = judge_detector(trial, calibration)
    if settings.enable:
        test, detector = windows["test"], calibration.detector
        curves = robustness_curves(
            calibration.host, detector, test, test.anomalous.astype(int), trial.subject.model.macs
        )
        outcome.results["robustness"], outcome.figures["robustness"] = curves, trial.plot.robustness(curves)
    return outcome


def judge_detector(trial: Trial, calibration: Calibration) -> Outcome:
    windows, inputs, settings, plot = (
        trial.subject.windows,
        trial.subject.inputs,
        trial.subject.config.testing,
        trial.plot,
    )
    live = inputs.live
    baseline = fit_mahalanobis(windows["train"].features[live["train"]], inputs.scaling, trial.detector.spec)
    references: References = {"float": trial.float_scores, "baseline": baseline.scores}
    threshold = calibration.threshold
    results: dict[str, Any] = {
        "baseline": {"name": "Mahalanobis distance", "macs": baseline.macs},
        "validation": validation_aucs(calibration, references, windows["val"]),
        "threshold": {
            "k": threshold.k,
            "value": threshold.value,
            "train_mean": threshold.mean,
            "train_deviation": threshold.deviation,
            "false_alarm_target": settings.false_alarm_rate if settings.threshold_k is None else None,
            "validation_false_alarms": calibration.validation_false_alarms,
        },
    }
    evaluation, figures = None, {}
    if settings.enable:
        evaluation = evaluate(calibration, references, windows, live, settings, trial.reporter)
        scores, anomalous = evaluation.scores["deployed"], evaluation.anomalous
        results |= {
            "metrics": evaluation.metrics,
            "intervals": detector_intervals(windows["test"], scores, scores > threshold.value),
            "extra_sets": evaluation.extra_sets,
            "recordings": evaluation.recordings,
            "alarms": evaluation.alarms,
            "commissioning": commissioning_figures(calibration.host, calibration.detector, windows),
            "threshold_table": threshold_table(scores, anomalous, threshold),
        }
        write_table(
            [row for row in results["threshold_table"] if row["k_value"] in TABLE_KS],
            trial.analysis / "threshold_performance.csv",
        )
        counts = evaluation.metrics["deployed"]
        confusion = [
            [counts["true_negatives"], counts["false_positives"]],
            [counts["false_negatives"], counts["true_positives"]],
        ]
        figures = {
            "reconstruction_error_log_scale": plot.histogram(scores, anomalous, threshold.value, logarithmic=True),
            "reconstruction_error": plot.histogram(scores, anomalous, threshold.value, logarithmic=False),
            "confusion_matrix": plot.confusion(confusion, ["Normal", "Anomaly"], "window"),
            "roc_curve": plot.roc(evaluation.scores, anomalous, evaluation.metrics),
        }
    return Outcome(calibration.detector, results, anomaly_signals(calibration, evaluation, windows), figures)
