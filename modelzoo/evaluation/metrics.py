"""How well decisions and scores match the labels. An anomaly is the positive class, and counts are windows."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from codegen.ir import Array
from modelzoo.evaluation.threshold import Threshold

TABLE_KS = tuple(step / 2 for step in range(10))
TABLE_RATES = ("accuracy", "precision", "recall", "f1_score", "false_positive_rate")
TABLE_COUNTS = ("true_positives", "true_negatives", "false_positives", "false_negatives")


def decision_metrics(flagged: Array, anomalous: Array) -> dict[str, float]:
    tn, fp, fn, tp = np.bincount(2 * anomalous + flagged.astype(bool), minlength=4).tolist()
    recall, false_positive_rate = tp / (tp + fn), fp / (fp + tn)
    return {
        "accuracy": (tp + tn) / len(anomalous),
        "balanced_accuracy": (recall + 1 - false_positive_rate) / 2,
        "precision": tp / max(tp + fp, 1),
        "recall": recall,
        "f1_score": 2 * tp / (2 * tp + fp + fn),
        "false_positive_rate": false_positive_rate,
    } | dict(zip(TABLE_COUNTS, (tp, tn, fp, fn), strict=True))


def detector_metrics(scores: Array, flagged: Array, anomalous: Array) -> dict[str, float]:
    return {"roc_auc": float(roc_auc_score(anomalous, scores))} | decision_metrics(flagged, anomalous)


def threshold_table(scores: Array, anomalous: Array, threshold: Threshold) -> list[dict[str, float]]:
    """TI's rows and columns, with rates as percentages, and rows around the k that was chosen."""
    rows = []
    for k in sorted({*TABLE_KS, threshold.k, *(round(threshold.k * each, 2) for each in (0.5, 0.75, 1.5, 2))}):
        value = replace(threshold, k=k).value
        metrics = decision_metrics(scores > value, anomalous)
        rates = {name: round(100 * metrics[name], 2) for name in TABLE_RATES}
        rows.append({"k_value": k, "threshold": value} | rates | {name: metrics[name] for name in TABLE_COUNTS})
    return rows


def write_table(rows: list[dict[str, float]], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
