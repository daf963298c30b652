"""The main job, as one flat list of stages."""

import shutil
import tempfile
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from codegen.detector import detector_library
from codegen.golden import golden_files, golden_vectors
from codegen.ir import Array, CompileError
from codegen.render import write_files
from modelzoo.api import RESULTS_FORMAT
from modelzoo.config.schema import Config
from modelzoo.data.layout import find_recordings
from modelzoo.data.locations import is_simulated
from modelzoo.data.samples import Samples, load_samples
from modelzoo.data.source import dataset_folder
from modelzoo.data.split import SPLITS, split_recordings
from modelzoo.errors import some_of
from modelzoo.evaluation.baseline import fit_baseline
from modelzoo.evaluation.deployed import References, calibrate, evaluate, validation_aucs
from modelzoo.evaluation.scores import onnx_scores
from modelzoo.firmware import build_firmware
from modelzoo.golden_signals import golden_signals
from modelzoo.models.families import size_model
from modelzoo.models.model import Model
from modelzoo.models.tflite import checked_tflite
from modelzoo.report.page import write_analysis, write_report
from modelzoo.reporter import Reporter
from modelzoo.run_detector import input_facts, last_stage, load_detector
from modelzoo.run_folder import dataset_name, open_run_folder, write_json, write_split
from modelzoo.screening import Screening, screen
from modelzoo.standardisation import fit_standardisation
from modelzoo.trained import Trained, trained_model
from modelzoo.windows import Windows, check_splits, extract_windows
from targets.board import find_board
from targets.cores import Isa
from targets.toolchain import cross_compiler

TFLITE_CHECKS = 64


def run_pipeline(config: Config, output: Path | None, reporter: Reporter) -> Path:
    model = size_model(config.training.model_name, config.training.model_parameters, config.features)
    for name in config.common.target_device:
        if config.compilation.enable and (core := find_board(name).core).is_arm:
            cross_compiler(core, config.compilation.toolchain)  # a missing compiler should not cost a training
    if is_simulated(config.dataset.input_data_path):
        reporter.say("The data is SIMULATED: its scores say nothing about real machines.")
    with (
        open_run_folder(config, output, reporter) as folder,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        windows, samples = _prepare_data(config, reporter)
        write_split(folder / "dataset", windows)
        results = _describe(config, model, windows, samples)
        figures: dict[str, bytes] = {}
        if config.training.enable or config.testing.enable or config.compilation.enable:
            screening = screen(windows, config.features, samples.channels, reporter)
            figures = _build(config, model, windows, screening, results, folder, Path(scratch), reporter)
        results["warnings"] = reporter.warnings
        write_report(folder / "report.html", results, figures)
        write_json(folder / "results.json", results)
    return folder


def _prepare_data(config: Config, reporter: Reporter) -> tuple[dict[str, Windows], Samples]:
    recordings = find_recordings(dataset_folder(config.dataset, reporter), config.dataset, reporter)
    samples = load_samples(recordings, config.features, config.dataset.decimal, reporter)
    splits = split_recordings(
        {recording: len(rows) for recording, rows in samples.of.items()}, config.dataset, reporter
    )
    windows = extract_windows(splits, samples, config.features, reporter)
    reporter.say(f"Channels: {', '.join(samples.channels)}.")
    if samples.unused:
        reporter.warn(
            f"these columns are not used: {some_of(samples.unused, 8)}. List the channels in `variables` to choose."
        )
    check_splits(windows, samples.channels, config.testing.enable)
    return windows, samples


def _build(
    config: Config,
    model: Model,
    windows: dict[str, Windows],
    screening: Screening,
    results: dict[str, Any],
    folder: Path,
    scratch: Path,
    reporter: Reporter,
) -> dict[str, bytes]:
    """Trains, tests and compiles. Adds to `results`, and returns the report's pictures."""
    live = screening.usable
    scaling = fit_standardisation(windows["train"].features[live["train"]], config.features)
    trained = trained_model(config, model, windows, live, scaling, reporter)
    shutil.copytree(trained.folder, folder / "training")
    results["training"] = {stage: trained.history(stage) for stage in trained.stages}
    results["model"]["input"] = input_facts(screening.sample_scale, scaling)
    final_stage = last_stage(folder, results)
    _export_tflite(
        trained,
        windows["val"].features[np.flatnonzero(live["val"])[:TFLITE_CHECKS]],
        folder / "training",
        results,
        reporter,
    )

    with reporter.progress("Evaluating the C", 2) as advance:
        detector = load_detector(folder, results)
        calibration = calibrate(detector, windows, live, config.testing, scratch, reporter)
        advance(advance=1)
        baseline = fit_baseline(windows["train"].features[live["train"]], scaling, config.features)
        references: References = {
            "float": partial(onnx_scores, trained.model(trained.stages[0])),
            "baseline": baseline.scores,
        }
        results["baseline"] = {"name": "Mahalanobis", "macs": baseline.macs}
        results["validation_roc_auc"] = validation_aucs(calibration, references, windows["val"])
        evaluation = None
        if config.testing.enable:
            evaluation = evaluate(calibration, references, windows, live, config.testing, reporter)
            results |= {
                "metrics": evaluation.metrics,
                "extra_sets": evaluation.extra_sets,
                "recordings": evaluation.recordings,
            }
        advance(advance=1)
    detector, threshold = calibration.detector, calibration.threshold
    results["threshold"] = {
        "k": threshold.k,
        "value": threshold.value,
        "train_mean": threshold.mean,
        "train_deviation": threshold.deviation,
        "false_alarm_target": config.testing.false_alarm_rate if config.testing.threshold_k is None else None,
        "validation_false_alarms": calibration.validation_false_alarms,
    }

    vectors = golden_vectors(detector, golden_signals(calibration, evaluation, windows))
    write_files(golden_files(detector, vectors), final_stage / "golden_vectors")
    np.save(final_stage / "golden_vectors" / "samples.npy", [each.samples for each in vectors])
    results["golden_vectors"] = [
        {"name": each.name, "score": each.mean_squared_error, "anomaly": each.anomaly} for each in vectors
    ]
    if config.compilation.enable:
        write_files(detector_library(detector, Isa.PORTABLE), folder / "compilation" / "artifacts")
        with reporter.progress("Verifying firmware", len(config.common.target_device)) as advance:
            for name in config.common.target_device:
                places = folder / "firmware" / name, scratch / name
                results["targets"][name] = build_firmware(
                    find_board(name), detector, vectors, *places, config.compilation.toolchain, reporter
                )
                advance(advance=1)
    return write_analysis(final_stage / "post_training_analysis", results, threshold, evaluation)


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


def _describe(config: Config, model: Model, windows: dict[str, Windows], samples: Samples) -> dict[str, Any]:
    """The parts of results.json that need no model."""
    spec, training = config.features, config.training
    splits = {
        name: {
            "recordings": len(windows[name].segments),
            "normal_windows": int((~windows[name].anomalous).sum()),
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
        "validation_roc_auc": None,
        "threshold": None,
        "targets": {},
    }
