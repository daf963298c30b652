"""The sentences and table rows that the terminal and the report share."""

from typing import Any

from modelzoo.api import Run
from modelzoo.report.listing import aligned_rows

SIMULATED = "SIMULATED DATA: these scores say nothing about real machines."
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


def threshold_sentence(results: dict[str, Any]) -> str:
    threshold = results["threshold"]
    target = threshold["false_alarm_target"]
    reason = (
        "from the config" if target is None else f"chosen for at most {100 * target:g}% false alarms on validation data"
    )
    return f"Threshold {threshold['value']} (k = {threshold['k']:g}, {reason})."


def metric_rows(results: dict[str, Any]) -> list[list[str]]:
    titles = {"float": "Float model", "deployed": f"Deployed C, {results['model']['precision']}"}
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
    parts.append(verdict(results) + (f"\n{threshold_sentence(results)}" if results["threshold"] else ""))
    if results["metrics"]:
        parts.append(aligned_rows(metric_rows(results)))
    if extra := results.get("extra_sets"):
        parts.append(
            "Flagged outside the split: " + ", ".join(f"{name} {each['flagged']:.1%}" for name, each in extra.items())
        )
    if results["targets"]:
        parts.append(f"{aligned_rows(target_rows(results))}\n{cost_method(results)}")
    return "\n" + "\n\n".join([*parts, f"Report: {run.report}"])
