"""The detector of a run, built from nothing but what its folder stores."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from codegen.detector import Detector, build_detector
from codegen.diagnosis import Rules
from codegen.front_end import Standardisation
from codegen.golden import GoldenVector, golden_vectors
from codegen.importers.onnx import import_onnx
from codegen.ir import Array
from codegen.watch import Watch
from feature_extraction.spec import FeatureSpec
from modelzoo.cache import content_key, file_key
from modelzoo.config.schema import DIAGNOSIS_TASK
from modelzoo.errors import UserError
from modelzoo.hosting import hosted
from modelzoo.models.graph import network_of

DETECTOR_FOLDER = "detector"  # under training/, in a diagnosis


def input_facts(sample_scale: Array, scaling: Standardisation) -> dict[str, Any]:
    """For `model.input` in results.json."""
    return {
        "sample_scales": sample_scale.tolist(),
        "mean": scaling.mean.tolist(),
        "deviation": scaling.deviation.tolist(),
        "limit": scaling.limit,
    }


def last_stage(folder: Path, results: dict[str, Any]) -> Path:
    return folder / "training" / str(list(results["training"])[-1])


def deployed_models(folder: Path, results: dict[str, Any]) -> list[Path]:
    """Their ONNX files. That of a diagnosis's detector is the second."""
    stage = last_stage(folder, results)
    detector = stage.parent / DETECTOR_FOLDER / stage.name
    return [each / "model.onnx" for each in (stage, *[detector] * (results["task"] == DIAGNOSIS_TASK))]


def run_vectors(folder: Path, results: dict[str, Any], detector: Detector) -> list[GoldenVector]:
    names = (each["name"] for each in results["golden_vectors"])
    signals = np.load(last_stage(folder, results) / "golden_vectors" / "samples.npy")
    return golden_vectors(detector, dict(zip(names, signals, strict=True)), hosted)


def run_hash(folder: Path, results: dict[str, Any]) -> str:
    """Of all that decides what the firmware answers."""
    settings = [results[key] for key in ("features", "threshold", "watch")], results["model"]["input"]
    models, rules = map(file_key, deployed_models(folder, results)), results.get("diagnosis", {}).get("rules")
    return content_key(*models, settings, results["data"]["classes"], rules)[:8]


def run_scaling(results: dict[str, Any]) -> Standardisation:
    facts = results["model"]["input"]
    return Standardisation(np.array(facts["mean"]), np.array(facts["deviation"]), facts["limit"])


def load_detector(folder: Path, results: dict[str, Any]) -> Detector:
    """Its threshold, rules and hash are not set."""
    data, sample_scale = results["data"], np.array(results["model"]["input"]["sample_scales"])
    spec = FeatureSpec(**{key: value for key, value in results["features"].items() if key != "window_shape"})
    source = f"{results['model']['name']}, trained on {'SIMULATED data' if data['simulated'] else data['name']}"
    parts = sample_scale, run_scaling(results), Watch(**results["watch"]), tuple(data["classes"])
    return assemble_detector(list(map(onnx.load, deployed_models(folder, results))), spec, *parts, source)


def assemble_detector(
    models: list[onnx.ModelProto],
    spec: FeatureSpec,
    sample_scale: Array,
    scaling: Standardisation,
    watch: Watch,
    classes: tuple[str, ...],
    source: str,
) -> Detector:
    networks = {scoring: import_onnx(network) for network, scoring in map(network_of, models)}
    return replace(build_detector(spec, sample_scale, scaling, networks, watch, source), classes=classes)


def run_detector(folder: Path, results: dict[str, Any]) -> Detector:
    """Of a finished run, as it is flashed."""
    if "training" not in results:
        raise UserError(f"{folder} holds no model: its run only prepared the data.")
    detector = replace(load_detector(folder, results), run_hash=results["run_hash"])
    if detector.scorer:
        detector = replace(detector, threshold=results["threshold"]["value"])
    return replace(detector, rules=Rules(**results["diagnosis"]["rules"])) if detector.diagnoses else detector
