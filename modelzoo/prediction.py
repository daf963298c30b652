"""`modelzoo predict`: the decisions of a run's C for new recordings."""

import csv
import time
from collections.abc import Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from codegen.watch import Status
from modelzoo.data.formats import KINDS, is_recording
from modelzoo.data.layout import natural_order, visible_files
from modelzoo.data.manifests import is_manifest
from modelzoo.decisions import NO_CLASS, Verdict, decide
from modelzoo.deployed_run import DeployedRun
from modelzoo.errors import UserError
from modelzoo.records import Prediction, Run
from modelzoo.report.predictions import headline
from modelzoo.spreadsheets import as_text

TABLE, RESULTS, TIMES, PICTURES = "predictions.csv", "results.txt", "time.txt", "explanations"
COLUMNS = [field.name for field in fields(Prediction)]

if TYPE_CHECKING:
    from modelzoo.explaining.explainer import Explainer
    from modelzoo.explaining.explanation import Explanation


def predict(run: Run, paths: Sequence[Path], output: Path | None, explain: bool) -> list[Prediction]:
    files, deployed = _recordings(paths), DeployedRun(run)
    if output:
        _check_output(output, paths)
        for stale in (output / PICTURES).glob("[0-9]*_*.png"):
            stale.unlink()
    deployed.host()  # so that building it counts towards no recording's time
    explainer, predictions = _explainer(deployed) if explain else None, list[Prediction]()
    for number, file in enumerate(files, 1):
        rows = deployed.read(file, str(file)).rows
        start = time.perf_counter()
        reports = deployed.reports(rows)
        seconds = time.perf_counter() - start
        decision, agreeing = decide(reports, deployed.detector)
        index = NO_CLASS if decision.verdict is Verdict.UNKNOWN_ANOMALY else decision.index
        counts = int(np.sum(reports["status"] >= Status.SENSOR_STUCK)), int(np.sum(reports["status"] == Status.ALARM))
        found = decision.label, index, decision.figure, len(reports), int(agreeing.sum()), seconds, *counts
        prediction = Prediction(str(file), *found, decision.verdict.value, decision.confidence, decision.severity)
        if explainer:
            picture = output and output / PICTURES / f"{number}_{file.stem[:80]}.png"
            prediction = _explained(prediction, explainer.explain(rows, decision, agreeing), picture)
        predictions.append(prediction)
    if output:
        _write(predictions, output)
    return predictions


def _explainer(deployed: DeployedRun) -> Explainer:
    from modelzoo.explaining.explainer import Explainer

    return Explainer(deployed)


def _explained(prediction: Prediction, explanation: Explanation, picture: Path | None) -> Prediction:
    if picture:
        from modelzoo.explaining.picture import figure_png

        picture.parent.mkdir(parents=True, exist_ok=True)
        picture.write_bytes(figure_png(explanation, f"{Path(prediction.file).name}: {headline(prediction)}"))
    (low, high), (start, end) = explanation.frequencies or (None, None), explanation.times or (None, None)
    name = str(picture) if picture else None
    return replace(prediction, low_hz=low, high_hz=high, start_seconds=start, end_seconds=end, picture=name)


def _recordings(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist.")
        names = visible_files(path) if path.is_dir() else [""]
        found = [path / name for name in names if not name or (is_recording(path / name) and not is_manifest(name))]
        if not found:
            raise UserError(f"{path} holds no recordings ({KINDS}).")
        files += found
    return sorted(dict.fromkeys(files), key=lambda file: natural_order(file.as_posix()))


def _check_output(output: Path, paths: Sequence[Path]) -> None:
    if any(output.resolve().is_relative_to(path.resolve()) for path in paths):
        raise UserError(f"{output} is among the recordings, which are never written to. Choose another --output.")
    ours = (output / TABLE).is_file() and (output / TABLE).read_bytes().startswith(",".join(COLUMNS[:4]).encode())
    for name in (TABLE, RESULTS, TIMES, PICTURES):
        if (output / name).exists() and not ours:
            raise UserError(f"{output / name} is not from `predict`, and is not overwritten. Choose another --output.")


def _write(predictions: list[Prediction], output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    with (output / TABLE).open("w", newline="", encoding="utf-8", errors="replace") as table:
        rows = [
            replace(
                each,
                file=as_text(each.file, "./"),
                label=as_text(each.label),
                picture=each.picture and as_text(each.picture, "./"),
            )
            for each in predictions
        ]
        csv.writer(table).writerows([COLUMNS, *map(astuple, rows)])
    (output / RESULTS).write_text("".join(f"{each.index}\n" for each in predictions))
    (output / TIMES).write_text("".join(f"{each.seconds:.6f}\n" for each in predictions))
