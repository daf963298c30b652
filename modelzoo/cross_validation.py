"""`modelzoo crossval`: whole runs, in which each group is tested once."""

import statistics
from datetime import datetime
from pathlib import Path
from typing import Any

from modelzoo.config.schema import Config
from modelzoo.data.split import fewest_units
from modelzoo.errors import UserError
from modelzoo.pipeline import run_pipeline
from modelzoo.preparation import dealt_units, prepare
from modelzoo.records import RESULTS_FORMAT, load_run
from modelzoo.report.summary import CLASS_METRICS, METRICS
from modelzoo.reporter import Reporter
from modelzoo.run_folder import dataset_name, write_json

USUAL_FOLDS, SUMMARY = 5, "crossval.json"


def cross_validate(config: Config, folds: int | None, output: Path | None, reporter: Reporter) -> dict[str, Any]:
    if config.dataset.split_type == "within_files" or not config.testing.enable:
        raise UserError("cross-validation needs testing.enable, and a split_type that holds whole recordings out.")
    data = prepare(_fold(config, (1, 2)), Reporter(quiet=True), wanted=())
    units = dealt_units(data.samples, data.sections, config)
    label, most = fewest_units([each for each in units if not (each.extra or each.anomalous)], units)
    folds = min(most, USUAL_FOLDS) if folds is None else folds
    if not 2 <= folds <= most:
        raise UserError(
            f"there must be at least 2 folds, each with a group or recording of every class. {label} has {most}."
        )
    stamp = f"{datetime.now():%Y%m%d-%H%M%S-%f}"
    folder = (output or config.common.projects_path / dataset_name(config) / "crossval" / stamp).resolve()
    if (folder / SUMMARY).exists():
        raise UserError(f"{folder} holds a cross-validation, which is never overwritten. Choose another --output.")
    shown, rows = CLASS_METRICS if config.classifies else METRICS, list[dict[str, Any]]()
    groups = {each.name: each.group for each in units if not each.anomalous}
    for fold in range(1, folds + 1):
        reporter.say(f"Fold {fold} of {folds}")
        reporter.warnings = []
        results = load_run(run_pipeline(_fold(config, (fold, folds)), folder / f"fold_{fold}", reporter)).results
        rows.append(
            {
                "test_groups": sorted({groups.get(each["name"]) or "" for each in results["recordings"]} - {""}),
                "metrics": {key: results["metrics"]["deployed"][key] for key in shown},
            }
        )
    values = {key: [row["metrics"][key] for row in rows] for key in shown}
    summary = {
        "format": RESULTS_FORMAT,
        "folder": str(folder),
        "folds": rows,
        "mean": {key: statistics.mean(each) for key, each in values.items()},
        "deviation": {key: statistics.stdev(each) for key, each in values.items()},
    }
    write_json(folder / SUMMARY, summary)
    return summary


def _fold(config: Config, fold: tuple[int, int]) -> Config:
    dataset = config.dataset.model_copy(update={"fold": fold, "test_groups": ()})
    compilation = config.compilation.model_copy(update={"enable": False})
    diagnosis = config.diagnosis.model_copy(update={"leave_out": not config.diagnoses})
    return config.model_copy(update={"dataset": dataset, "compilation": compilation, "diagnosis": diagnosis})
