"""An anomaly detector's threshold, test and pictures."""

from typing import Any

from modelzoo.evaluation.baseline import fit_mahalanobis
from modelzoo.evaluation.deployed import References, calibrate, evaluate, validation_aucs
from modelzoo.evaluation.field import commissioning_figures
from modelzoo.evaluation.intervals import detector_intervals
from modelzoo.evaluation.metrics import threshold_table, write_table
from modelzoo.evaluation.robustness import robustness_curves
from modelzoo.golden_signals import anomaly_signals
from modelzoo.tasks.trial import Outcome, Trial


def assess_detector(trial: Trial) -> Outcome:
    windows, live, settings, plot = trial.windows, trial.live, trial.settings, trial.plot
    calibration = calibrate(trial.detector, windows, live, settings, trial.scratch, trial.reporter)
    baseline = fit_mahalanobis(windows["train"].features[live["train"]], trial.scaling, trial.detector.spec)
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
            "robustness": robustness_curves(
                calibration.host, calibration.detector, windows["test"], anomalous.astype(int), trial.macs
            ),
            "extra_sets": evaluation.extra_sets,
            "recordings": evaluation.recordings,
            "alarms": evaluation.alarms,
            "commissioning": commissioning_figures(calibration.host, calibration.detector, windows),
            "threshold_table": threshold_table(scores, anomalous, threshold),
        }
        write_table(results["threshold_table"], trial.analysis / "threshold_performance.csv")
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
            "robustness": plot.robustness(results["robustness"]),
        }
    return Outcome(calibration.detector, results, anomaly_signals(calibration, evaluation, windows), figures)
