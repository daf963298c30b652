"""Autoencoders and classifiers. Each is a torch module, which the compiler's IR carries through quantization."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from codegen.detector import Scoring
from feature_extraction.spec import FeatureSpec
from modelzoo.cache import cached_folder, code_key, content_key
from modelzoo.config.schema import Training
from modelzoo.models.model import Fitted, Lesson
from modelzoo.models.onnx_writer import export_network
from modelzoo.reporter import Reporter


@dataclass(frozen=True)
class NeuralModel:
    has_epochs: ClassVar[bool] = True
    name: str
    layers: list[dict[str, Any]]  # as configs/models.yaml has them, with numbers for its parameters
    scoring: Scoring
    window: tuple[int, int, int]  # (channels, frames, features)
    rows: int  # how many of the channels stay apart: all, or with 1D stacking one
    factored: bool
    parameters: int = 0
    macs: int = 0

    def quantization_method(self, settings: Training) -> str:
        return settings.quantization_method

    def fit(self, lesson: Lesson, reporter: Reporter) -> list[Fitted]:
        from modelzoo.training.stages import train_network

        stages = train_network(self, lesson, reporter)
        return [(export_network(graph, lesson.entry, self.scoring), history) for graph, history in stages]


def size_network(
    name: str, layers: list[dict[str, Any]], scoring: Scoring, spec: FeatureSpec, factored: bool
) -> NeuralModel:
    model = NeuralModel(name, layers, scoring, spec.window_parts, spec.window_shape[0], factored)

    def count(folder: Path) -> None:
        from modelzoo.training.networks import network_sizes

        (folder / "sizes.json").write_text(json.dumps(network_sizes(model)))

    # Kept, because a run that trains nothing would otherwise spend half of its time on importing torch.
    parameters, macs = json.loads(
        (cached_folder("sizes", content_key(model, code_key()), count) / "sizes.json").read_text()
    )
    return replace(model, parameters=parameters, macs=macs)
