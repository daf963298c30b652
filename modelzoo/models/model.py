"""What the pipeline asks of a model, whatever its family."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import onnx

from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.config.schema import Training
from modelzoo.models.graph import Entry
from modelzoo.reporter import Reporter

Fitted = tuple[onnx.ModelProto, dict[str, Any]]  # with its history


@dataclass(frozen=True, eq=False)
class Labels:
    classes: tuple[str, ...]
    train: Array
    val: Array
    groups: Array  # of the training windows; a recording without one is its own


@dataclass(frozen=True, eq=False)
class Lesson:
    train: Array  # standardised windows; for a detector, healthy ones
    val: Array
    labels: Labels | None  # for a classifier
    spec: FeatureSpec
    entry: Entry
    settings: Training
    folders: list[Path]  # of the float stage and, for int8, of the quantized one


class Model(Protocol):
    """Sized for one window shape. Its `repr` is part of the cache's key."""

    has_epochs: ClassVar[bool]

    @property
    def parameters(self) -> int: ...

    @property
    def macs(self) -> int: ...

    def quantization_method(self, settings: Training) -> str: ...

    def fit(self, lesson: Lesson, reporter: Reporter) -> list[Fitted]:
        """One for each of the lesson's folders."""
        ...
