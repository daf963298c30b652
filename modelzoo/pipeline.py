"""The main job, as one flat list of stages."""

import shutil
import tempfile
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from codegen.golden import golden_vectors
from codegen.ir import Array, CompileError
from codegen.render import write_files
from codegen.ti_interface import ti_golden_files
from modelzoo.api import RESULTS_FORMAT
from modelzoo.auditing.checks import audit_data, split_picture
from modelzoo.config.schema import Config
from modelzoo.data.locations import is_simulated
from modelzoo.data.samples import Samples
from modelzoo.data.split import SPLITS
from modelzoo.evaluation.scores import onnx_scores
from modelzoo.firmware import build_firmware, check_target, write_artifacts
from modelzoo.inputs import Inputs, fit_inputs
from modelzoo.models.families import size_model
from modelzoo.models.model import Model
from modelzoo.models.tflite import checked_tflite
from modelzoo.preparation import prepare
from modelzoo.report.page import SPLIT_PICTURE, write_report
from modelzoo.report.plots import Plotter
from modelzoo.reporter import Reporter
from modelzoo.run_detector import input_facts, last_stage, load_detector, run_hash
from modelzoo.run_folder import dataset_name, open_run_folder, write_json, write_split
from modelzoo.tasks.anomaly import assess_detector
from modelzoo.tasks.classification import assess_classifier
from modelzoo.tasks.trial import Trial
from modelzoo.trained import Trained, trained_model
from modelzoo.windows import Windows, check_splits
from targets.board import Board, find_board
from targets.cores import Isa

TFLITE_CHECKS = 64


def run_pipeline(config: Config, output: Path | None, reporter: Reporter) -> Path:
    sized = partial(
        size_model,
        config.training.model_name,
        config.training.model_parameters,
        config.features,
        file=config.training.model_file,
    )
    smallest = sized(classes=2)  # what cannot work is refused before any data is read
    for board in _boards(config):
        check_target(board, smallest.parameters, config)
    if is_simulated(config.dataset.input_data_path):
        reporter.say("The data is SIMULATED: its scores say nothing about real machines.")
    with (
        open_run_folder(config, output, reporter) as folder,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        data = prepare(config, reporter)
        windows, samples, classes = data.windows, data.samples, data.classes
        check_splits(windows, classes, samples.channels, config.testing.enable)
        write_split(folder / "dataset", windows, samples)
        model = sized(classes=len(classes))
        results = _describe(config, model, classes, windows, samples) | {"audit": audit_data(data, config)}
        (folder / "dataset" / SPLIT_PICTURE).write_bytes(split_picture(data, Plotter(results["data"]["simulated"])))
        figures: list[str] = []
        if config.training.enable or config.testing.enable or config.compilation.enable:
            inputs = fit_inputs(config, data, reporter)
            figures = _build(config, model, windows, inputs, results, folder, Path(scratch), reporter)
        results |= {"figures": figures, "warnings": reporter.warnings}
        write_report(folder, results)
        write_json(folder / "results.json", results)
    return folder


def _boards(config: Config) -> list[Board]:
    return list(map(find_board, config.common.target_device)) if config.compilation.enable else []


def _build(
    config: Config,
    model: Model,
    windows: dict[str, Windows],
    inputs: Inputs,
    results: dict[str, Any],
    folder: Path,
    scratch: Path,
    reporter: Reporter,
) -> list[str]:
    """Trains, tests and compiles. Adds to `results`, and returns the names of its pictures."""
    live, classes, scaling = inputs.live, inputs.classes, inputs.scaling
    results["watch"] = asdict(inputs.watch)
    trained = trained_model(config, model, windows, inputs, reporter)
    shutil.copytree(trained.folder, folder / "training")
    results["training"] = {stage: trained.history(stage) for stage in trained.stages}
    results["model"]["input"] = input_facts(inputs.sample_scale, scaling)
    final_stage = last_stage(folder, results)
    _export_tflite(
        trained,
        windows["val"].features[np.flatnonzero(live["val"])[:TFLITE_CHECKS]],
        folder / "training",
        results,
        reporter,
    )

    analysis, plot = final_stage / "post_training_analysis", Plotter(results["data"]["simulated"])
    analysis.mkdir()
    with reporter.progress("Evaluating the C", 1) as advance:
        models = load_detector(folder, results), partial(onnx_scores, trained.model(trained.stages[0]))
        trial = Trial(*models, model.macs, windows, live, scaling, config.testing, analysis, scratch, plot, reporter)
        outcome = (assess_classifier if classes else assess_detector)(trial)
        advance(advance=1)
    results |= outcome.results
    results["run_hash"] = run_hash(folder, results)
    detector, figures = replace(outcome.detector, run_hash=results["run_hash"]), outcome.figures
    if "val_loss" in results["training"][trained.stages[0]]:  # Gaussians are fitted without epochs
        figures["training_loss"] = plot.losses(results["training"])
    for name, picture in figures.items():
        (analysis / f"{name}.png").write_bytes(picture)

    vectors = golden_vectors(detector, outcome.signals)
    write_files(ti_golden_files(detector, scaling, vectors[0]), final_stage / "golden_vectors")
    np.save(final_stage / "golden_vectors" / "samples.npy", [each.samples for each in vectors])
    results["golden_vectors"] = [
        {
            "name": each.name,
            "score": detector.real_scores(each.score).tolist(),
            "decision": each.decision,
        }
        for each in vectors
    ]
    if boards := _boards(config):
        for_c28x = any(board.core.isa is Isa.C28X for board in boards)
        write_artifacts(detector, scaling, for_c28x, folder / "compilation" / "artifacts", scratch / "archive")
        with reporter.progress("Verifying firmware", len(boards)) as advance:
            for board in boards:
                places = folder / "firmware" / board.name, scratch / "firmware" / board.name
                results["targets"][board.name] = build_firmware(
                    board, detector, vectors, *places, config.compilation.toolchain, reporter
                )
                advance(advance=1)
    return list(figures)


def _export_tflite(
    trained: Trained, features: Array, folder: Path, results: dict[str, Any], reporter: Reporter
) -> None:
    for stage in trained.stages:
        try:
            content, results["training"][stage]["tflite_score_difference"] = checked_tflite(
                trained.model(stage), features
            )
            (folder / stage / "model.tflite").write_bytes(content)
        except CompileError as error:
            reporter.warn(f"training/{stage} has no model.tflite: {error}.")


def _describe(
    config: Config, model: Model, classes: tuple[str, ...], windows: dict[str, Windows], samples: Samples
) -> dict[str, Any]:
    """The parts of results.json that need no model."""
    spec, training = config.features, config.training
    splits = {
        name: {
            "recordings": len(windows[name].segments),
            "windows": len(windows[name].owner),
            "anomaly_windows": int(windows[name].anomalous.sum()),
        }
        for name in SPLITS
    }
    trained_on, tested_on = ({segment.recording for segment in windows[name].segments} for name in ("train", "test"))
    return {
        "format": RESULTS_FORMAT,
        "version": version("mcu-modelzoo"),
        "task": config.common.task_type,
        "data": {
            "name": dataset_name(config),
            "simulated": is_simulated(config.dataset.input_data_path),
            "channels": samples.channels,
            "classes": classes,
            "columns": asdict(samples.columns),
            "whole_recordings_held_out": trained_on.isdisjoint(tested_on),
            "splits": splits,
        },
        "features": spec.model_dump(mode="json") | {"window_shape": spec.window_shape},
        "model": {
            "name": training.model_name,
            "parameters": model.parameters,
            "macs": model.macs,
            "precision": f"int8 ({model.quantization_method(training).upper()})"
            if training.quantization
            else "float32",
        },
        "metrics": None,
        "validation": None,
        "threshold": None,
        "alarms": None,
        "targets": {},
    }
