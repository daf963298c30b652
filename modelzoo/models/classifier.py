"""Classifiers. Each is a torch module, which the compiler's IR then carries through quantization and into ONNX."""

from dataclasses import dataclass, replace
from typing import Any

from feature_extraction.spec import FeatureSpec
from modelzoo.config.schema import Training
from modelzoo.models.model import Fitted, Lesson
from modelzoo.models.onnx_writer import export_classifier
from modelzoo.reporter import Reporter


@dataclass(frozen=True)
class Classifier:
    name: str
    layers: list[dict[str, Any]]  # as configs/models.yaml has them, with numbers for its parameters
    window: tuple[int, int, int]  # (channels, frames, features)
    rows: int  # how many of the channels stay apart: all, or with 1D stacking one
    factored: bool
    parameters: int = 0
    macs: int = 0

    def quantization_method(self, settings: Training) -> str:
        return settings.quantization_method

    def fit(self, lesson: Lesson, reporter: Reporter) -> list[Fitted]:
        from modelzoo.training.stages import train_classifier

        stages = train_classifier(self, lesson, reporter)
        return [(export_classifier(graph, lesson.entry), history) for graph, history in stages]


def size_classifier(name: str, layers: list[dict[str, Any]], spec: FeatureSpec, factored: bool) -> Classifier:
    from modelzoo.training.classifiers import classifier_sizes

    model = Classifier(name, layers, spec.window_parts, spec.window_shape[0], factored)
    parameters, macs = classifier_sizes(model)
    return replace(model, parameters=parameters, macs=macs)
