"""Decisions for new recordings, in words."""

import math
from collections import Counter
from pathlib import Path
from typing import Protocol

from modelzoo.records import Prediction, Reading, Run
from modelzoo.report.listing import aligned_rows


class Decided(Protocol):
    @property
    def verdict(self) -> str: ...

    @property
    def label(self) -> str: ...


def headline(decided: Decided) -> str:
    """The likeliest class of any other verdict would mislead."""
    if decided.verdict == "CLASSIFIED":
        return decided.label
    named = decided.verdict in ("NORMAL", "ANOMALY") and decided.label.upper() != decided.verdict
    return decided.verdict + f" ({decided.label})" * named


def span(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "-"
    digits = max(0, 1 - math.floor(math.log10(high - low or 1)))
    return f"{low:,.{digits}f} to {high:,.{digits}f}"


def prediction_summary(run: Run, predictions: list[Prediction], output: Path) -> str:
    results, timed = run.results, run.results["features"]["sampling_rate"] != 1
    columns = {"File": [each.file for each in predictions], "Decision": list(map(headline, predictions))}
    if results["data"]["classes"]:
        columns["Confidence"] = ["-" if each.confidence is None else f"{each.confidence:.1%}" for each in predictions]
    if results["threshold"]:
        columns[f"Score (threshold {results['threshold']['value']})"] = [f"{each.score:.4g}" for each in predictions]
    if "diagnosis" in results:
        columns["Severity"] = [(each.severity or "-").lower() for each in predictions]
    columns["Windows that agree"] = [f"{each.agreeing} of {each.windows}" for each in predictions]
    for title, field in (("In alarm", "alarms"), ("With a sensor fault", "sensor_faults")):
        if any(counts := [getattr(each, field) for each in predictions]):
            columns[title] = list(map(str, counts))
    if any(each.picture for each in predictions):
        columns["Hz" if timed else "Cycles per row"] = [span(each.low_hz, each.high_hz) for each in predictions]
        columns["Seconds" if timed else "Rows"] = [span(each.start_seconds, each.end_seconds) for each in predictions]
    tally = ", ".join(f"{count:,} {label}" for label, count in Counter(columns["Decision"]).items())
    return "\n".join(
        [
            *["This model was trained on SIMULATED data."] * results["data"]["simulated"],
            aligned_rows([list(columns), *map(list, zip(*columns.values(), strict=True))]),
            f"{tally}. Saved in {output}",
        ]
    )


def reading_line(reading: Reading, run: Run) -> str:
    rate = run.results["features"]["sampling_rate"]
    when = f"row {reading.row:>10}" if rate == 1 else f"{reading.row / rate:10.2f} s"
    status = reading.status if reading.status == "ok" else reading.status.upper()
    label = headline(reading) if reading.severity else reading.label
    score = "" if math.isnan(reading.score) else f"  {reading.score:.4g}"
    severity = f"  {reading.severity.lower()} severity" if reading.severity and reading.severity != "NONE" else ""
    return f"{when}  {status}{f' ({reading.channel})' * bool(reading.channel)}  {label}{score}{severity}"
