"""A classifier's test and pictures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_curve

from codegen.ir import Array
from modelzoo.decisions import probabilities
from modelzoo.evaluation.baseline import fit_discriminant
from modelzoo.evaluation.field import alarm_figures, watch_episodes
from modelzoo.evaluation.intervals import class_intervals
from modelzoo.evaluation.metrics import write_table
from modelzoo.evaluation.robustness import robustness_curves
from modelzoo.evaluation.scores import device_results
from modelzoo.golden_signals import class_signals
from modelzoo.hosting import hosted
from modelzoo.tasks.trial import Outcome, Trial
from modelzoo.windows import Windows

UNDERTRAINED_GAP, CHANCE_MARGIN = 0.1, 0.15


def class_metrics(truth: Array, decided: Array, classes: Sequence[str]) -> dict[str, Any]:
    every = np.arange(len(classes))
    precision, recall, f1, count = precision_recall_fscore_support(
        truth, decided, labels=every, average=None, zero_division=0
    )
    return {
        "accuracy": float(np.mean(truth == decided)),
        "balanced_accuracy": float(recall.mean()),
        "macro_f1": float(f1.mean()),
        "classes": {
            name: {"precision": float(precision[at]), "recall": float(recall[at]), "count": int(count[at])}
            for at, name in enumerate(classes)
        },
        "confusion": confusion_matrix(truth, decided, labels=every).tolist(),
    }


def assess_classifier(trial: Trial) -> Outcome:
    detector, windows, classes = trial.detector, trial.subject.windows, trial.detector.classes
    host, train = hosted(detector), windows["train"]
    baseline = fit_discriminant(train.features, train.labels(classes), trial.subject.inputs.scaling, detector.spec)

    def judge(split: Windows, device: Array) -> dict[str, dict[str, Any]]:
        decided = {
            "deployed": device["label"],
            "float": trial.float_scores(split.features).argmax(axis=1),
            "baseline": baseline.scores(split.features).argmax(axis=1),
        }
        return {name: class_metrics(split.labels(classes), each, classes) for name, each in decided.items()}

    validation = judge(windows["val"], device := device_results(host, detector, windows["val"]))
    if validation["float"]["balanced_accuracy"] < validation["baseline"]["balanced_accuracy"] - UNDERTRAINED_GAP:
        trial.reporter.warn(
            "on validation data the network is far behind a linear discriminant. More training_epochs, a higher "
            "learning_rate or optimizer: adam may teach it more."
        )
    if validation["deployed"]["balanced_accuracy"] < (1 + CHANCE_MARGIN) / len(classes):
        trial.reporter.warn(
            "on validation data the model does no better than chance. Check the classes and the features."
        )
    signals = class_signals(detector, windows["val"], probabilities(device, detector))
    figures: dict[str, bytes] = {}
    results: dict[str, Any] = {
        "baseline": {"name": "linear discriminant", "macs": baseline.macs},
        "validation": validation,
    }
    if trial.subject.config.testing.enable:
        episodes = watch_episodes(host, detector, windows["test"])
        metrics = judge(windows["test"], device := np.concatenate([each.reports for each in episodes]))
        if (loss := metrics["float"]["accuracy"] - metrics["deployed"]["accuracy"]) > 0.01:
            trial.reporter.warn(f"the deployed accuracy is {100 * loss:.1f} points below the float model's.")
        tested, figures = _by_recording(trial, device, metrics["deployed"])
        extra = windows["extra"]
        sets = extra.label_names
        decided = device_results(host, detector, extra)["label"]
        extra_sets = {
            str(name): {label: float(np.mean(decided[sets == name] == at)) for at, label in enumerate(classes)}
            for name in np.unique(sets)
        }
        results |= {"metrics": metrics, "extra_sets": extra_sets, **tested}
        truth = windows["test"].labels(classes)
        results["intervals"] = class_intervals(windows["test"], truth, device["label"])
        results["robustness"] = robustness_curves(host, detector, windows["test"], truth, trial.subject.model.macs)
        figures["robustness"] = trial.plot.robustness(results["robustness"])
        if detector.watch.faulty_classes:
            results["alarms"] = alarm_figures(episodes, detector)
        return Outcome(detector, results, signals, figures, device)
    return Outcome(detector, results, signals, figures)


def _by_recording(trial: Trial, device: Array, per_window: dict[str, Any]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """A recording gets the class with the highest mean probability."""
    test, classes, plot = trial.subject.windows["test"], trial.detector.classes, trial.plot
    truth, counts = test.labels(classes), np.bincount(test.owner)
    starts, chances = counts.cumsum() - counts, probabilities(device, trial.detector)
    means = np.add.reduceat(chances, starts) / counts[:, None]
    metrics = class_metrics(truth[starts], means.argmax(axis=1), classes)
    curves = {
        unit: [roc_curve(labels == at, scores[:, at]) for at in range(len(classes))]
        for unit, labels, scores in (("window", truth, chances), ("recording", truth[starts], means))
    }
    rows = [
        {"class": at, "fpr": false_alarms, "tpr": recall, "threshold": threshold}
        for at, curve in enumerate(curves["window"])
        for false_alarms, recall, threshold in zip(*curve, strict=True)
    ]
    write_table(rows, trial.analysis / "fpr_tpr_thresholds.csv")
    figures = {
        "confusion_matrix": plot.confusion(per_window["confusion"], classes, "window"),
        "roc_curve": plot.class_rocs(curves["window"], classes, "window"),
        "confusion_matrix_by_recording": plot.confusion(metrics["confusion"], classes, "recording"),
        "roc_curve_by_recording": plot.class_rocs(curves["recording"], classes, "recording"),
    }
    right = np.add.reduceat((device["label"] == truth).astype(int), starts)
    recordings = [
        {
            "name": each.recording.name,
            "label": each.recording.label,
            "decided": classes[at],
            "windows": int(count),
            "right": int(hits),
        }
        for each, at, count, hits in zip(test.segments, means.argmax(axis=1), counts, right, strict=True)
    ]
    return {"recording_metrics": metrics, "recordings": recordings}, figures
