"""The sentences and table rows that the terminal and the report share."""

from collections import Counter
from typing import Any

from modelzoo.records import Run, Sweep
from modelzoo.report.diagnosis import diagnosis_sentences, diagnosis_verdict, left_out_rows, verdict_rows
from modelzoo.report.evidence import TITLES, audit_sentences, figure, interval_sentence
from modelzoo.report.listing import aligned_rows

SIMULATED = "SIMULATED DATA: these scores say nothing about real machines."
SAME_SCORE, FLATTERING_GAP = 0.005, 0.02
METRICS = ("roc_auc", "recall", "false_positive_rate", "balanced_accuracy")
CLASS_METRICS = ("accuracy", "balanced_accuracy", "macro_f1")


def verdict(results: dict[str, Any]) -> str:
    if "training" not in results:
        return "Only the data was prepared: training, testing and compilation are switched off."
    if not results["metrics"]:
        return "The model was not tested, because testing.enable is false."
    if "diagnosis" in results:
        return diagnosis_verdict(results)
    deployed = results["metrics"]["deployed"]
    if results["data"]["classes"]:
        flattering = deployed["accuracy"] > deployed["balanced_accuracy"] + FLATTERING_GAP
        balanced = f", but only {deployed['balanced_accuracy']:.1%} of windows with classes weighted alike" * flattering
        return (
            f"The generated C names the right class for {deployed['accuracy']:.1%} of windows and "
            f"{results['recording_metrics']['accuracy']:.1%} of recordings in the test split{balanced}."
        )
    return (
        f"The generated C flags {deployed['recall']:.1%} of faulty windows and {deployed['false_positive_rate']:.1%} "
        f"of healthy ones in the test split (ROC-AUC {deployed['roc_auc']:.3f})."
    )


def _ranking_metric(results: dict[str, Any]) -> tuple[str, str]:
    return ("balanced_accuracy", "balanced accuracy") if results["data"]["classes"] else ("roc_auc", "ROC-AUC")


def baseline_sentence(results: dict[str, Any]) -> str:
    key, title = _ranking_metric(results)
    ours, theirs = (results["metrics"][name][key] for name in ("deployed", "baseline"))
    comparison = "worse" if theirs < ours - SAME_SCORE else "better" if theirs > ours + SAME_SCORE else "as well"
    return (
        f"A plain {results['baseline']['name']} does {comparison} there ({title} {theirs:.3f}), with "
        f"{results['baseline']['macs']:,} MACs to this model's {results['model']['macs']:,}."
    )


def validation_sentence(results: dict[str, Any]) -> str:
    key, title = _ranking_metric(results)
    ours, theirs = (results["validation"][name][key] for name in ("deployed", "baseline"))
    return f"Validation {title} {ours:.4f} (baseline {theirs:.4f}): compare configs by this, not by the test split."


def verdict_notes(results: dict[str, Any]) -> list[str]:
    notes = {"metrics": baseline_sentence, "validation": validation_sentence, "threshold": threshold_sentence}
    return [sentence(results) for key, sentence in notes.items() if results[key]]


def threshold_sentence(results: dict[str, Any]) -> str:
    threshold = results["threshold"]
    target = threshold["false_alarm_target"]
    reason = (
        "from the config" if target is None else f"chosen for at most {100 * target:g}% false alarms on validation data"
    )
    return f"Threshold {threshold['value']} (k = {threshold['k']:g}, {reason})."


def duration(seconds: float) -> str:
    size, unit = next((each for each in ((3600, "h"), (60, "min")) if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds / size:.3g} {unit}"


def alarm_sentences(results: dict[str, Any]) -> list[str]:
    watch, alarms = results["watch"], results["alarms"]
    rule = f"An alarm starts at {watch['votes']} faulty windows of {watch['windows']}, and ends at {watch['release']}."
    false_alarms = f"False alarms: {alarms['false_alarms']:,} in {alarms['healthy_windows']:,} healthy test windows"
    if alarms["healthy_seconds"]:
        false_alarms += (
            f" ({duration(alarms['healthy_seconds'])}), or {alarms['false_alarms_per_day']:,.0f} a day; so much signal "
            f"shows only that they are under {alarms['at_most_per_day']:,.0f} a day, with 95% confidence"
        )
    if alarms["false_alarms"]:
        false_alarms += f". They last for {alarms['healthy_share_in_alarm']:.1%} of the time"
    if not alarms["healthy_windows"]:
        false_alarms = "The healthy test recordings are too short for a false alarm to start in"
    sentences = [rule, f"{false_alarms}."]
    if not alarms["faults"]:
        sentences.append("The faulty test recordings are too short to time an alarm in.")
    else:
        delay = ""
        if alarms["median_delay_seconds"]:
            delay = f", with a median delay of {duration(alarms['median_delay_seconds'])}"
        elif alarms["median_delay_windows"]:
            delay = f", with a median delay of {alarms['median_delay_windows']:g} windows"
        sentences.append(
            f"It catches {alarms['faults_alarmed']:,} of {alarms['faults']:,} faulty stretches{delay}. A stretch joins "
            f"recordings of one fault until it has {2 * watch['windows']} windows."
        )
    if alarms["sensor_fault_share"]:
        sentences.append(f"{alarms['sensor_fault_share']:.2%} of test windows are reported as sensor faults.")
    return sentences


def commissioning_rows(results: dict[str, Any]) -> list[list[str]]:
    title = f"Commissioned on the first {results['watch']['commissioning_windows']:,} windows of"
    rows = [[title, "Healthy windows", "False alarms", "Recall"]]
    for name, each in results["commissioning"].items():
        recall = "-" if each["recall"] is None else f"{each['recall']:.1%}"
        rows.append([name, f"{each['healthy_windows']:,}", f"{each['false_positive_rate']:.1%}", recall])
    return rows


def metric_rows(results: dict[str, Any]) -> list[list[str]]:
    shown = CLASS_METRICS if results["data"]["classes"] else METRICS
    titles = {
        "deployed": f"Deployed C, {results['model']['precision']}",
        "float": "Float model",
        "baseline": f"Baseline: {results['baseline']['name']}",
    }
    rows = [[titles[name], *(figure(key, values[key]) for key in shown)] for name, values in results["metrics"].items()]
    return [["Per test window", *(TITLES[key] for key in shown)], *rows]


def class_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["Class", "Windows", "Precision", "Recall", "Recordings", "Precision", "Recall"]]
    for name in results["data"]["classes"]:
        rows.append([name])
        for metrics in (results["metrics"]["deployed"], results["recording_metrics"]):
            each = metrics["classes"][name]
            rows[-1] += [f"{each['count']:,}", f"{each['precision']:.1%}", f"{each['recall']:.1%}"]
    return rows


def threshold_rows(results: dict[str, Any]) -> list[list[str]]:
    keys = ("recall", "false_positive_rate", "precision", "f1_score", "accuracy")
    rows = [
        [
            f"{row['k_value']:g}" + " (chosen)" * (row["k_value"] == results["threshold"]["k"]),
            str(row["threshold"]),
            *(f"{row[key]:.2f}%" for key in keys),
        ]
        for row in results["threshold_table"]
    ]
    return [["k", "Threshold", "Recall", "False alarms", "Precision", "F1", "Accuracy"], *rows]


def task_title(results: dict[str, Any]) -> str:
    return (
        "Diagnosis"
        if "detector_model" in results
        else "Classifier"
        if results["data"]["classes"]
        else "Anomaly detector"
    )


def model_title(results: dict[str, Any]) -> str:
    return " and ".join(results[key]["name"] for key in ("model", "detector_model") if key in results)


def extra_sentence(results: dict[str, Any]) -> str:
    if not results["data"]["classes"]:
        shares = (f"{name} {each['flagged']:.1%}" for name, each in results["extra_sets"].items())
        return f"Flagged outside the split: {', '.join(shares)}"
    likeliest = {name: max(each, key=each.get) for name, each in results["extra_sets"].items()}
    shares = (f"{name} {results['extra_sets'][name][label]:.1%} {label}" for name, label in likeliest.items())
    return f"Decided outside the split: {', '.join(shares)}"


def target_rows(results: dict[str, Any]) -> list[list[str]]:
    rows = [["Target", "Golden vectors", "Flash B", "RAM B", "Cycles/frame", "Cycles/inference", "CPU load"]]
    for name, target in results["targets"].items():
        cycles = target["cycles"]
        counts = (target["flash_bytes"], target["ram_bytes"], cycles["features"], cycles["network"])
        load = f"{target['real_time_share']:.1%}" if target["real_time_share"] else "-"
        match = f"{'match' if target['golden_match'] else 'FAIL'} ({target['verified_on']})"
        rows.append(
            [
                name if target["fits"] else f"{name} (TOO SMALL)",
                match,
                *("-" if count is None else f"{count:,}" for count in counts),
                load,
            ]
        )
    return rows


def cost_method(results: dict[str, Any]) -> str:
    compilers = {target["compiler"] for target in results["targets"].values()} - {None}
    counted = (
        f"Built with {', '.join(sorted(compilers))}. Cycles are modelled from emulated instructions. "
        if compilers
        else ""
    )
    if timed := [name for name, target in results["targets"].items() if target["timing_model"] == "board"]:
        return f"{counted}Those of {', '.join(timed)} were measured on the board instead."
    return counted + "Nothing ran on a board." * all("board" not in target for target in results["targets"].values())


def summary(run: Run) -> str:
    results = run.results
    parts = [SIMULATED] if results["data"]["simulated"] else []
    parts.append("\n".join([verdict(results), *verdict_notes(results)]))
    if results["metrics"]:
        parts.append(f"{aligned_rows(metric_rows(results))}\n{interval_sentence(results)}")
    if figures := results.get("diagnosis"):
        tables = [
            rows(results) for key, rows in (("verdicts", verdict_rows), ("left_out", left_out_rows)) if figures[key]
        ]
        parts += ["\n".join(diagnosis_sentences(results)), *map(aligned_rows, tables)]
    parts.append("\n".join(audit_sentences(results["audit"])))
    if results["alarms"]:
        parts.append("\n".join(alarm_sentences(results)))
    if results.get("extra_sets"):
        parts.append(extra_sentence(results))
    if results.get("commissioning"):
        parts.append(aligned_rows(commissioning_rows(results)))
    if results["targets"]:
        parts.append(f"{aligned_rows(target_rows(results))}\n{cost_method(results)}")
    return "\n" + "\n\n".join([*parts, f"Report: {run.report}"])


def sweep_summary(sweep: Sweep) -> str:
    states = ", ".join(f"{count:,} {state}" for state, count in Counter(each["state"] for each in sweep.trials).items())
    chosen = next(each for each in sweep.trials if each["chosen"])
    failed = [f"Trial {each['trial']} failed: {each['note']}" for each in sweep.trials if each["state"] == "failed"][:3]
    lines = [
        aligned_rows(sweep.boards),
        "Latency is modelled, from the last sample to the decision.\n",
        f"Trials: {states}. Chosen by validation: trial {chosen['trial']}, {chosen['model']} on {chosen['features']}.",
        *failed,
        *(f"Note: {event}" for event in sweep.events),
    ]
    return "\n".join(["", *lines, summary(sweep.best), f"Sweep: {sweep.folder}"])
