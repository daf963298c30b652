"""The detector of a run, built from nothing but what its folder stores."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from codegen.detector import Detector, build_detector
from codegen.front_end import Standardisation
from codegen.importers.onnx import import_onnx
from codegen.ir import Array
from codegen.watch import Watch
from feature_extraction.spec import FeatureSpec
from modelzoo.cache import content_key, file_key
from modelzoo.errors import UserError
from modelzoo.models.graph import network_of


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


def golden_signals(folder: Path, results: dict[str, Any]) -> list[Array]:
    return list(np.load(last_stage(folder, results) / "golden_vectors" / "samples.npy"))


def run_hash(folder: Path, results: dict[str, Any]) -> str:
    """Of all that decides what the firmware answers."""
    settings = [results[key] for key in ("features", "threshold", "watch")], results["model"]["input"]
    return content_key(file_key(last_stage(folder, results) / "model.onnx"), settings, results["data"]["classes"])[:8]


def load_detector(folder: Path, results: dict[str, Any]) -> Detector:
    """Its threshold and hash are not set."""
    facts, data = results["model"]["input"], results["data"]
    spec = FeatureSpec(**{key: value for key, value in results["features"].items() if key != "window_shape"})
    scaling = Standardisation(np.array(facts["mean"]), np.array(facts["deviation"]), facts["limit"])
    source = f"{results['model']['name']}, trained on {'SIMULATED data' if data['simulated'] else data['name']}"
    parts = np.array(facts["sample_scales"]), scaling, Watch(**results["watch"]), tuple(data["classes"])
    return assemble_detector(onnx.load(last_stage(folder, results) / "model.onnx"), spec, *parts, source)


def assemble_detector(
    model: onnx.ModelProto,
    spec: FeatureSpec,
    sample_scale: Array,
    scaling: Standardisation,
    watch: Watch,
    classes: tuple[str, ...],
    source: str,
) -> Detector:
    network, scoring = network_of(model)
    return replace(
        build_detector(spec, sample_scale, scaling, import_onnx(network), scoring, watch, source), classes=classes
    )


def run_detector(folder: Path, results: dict[str, Any]) -> Detector:
    """Of a finished run, with its threshold."""
    if "training" not in results:
        raise UserError(f"{folder} holds no model: its run only prepared the data.")
    detector = replace(load_detector(folder, results), run_hash=results["run_hash"])
    return detector if detector.classes else replace(detector, threshold=results["threshold"]["value"])
