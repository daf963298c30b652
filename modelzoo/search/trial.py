"""What a worker does with one candidate. It is given no test data, and needs no file of the user's."""

import tempfile
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from threadpoolctl import threadpool_limits

from codegen.detector import Detector
from codegen.front_end import to_samples
from codegen.ir import Array, CompileError
from codegen.library import detector_library
from codegen.render import write_files
from feature_extraction.spec import FeatureSpec
from modelzoo.config.schema import Config
from modelzoo.errors import UserError
from modelzoo.evaluation.scores import device_results
from modelzoo.firmware import check_target, decision_cycles, detector_figures, measure_detector
from modelzoo.fitting import fit_models
from modelzoo.hosting import hosted
from modelzoo.inputs import Inputs
from modelzoo.models.families import sized_models
from modelzoo.models.model import Model
from modelzoo.reporter import Reporter
from modelzoo.search.study import State
from modelzoo.windows import Windows
from targets.board import Board
from targets.machine import Builder

FIGURES = ("flash_bytes", "ram_bytes", "latency_seconds", "microjoules")
UNTRAINED_MARGIN = 1.03  # training may empty filters, which the compiler then removes
TRIAL_SHARE = 4  # of the epochs, before a search decides whether to go on
ONE_AT_A_TIME = threading.Lock()  # torch's seed belongs to the whole process
Costs = dict[str, dict[str, Any]]  # by board


@dataclass(frozen=True, eq=False)
class Material:
    """What all candidates with one front end share."""

    windows: dict[str, Windows]  # training and validation alone
    inputs: Inputs


@dataclass(frozen=True)
class Task:
    config: Config
    boards: list[Board]
    limits: dict[str, float]
    checks_first: bool = True
    brief: bool = False


def material(windows: dict[str, Windows], inputs: Inputs) -> Material:
    return Material({"train": replace(windows["train"], samples=[]), "val": windows["val"]}, inputs)


def run_trial(shared: Material, task: Task) -> dict[str, Any]:
    """Has `state` and `seconds`, and as far as it got: `note`, `parameters`, `costs` and `score`."""
    with ONE_AT_A_TIME, threadpool_limits(1), tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        started = time.perf_counter()
        try:
            result = _attempt(shared, task, Path(scratch))
        except (UserError, CompileError) as error:
            result = {"state": State.FAILED, "note": str(error)}
        return result | {"seconds": time.perf_counter() - started}


def _attempt(shared: Material, task: Task, scratch: Path) -> dict[str, Any]:
    config, training = task.config, task.config.training
    models = sized_models(config, len(shared.inputs.classes))
    result: dict[str, Any] = {"parameters": sum(each.parameters for each in models)}
    has_epochs = models[0].has_epochs
    if task.checks_first:
        try:
            for board in task.boards:
                check_target(board, result["parameters"], config)
        except UserError as error:
            return result | {"state": State.DROPPED, "note": str(error)}
    if task.checks_first and has_epochs:
        costs = _costs(_detector(shared, config, models, epochs=0), shared, task, scratch / "untrained")
        if excess := over_limits(costs, task.limits, UNTRAINED_MARGIN):
            return result | {"state": State.DROPPED, "note": excess, "costs": costs}
    if task.brief and has_epochs:
        detector = _detector(shared, config, models, max(1, training.training_epochs // TRIAL_SHARE))
        return result | {"state": State.BEGUN, "early_score": _score(detector, shared.windows["val"])}
    detector = _detector(shared, config, models)
    costs = _costs(detector, shared, task, scratch / "trained")
    excess = over_limits(costs, task.limits)
    result |= {"state": State.OVER_BUDGET if excess else State.COMPLETE, "note": excess, "costs": costs}
    return result | {"score": _score(detector, shared.windows["val"])}


def _detector(shared: Material, config: Config, models: list[Model], epochs: int | None = None) -> Detector:
    if epochs is not None:
        shortened = config.training.model_copy(update={"training_epochs": epochs, "quantization_method": "ptq"})
        config = config.model_copy(update={"training": shortened})
    return fit_models(config, models, shared.windows, shared.inputs, Reporter(quiet=True)).detector


def _score(detector: Detector, val: Windows) -> float:
    results = device_results(hosted(detector), detector, val)
    if detector.classes:
        return float(balanced_accuracy_score(val.labels(detector.classes), results["label"]))
    return float(roc_auc_score(val.anomalous, results["score"]))


def _costs(detector: Detector, shared: Material, task: Task, scratch: Path) -> Costs:
    val, spec = shared.windows["val"], detector.spec
    signals: list[Array] = [
        to_samples(val.signal(at, spec), detector.sample_scale) for at in np.unique([0, len(val.owner) - 1])
    ]
    measured = {}
    for core in dict.fromkeys(board.core for board in task.boards):
        files = write_files(detector_library(detector, core.isa), scratch / core.name)
        measured[core] = measure_detector(
            detector, files, signals, Builder(core, task.config.compilation.toolchain), scratch / core.name
        )
    return {
        board.name: board_costs(detector_figures(board, spec, *measured[board.core]), spec) for board in task.boards
    }


def board_costs(figures: dict[str, Any], spec: FeatureSpec) -> dict[str, Any]:
    """From a target's part of results.json."""
    cycles = figures["cycles"]
    per_row = decision_cycles(cycles, spec.window_step) / spec.rows_per_step or None
    costs = {name: figures[name] for name in (*FIGURES, "problem", "real_time_share")}
    return costs | {"cycles_per_second": cycles["per_second"], "cycles_per_row": per_row}


def over_limits(costs: Costs, limits: dict[str, float], margin: float = 1) -> str:
    """Empty where nothing is."""
    for board, figures in costs.items():
        if figures["problem"]:
            return str(figures["problem"])
        if (figures["real_time_share"] or 0) > margin:
            return f"{board} cannot keep up: a second of signal takes it {figures['real_time_share']:.2f} s"
        for name, limit in limits.items():
            if figures[name] > margin * limit:
                return f"{name} is {figures[name]:,.6g} on {board}, over the limit of {limit:,.6g}"
    return ""
