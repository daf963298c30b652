"""All of a run that no target changes, as one flat list of stages: from samples to a tested model and its vectors."""

import shutil
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from codegen.diagnosis import Verdict
from codegen.golden import golden_vectors
from codegen.ir import CompileError
from codegen.render import write_files
from codegen.ti_interface import ti_golden_files
from modelzoo.auditing.checks import audit_data, split_picture
from modelzoo.config.schema import Config
from modelzoo.data import fingerprints
from modelzoo.data.locations import is_simulated
from modelzoo.data.samples import Samples
from modelzoo.data.split import SPLITS
from modelzoo.evaluation.scores import onnx_outputs
from modelzoo.fitting import FittedModels, fit_models
from modelzoo.hosting import hosted
from modelzoo.inputs import fit_inputs
from modelzoo.models.families import sized_models
from modelzoo.models.model import Model
from modelzoo.models.tflite import checked_tflite
from modelzoo.preparation import Prepared, prepare_samples
from modelzoo.records import RESULTS_FORMAT
from modelzoo.report.page import SPLIT_PICTURE
from modelzoo.report.plots import Plotter
from modelzoo.reporter import Reporter
from modelzoo.run_detector import DETECTOR_FOLDER, input_facts, last_stage, load_detector, run_hash, run_scaling
from modelzoo.run_folder import dataset_name, write_json
from modelzoo.tasks.anomaly import assess_detector
from modelzoo.tasks.classification import assess_classifier
from modelzoo.tasks.diagnosis import assess_diagnosis, leave_faults_out
from modelzoo.tasks.trial import Outcome, Trial
from modelzoo.trained import FLOAT_STAGE
from modelzoo.windows import Windows, check_splits

TFLITE_CHECKS = 64


def assess(config: Config, samples: Samples, folder: Path, reporter: Reporter) -> dict[str, Any]:
    """Fills `folder` as a run's, and returns its results so far."""
    data = prepare_samples(samples, config, reporter)
    check_splits(data.windows, data.classes, samples.channels, config.testing.enable)
    _write_split(folder / "dataset", data.windows, samples)
    models = sized_models(config, len(data.classes))
    results = _describe(config, models, data.classes, data.windows, samples) | {"audit": audit_data(data, config)}
    (folder / "dataset" / SPLIT_PICTURE).write_bytes(split_picture(data, Plotter(results["data"]["simulated"])))
    if not config.has_model:
        return results | {"figures": []}
    fitted = fit_models(config, models, data.windows, fit_inputs(config, data, reporter), reporter)
    _keep_models(fitted, results, folder, reporter)
    outcome = _test(fitted, data, results, folder, reporter)
    _keep_vectors(outcome, results, folder)
    return results | {"figures": list(outcome.figures)}


def _write_split(folder: Path, windows: dict[str, Windows], samples: Samples) -> None:
    """TI's lists, the rows that each entry stands for, and the fingerprints of all that the model will meet."""
    (folder / "annotations").mkdir(parents=True)
    for name in SPLITS:
        lines = [segment.recording.name.rpartition("classes/")[2] + "\n" for segment in windows[name].segments]
        (folder / "annotations" / f"instances_{name}_list.txt").write_text("".join(lines), "utf-8", "replace")
    rows = {name: [[each.recording.name, each.start, each.stop] for each in windows[name].segments] for name in SPLITS}
    write_json(folder / "split.json", {"format": RESULTS_FORMAT} | rows)
    met = [samples.fingerprints[each.recording] for name in ("train", "val") for each in windows[name].segments]
    np.save(folder / fingerprints.FILE, np.unique(np.concatenate(met)))


def _keep_models(fitted: FittedModels, results: dict[str, Any], folder: Path, reporter: Reporter) -> None:
    inputs = fitted.subjects[0].inputs
    results["watch"] = asdict(inputs.watch)
    results["model"]["input"] = input_facts(inputs.sample_scale, inputs.scaling)
    places = ((results, "training"), (results.get("detector_model", {}), f"training/{DETECTOR_FOLDER}"))
    for subject, trained, (facts, place) in zip(fitted.subjects, fitted.trained, places, strict=False):
        shutil.copytree(trained.folder, folder / place)
        facts["training"] = {stage: trained.history(stage) for stage in trained.stages}
        features = subject.windows["val"].features[np.flatnonzero(subject.inputs.live["val"])[:TFLITE_CHECKS]]
        for stage, history in facts["training"].items():
            try:
                content, history["tflite_score_difference"] = checked_tflite(trained.model(stage), features)
                (folder / place / stage / "model.tflite").write_bytes(content)
            except CompileError as error:
                reporter.warn(f"{place}/{stage} has no model.tflite: {error}.")


def _test(fitted: FittedModels, data: Prepared, results: dict[str, Any], folder: Path, reporter: Reporter) -> Outcome:
    config, plot = fitted.subjects[0].config, Plotter(results["data"]["simulated"])
    analysis = last_stage(folder, results) / "post_training_analysis"
    analysis.mkdir()
    detector = load_detector(folder, results)
    trials = [
        Trial(detector, onnx_outputs(trained.model(FLOAT_STAGE)), subject, analysis, plot, reporter)
        for subject, trained in zip(fitted.subjects, fitted.trained, strict=True)
    ]
    with reporter.progress("Evaluating the C", 1) as advance:
        if config.diagnoses:
            outcome = assess_diagnosis(trials[0], trials[1], config)
        else:
            outcome = (assess_classifier if config.classifies else assess_detector)(trials[0])
        advance(advance=1)
    results |= outcome.results
    if config.diagnoses:
        results["diagnosis"]["left_out"] = leave_faults_out(detector, config, data, reporter)
    results["run_hash"] = run_hash(folder, results)
    if "val_loss" in results["training"][FLOAT_STAGE]:  # Gaussians are fitted without epochs
        outcome.figures["training_loss"] = plot.losses(results["training"])
    for name, picture in outcome.figures.items():
        (analysis / f"{name}.png").write_bytes(picture)
    return replace(outcome, detector=replace(outcome.detector, run_hash=results["run_hash"]))


def _keep_vectors(outcome: Outcome, results: dict[str, Any], folder: Path) -> None:
    scaling, detector = run_scaling(results), outcome.detector
    vectors, place = golden_vectors(detector, outcome.signals, hosted), last_stage(folder, results) / "golden_vectors"
    write_files(ti_golden_files(detector, scaling, vectors[0]), place)
    np.save(place / "samples.npy", [each.samples for each in vectors])
    results["golden_vectors"] = [
        {
            "name": each.name,
            "score": (detector.logits if detector.classes else detector.errors)(each.result).tolist(),
            "decision": int(each.result[detector.decisions[0]]),
        }
        | ({"verdict": Verdict(int(each.result["verdict"])).name} if detector.diagnoses else {})
        for each in vectors
    ]


def _describe(
    config: Config, models: list[Model], classes: tuple[str, ...], windows: dict[str, Windows], samples: Samples
) -> dict[str, Any]:
    """The parts of results.json that need no model."""
    spec = config.features
    described = [
        {
            "name": training.model_name,
            "parameters": model.parameters,
            "macs": model.macs,
            "precision": f"int8 ({model.quantization_method(training).upper()})"
            if training.quantization
            else "float32",
        }
        for model, training in zip(models, config.trainings, strict=True)
    ]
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
        **dict(zip(("model", "detector_model"), described, strict=False)),
        "metrics": None,
        "validation": None,
        "threshold": None,
        "alarms": None,
        "targets": {},
    }
