"""`modelzoo predict`: the decisions of a run's C for new recordings."""

import csv
import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path

import numpy as np

from codegen.detector import Detector
from codegen.execution import host_detector, stream
from codegen.front_end import to_samples
from codegen.ir import Array
from codegen.watch import Status
from modelzoo.api import Prediction, Run
from modelzoo.config.schema import Dataset
from modelzoo.data.columns import Channels
from modelzoo.data.formats import KINDS, is_recording
from modelzoo.data.layout import ANOMALY, NORMAL, natural_order, visible_files
from modelzoo.data.manifests import is_manifest
from modelzoo.errors import UserError
from modelzoo.evaluation.scores import probabilities
from modelzoo.run_detector import run_detector
from targets.machine import Machine

TABLE, RESULTS, TIMES = "predictions.csv", "results.txt", "time.txt"
COLUMNS = [field.name for field in fields(Prediction)]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def predict(run: Run, paths: Sequence[Path], output: Path | None) -> list[Prediction]:
    files, detector = _recordings(paths), run_detector(run.folder, run.results)
    if output:
        _check_output(output, paths)
    channels, settings = Channels.from_json(run.results["data"]["columns"]), run_dataset(run)
    predictions = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        host = host_detector(detector, Path(scratch))
        for file in files:
            rows = channels.read(file, str(file), detector.spec, settings)
            start = time.perf_counter()
            results = stream_recording(host, detector, rows, str(file))
            seconds = time.perf_counter() - start
            faults = int(np.sum(results["status"] >= Status.SENSOR_STUCK))
            predictions.append(Prediction(str(file), *decide(results, detector), seconds, faults))
    if output:
        _write(predictions, output)
    return predictions


def run_dataset(run: Run) -> Dataset:
    return Dataset(**json.loads((run.folder / "run.json").read_bytes())["dataset"])


def stream_recording(host: Machine, detector: Detector, rows: Array, name: str) -> Array:
    if len(rows) < (needed := detector.spec.rows_for(1)):
        raise UserError(f"{name} has {len(rows):,} rows, but a window needs {needed:,}.")
    return stream(host, detector, to_samples(rows, detector.sample_scale))


def decide(results: Array, detector: Detector) -> tuple[str, int, float, int, int]:
    """The middle fields of `Prediction`."""
    if detector.classes:
        chances = probabilities(results, detector).mean(axis=0)
        index, score = int(chances.argmax()), chances.max()
    else:
        index, score = int(results["decision"].mean() > 0.5), np.median(results["score"]) * detector.score_unit
    label = (detector.classes or (NORMAL, ANOMALY))[index]
    return label, index, float(score), len(results), int((results["decision"] == index).sum())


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
    ours = (output / TABLE).is_file() and (output / TABLE).read_bytes().startswith(",".join(COLUMNS).encode())
    for name in (TABLE, RESULTS, TIMES):
        if (output / name).exists() and not ours:
            raise UserError(f"{output / name} is not from `predict`, and is not overwritten. Choose another --output.")


def _write(predictions: list[Prediction], output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    with (output / TABLE).open("w", newline="", encoding="utf-8", errors="replace") as table:
        rows = [replace(each, file=as_text(each.file, "./"), label=as_text(each.label, "'")) for each in predictions]
        csv.writer(table).writerows([COLUMNS, *map(astuple, rows)])
    (output / RESULTS).write_text("".join(f"{each.index}\n" for each in predictions))
    (output / TIMES).write_text("".join(f"{each.seconds:.6f}\n" for each in predictions))


def as_text(cell: str, guard: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return guard + cell if cell.startswith(FORMULA_STARTS) else cell
