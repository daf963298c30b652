"""A trained model: from the cache where the same data and settings were trained before, or else trained now."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from modelzoo.cache import cache_entry, cached_folder, code_key, content_key
from modelzoo.config.schema import Config
from modelzoo.errors import UserError
from modelzoo.inputs import Inputs
from modelzoo.models.graph import Entry
from modelzoo.models.model import Labels, Lesson, Model
from modelzoo.reporter import Reporter
from modelzoo.standardisation import over_window, standardised
from modelzoo.windows import Windows

FLOAT_STAGE, QUANTIZED_STAGE = "base", "quantization"
UNLEARNED_LOSS = 0.98  # of a variance of 1


@dataclass(frozen=True, eq=False)
class Subject:
    """A model, with what it is to learn."""

    config: Config
    model: Model
    windows: dict[str, Windows]
    inputs: Inputs


@dataclass(frozen=True)
class Trained:
    folder: Path  # a subfolder for each stage, with model.onnx, history.json and a network's checkpoint.pth
    stages: tuple[str, ...]

    def model(self, stage: str) -> onnx.ModelProto:
        return onnx.load(self.folder / stage / "model.onnx")

    def history(self, stage: str) -> dict[str, Any]:
        return dict(json.loads((self.folder / stage / "history.json").read_text()))


def trained_model(subject: Subject, reporter: Reporter) -> Trained:
    config, model, windows, inputs = subject.config, subject.model, subject.windows, subject.inputs
    classes, live, scaling = inputs.classes, inputs.live, inputs.scaling
    spec, settings = config.features, config.training
    stages = (FLOAT_STAGE, QUANTIZED_STAGE) if settings.quantization else (FLOAT_STAGE,)

    labels, taught = None, []
    if classes:
        names = [each.recording.group or each.recording.name for each in windows["train"].segments]
        groups = np.unique(names, return_inverse=True)[1][windows["train"].owner]
        labels = Labels(classes, windows["train"].labels(classes), windows["val"].labels(classes), groups)
        taught = [classes, labels.train.tobytes(), labels.val.tobytes(), groups.tobytes()]

    def fill(folder: Path) -> None:
        folders = [folder / stage for stage in stages]
        for each in folders:
            each.mkdir(exist_ok=True)
        train, val = (standardised(windows[name].features[live[name]], scaling, spec) for name in ("train", "val"))
        entry = Entry(
            over_window(scaling.mean, spec),
            over_window(scaling.deviation, spec),
            scaling.limit,
            settings.quantization == 2,
        )
        fitted = model.fit(Lesson(train, val, labels, spec, entry, settings, folders), reporter)
        for each, (graph, history) in zip(folders, fitted, strict=True):
            onnx.save(graph, each / "model.onnx")
            (each / "history.json").write_text(json.dumps(history))

    recipe = settings.model_dump(exclude={"enable"})
    key = content_key(
        windows["train"].key,
        windows["val"].key,
        model,
        taught,
        recipe,
        stages,
        code_key(),
    )
    if cache_entry("training", key).is_dir():
        reporter.say("Reusing the model that was trained with the same data and settings.")
    elif not settings.enable or config.testing.skip_train:
        raise UserError(
            "training is switched off, but nothing has been trained here with these data and settings. "
            "Run once with training.enable: true and testing.skip_train: false."
        )
    trained = Trained(cached_folder("training", key, fill, resumable=True), stages)
    if not classes and min(trained.history(FLOAT_STAGE).get("val_loss", [])[1:], default=0) > UNLEARNED_LOSS:
        reporter.warn(
            "the network reconstructs validation windows no better than their average does, so its score is in effect "
            "the distance from that average. More epochs, more recordings or optimizer: adam may teach it more."
        )
    return trained
