"""A run's folder. It is complete or marked incomplete, and no run writes over a complete one."""

import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from modelzoo.config.schema import Config
from modelzoo.data.locations import is_local, is_simulated, short_name, without_secrets
from modelzoo.errors import UserError
from modelzoo.records import RESULTS_FORMAT, load_run
from modelzoo.report.page import write_report
from modelzoo.report.summary import SIMULATED
from modelzoo.reporter import Reporter

STATUS, LOCK, SIMULATED_MARK = "status.json", ".lock", "SIMULATED_DATA.txt"
PARTIAL = ".partial"
INCOMPLETE = {"format": RESULTS_FORMAT, "state": "incomplete"}
OUR_FOLDERS = ("dataset", "training", "compilation", "firmware")


def dataset_name(config: Config) -> str:
    return config.dataset.dataset_name or short_name(config.dataset.input_data_path)


def write_json(path: Path, value: Any) -> None:
    partial = path.with_suffix(PARTIAL)
    partial.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")
    partial.replace(path)


def locked(folder: Path, work: str) -> AbstractContextManager[object]:
    try:
        return FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise UserError(f"another {work} is running in {folder}. Choose another folder with --output.") from None


@contextmanager
def open_run_folder(config: Config, output: Path | None, reporter: Reporter) -> Iterator[Path]:
    folder = output.resolve() if output else _default_folder(config)
    refuse_inside_dataset(folder, config)
    if folder.is_file():
        raise UserError(f"{folder} is a file, but --output names a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    _refuse_if_taken(folder)
    with locked(folder, "run"):
        if _refuse_if_taken(folder):
            reporter.say(f"Starting again in {folder}, where a run did not finish.")
            for name in OUR_FOLDERS:
                shutil.rmtree(folder / name, ignore_errors=True)
            for name in ("results.json", "report.html", SIMULATED_MARK):
                (folder / name).unlink(missing_ok=True)
        write_json(folder / STATUS, INCOMPLETE)
        settings = config.model_dump(mode="json", by_alias=True)
        settings["dataset"]["input_data_path"] = without_secrets(config.dataset.input_data_path)
        settings["common"]["projects_path"] = str(config.common.projects_path.resolve())
        (folder / "run.yaml").write_text(
            yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), encoding="utf-8"
        )
        write_json(folder / "run.json", settings)
        if is_simulated(config.dataset.input_data_path):
            (folder / SIMULATED_MARK).write_text(f"{SIMULATED}\n")
        yield folder
        write_json(folder / STATUS, INCOMPLETE | {"state": "complete"})
    (folder / LOCK).unlink(missing_ok=True)


@contextmanager
def amended_results(folder: Path) -> Iterator[dict[str, Any]]:
    """For what a board adds to a finished run. The report follows."""
    with FileLock(folder / LOCK):
        results = load_run(folder).results
        yield results
        write_json(folder / "results.json", results)
        write_report(folder, results)


def _default_folder(config: Config) -> Path:
    runs = config.common.projects_path.resolve() / dataset_name(config) / "run"
    refuse_inside_dataset(runs, config)
    name, now = (
        config.common.run_name.replace("{model_name}", config.training.model_name),
        f"{datetime.now():%Y%m%d-%H%M%S}",
    )
    if "{date-time}" not in name:
        return runs / name
    for attempt in count(1):
        folder = runs / name.replace("{date-time}", now if attempt == 1 else f"{now}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def refuse_inside_dataset(folder: Path, config: Config) -> None:
    location = config.dataset.input_data_path
    if is_local(location) and (
        folder.is_relative_to(location) or any(Path(location).is_relative_to(folder / name) for name in OUR_FOLDERS)
    ):
        raise UserError(
            f"the run folder {folder} overlaps the dataset, which is never written to. Choose another with --output."
        )


def _refuse_if_taken(folder: Path) -> bool:
    """Returns whether an unfinished run of ours is there."""
    if {path.name for path in folder.iterdir()} <= {LOCK, Path(STATUS).with_suffix(PARTIAL).name}:
        return False
    try:
        if json.loads((folder / STATUS).read_bytes()) == INCOMPLETE:
            return True
    except OSError, ValueError:
        pass
    raise UserError(
        f"{folder} is not empty, and is never overwritten. Choose another folder with --output or common.run_name."
    )
