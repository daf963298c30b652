"""The sentences and rows of the audit, the intervals, cross-validation and field tests."""

from itertools import starmap
from typing import Any

from modelzoo.report.listing import aligned_rows

TITLES = {
    "roc_auc": "ROC-AUC",
    "recall": "Recall",
    "false_positive_rate": "False alarms",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
}
SPLIT_SCORES = {
    "split": "on this split",
    "shuffled_windows": "on shuffled windows, which leak",
    "sections": "with sections held out",
}
FIELD_COLUMNS = {
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "f1": "F1, as deployed",
    "optimistic_f1": "Best F1 (optimistic)",
}


def figure(key: str, value: float) -> str:
    return f"{value:.4f}" if key == "roc_auc" else f"{value:.2%}"


def _in_a_sentence(key: str) -> str:
    return TITLES[key] if key == "roc_auc" else TITLES[key].lower()


def interval_sentence(results: dict[str, Any]) -> str:
    if not results["intervals"]:
        return "A class has only one test recording, so there are no confidence intervals."
    ranges = (
        f"{_in_a_sentence(key)} {figure(key, low)} to {figure(key, high)}"
        for key, (low, high) in results["intervals"].items()
    )
    return f"95% intervals, by resampling whole recordings: {', '.join(ranges)}."


def audit_sentences(audit: dict[str, Any]) -> list[str]:
    sentences = [f"{each['check'].capitalize()}: {each['text']}" for each in audit["findings"]]
    scores = [
        f"{figure(audit['metric'], value)} {SPLIT_SCORES[name]}"
        for name, value in audit["scores"].items()
        if value is not None
    ]
    leak = [f"The baseline's {_in_a_sentence(audit['metric'])} is {'; '.join(scores)}."] * bool(scores)
    return [*(sentences or ["The audit found nothing."]), *leak]


def balance_rows(audit: dict[str, Any]) -> list[list[str]]:
    labels = sorted({label for counts in audit["windows"].values() for label in counts})
    rows = [[label, *(f"{counts.get(label, 0):,}" for counts in audit["windows"].values())] for label in labels]
    return [["Windows", "Training", "Validation", "Test"], *rows]


def audit_summary(audit: dict[str, Any]) -> str:
    return "\n".join(["", aligned_rows(balance_rows(audit)), "", *audit_sentences(audit)])


def crossval_summary(results: dict[str, Any]) -> str:
    rows = [
        [str(number), *starmap(figure, fold["metrics"].items()), ", ".join(fold["test_groups"])[:60]]
        for number, fold in enumerate(results["folds"], 1)
    ]
    totals = [[name.title(), *starmap(figure, results[name].items()), ""] for name in ("mean", "deviation")]
    header = ["Fold", *(TITLES[key] for key in results["mean"]), "Test groups"]
    return (
        f"\n{aligned_rows([header, *rows, *totals])}\nPer test window, from the generated C. Runs: {results['folder']}"
    )


def field_summary(results: dict[str, Any]) -> str:
    rows = [[each["run"], each["model"], *(f"{each[key]:.4f}" for key in FIELD_COLUMNS)] for each in results["runs"]]
    notes = dict.fromkeys(f"Note: {note}" for each in results["runs"] for note in each["notes"])
    method = "Per clip, from the generated C. The best F1 picks its threshold on these very clips."
    return "\n".join([aligned_rows([["Run", "Model", *FIELD_COLUMNS.values()], *rows]), method, *notes])
