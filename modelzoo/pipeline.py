"""The main job: a model is trained and tested once, and then built for each target."""

import json
import shutil
from pathlib import Path
from typing import Any

from modelzoo.cache import cache_entry, cached_folder, code_key, content_key
from modelzoo.config.schema import Config
from modelzoo.data.annotations import labelling_key
from modelzoo.data.locations import is_simulated
from modelzoo.data.samples import Samples, load_dataset
from modelzoo.firmware import build_firmware, check_target, write_artifacts
from modelzoo.models.families import sized_models
from modelzoo.report.page import write_report
from modelzoo.reporter import Reporter
from modelzoo.run_detector import run_detector, run_scaling, run_vectors
from modelzoo.run_folder import dataset_name, open_run_folder, write_json
from modelzoo.threads import side_by_side
from targets.board import Board, find_board
from targets.cores import Isa

ASSESSED = "assessed.json"


def run_pipeline(config: Config, output: Path | None, reporter: Reporter) -> Path:
    boards = list(map(find_board, config.common.target_device)) if config.compilation.enable else []
    smallest = sized_models(config, classes=2)  # what cannot work is refused before any data is read
    for board in boards:
        check_target(board, sum(each.parameters for each in smallest), config)
    if is_simulated(config.dataset.input_data_path):
        reporter.say("The data is SIMULATED: its scores say nothing about real machines.")
    with open_run_folder(config, output, reporter) as folder:
        samples = load_dataset(config.dataset, config.features, config.classifies, reporter)
        results = _assessed(config, samples, repr(smallest), folder, reporter)
        if boards:
            results["targets"] = _build(config, boards, results, folder, reporter)
        results["warnings"] = reporter.warnings
        write_report(folder, results)
        write_json(folder / "results.json", results)
    return folder


def _assessed(config: Config, samples: Samples, models: str, folder: Path, reporter: Reporter) -> dict[str, Any]:
    def fill(entry: Path) -> None:
        from modelzoo.assessment import assess  # its libraries take seconds to import

        earlier = len(reporter.warnings)
        results = assess(config, samples, entry, reporter)
        write_json(entry / ASSESSED, results | {"warnings": reporter.warnings[earlier:]})

    settings = config.model_dump(exclude={"common": True, "compilation": True, "dataset": {"input_data_path"}})
    task = config.common.task_type, config.has_model, dataset_name(config), is_simulated(config.dataset.input_data_path)
    key = content_key(samples.key, labelling_key(list(samples.of)), settings, task, models, code_key())
    reused = cache_entry("runs", key).is_dir()
    entry = cached_folder("runs", key, fill)
    shutil.copytree(entry, folder, ignore=shutil.ignore_patterns(ASSESSED), dirs_exist_ok=True)
    results: dict[str, Any] = json.loads((entry / ASSESSED).read_bytes())
    if reused:
        reporter.say("Reusing the model and the test of an earlier run with the same data and settings.")
    for warning in results["warnings"]:
        if warning not in reporter.warnings:
            reporter.warn(warning)
    return results


def _build(
    config: Config, boards: list[Board], results: dict[str, Any], folder: Path, reporter: Reporter
) -> dict[str, Any]:
    detector, targets = run_detector(folder, results), {}
    vectors, for_c28x = run_vectors(folder, results, detector), any(board.core.isa is Isa.C28X for board in boards)

    def build(board: Board, scratch: Path) -> tuple[dict[str, Any], list[str]]:
        place, own = folder / "firmware" / board.name, Reporter(quiet=True)  # so that warnings keep the boards' order
        return build_firmware(board, detector, vectors, place, scratch, config.compilation.toolchain, own), own.warnings

    with reporter.progress("Verifying firmware", len(boards)) as advance:
        write_artifacts(detector, run_scaling(results), for_c28x, folder / "compilation" / "artifacts")
        for board, (figures, warnings) in zip(boards, side_by_side(build, boards), strict=True):
            targets[board.name] = figures
            for warning in warnings:
                reporter.warn(warning)
            advance(advance=1)
    return targets
