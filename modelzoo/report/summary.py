"""The sentences and table rows that the terminal and the report share."""

from pathlib import Path
from typing import Any

from modelzoo.api import Prediction, Run
from modelzoo.report.listing import aligned_rows

SIMULATED = "SIMULATED DATA: these scores say nothing about real machines."
SAME_AUC = 0.005
METRICS = {
    "roc_auc": "ROC-AUC",
    "recall": "Recall",
    "false_positive_rate": "False alarms",
    "balanced_accuracy": "Balanced accuracy",
}


def verdict(results: dict[str, Any]) -> str:
    if not results["threshold"]:
        return "Only the data was prepared: training, testing and compilation are switched off."
    if not results["metrics"]:
        return "The detector was not tested, because testing.enable is false."
    deployed = results["metrics"]["deployed"]
    return (
        f"The generated C flags {deployed['recall']:.1%} of faulty windows and {deployed['false_positive_rate']:.1%} "
        f"of healthy ones in the test split (ROC-AUC {deployed['roc_auc']:.3f})."
    )


def baseline_sentence(results: dict[str, Any]) -> str:
    ours, theirs = (results["metrics"][name]["roc_auc"] for name in ("deployed", "baseline"))
    comparison = (
        "does worse" if theirs < ours - SAME_AUC else "does better" if theirs > ours + SAME_AUC else "does as well"
    )
    return (
        f"A plain {results['baseline']['name']} distance {comparison} (ROC-AUC {theirs:.3f}), with "
        f"{results['baseline']['macs']:,} MACs to this model's {results['model']['macs']:,}."
    )


def validation_sentence(results: dict[str, Any]) -> str:
    aucs = results["validation_roc_auc"]
    return (
        f"Validation ROC-AUC {aucs['deployed']:.4f} (baseline {aucs['baseline']:.4f}): compare configs by this figure, "
        "not by the test split."
    )


def verdict_notes(results: dict[str, Any]) -> list[str]:
    notes = {"metrics": baseline_sentence, "validation_roc_auc": validation_sentence, "threshold": threshold_sentence}
    return [sentence(results) for key, sentence in notes.items() if results[key]]


def threshold_sentence(results: dict[str, Any]) -> str:
    threshold = results["threshold"]
    target = threshold["false_alarm_target"]
    reason = (
        "from the config" if target is None else f"chosen for at most {100 * target:g}% false alarms on validation data"
    )
    return f"Threshold {threshold['value']} (k = {threshold['k']:g}, {reason})."


def metric_rows(results: dict[str, Any]) -> list[list[str]]:
    titles = {
        "deployed": f"Deployed C, {results['model']['precision']}",
        "float": "Float model",
        "baseline": f"Baseline: {results['baseline']['name']}",
    }
    rows = [
        [titles[name], *(f"{values[key]:.4f}" if key == "roc_auc" else f"{values[key]:.2%}" for key in METRICS)]
        for name, values in results["metrics"].items()
    ]
    return [["Per test window", *METRICS.values()], *rows]


def target_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["Target", "Golden vectors", "Flash B", "RAM B", "Cycles/frame", "Cycles/inference", "CPU load"]]
    for name, target in results["targets"].items():
        cycles = target["cycles"]
        counts = (target["flash_bytes"], target["ram_bytes"], cycles["features"], cycles["network"])
        load = (
            f"{cycles['per_second'] / target['clock_hz']:.1%}" if cycles["per_second"] and target["clock_hz"] else "-"
        )
        match = f"{'match' if target['golden_match'] else 'FAIL'} ({target['verified_on']})"
        rows.append([name, match, *("-" if count is None else f"{count:,}" for count in counts), load])
    return rows


def cost_method(results: dict[str, Any]) -> str:
    compilers = {target["compiler"] for target in results["targets"].values()} - {None}
    counted = (
        f"Built with {', '.join(sorted(compilers))}. Cycles are modelled from emulated instructions. "
        if compilers
        else ""
    )
    return f"{counted}Nothing ran on a board."


def summary(run: Run) -> str:
    results = run.results
    parts = [SIMULATED] if results["data"]["simulated"] else []
    parts.append("\n".join([verdict(results), *verdict_notes(results)]))
    if results["metrics"]:
        parts.append(aligned_rows(metric_rows(results)))
    if extra := results.get("extra_sets"):
        parts.append(
            "Flagged outside the split: " + ", ".join(f"{name} {each['flagged']:.1%}" for name, each in extra.items())
        )
    if results["targets"]:
        parts.append(f"{aligned_rows(target_rows(results))}\n{cost_method(results)}")
    return "\n" + "\n\n".join([*parts, f"Report: {run.report}"])


def prediction_summary(run: Run, predictions: list[Prediction], output: Path) -> str:
    rows = [[each.file, each.label, f"{each.score:.4g}", f"{each.flagged} of {each.windows}"] for each in predictions]
    anomalies = sum(each.label == "Anomaly" for each in predictions)
    return "\n".join(
        [
            *["This detector was trained on SIMULATED data."] * run.results["data"]["simulated"],
            aligned_rows([["File", "Decision", "Median score", "Windows flagged"], *rows]),
            f"{anomalies:,} of {len(rows):,} recordings are anomalous, at the threshold "
            f"{run.results['threshold']['value']}. Saved in {output}",
        ]
    )
