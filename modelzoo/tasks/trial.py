"""What a task is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen.detector import Detector
from codegen.ir import Array
from modelzoo.report.plots import Plotter
from modelzoo.reporter import Reporter
from modelzoo.trained import Subject


@dataclass(frozen=True, eq=False)
class Trial:
    detector: Detector
    float_scores: Callable[[Array], Array]  # of windows' features
    subject: Subject
    analysis: Path  # the folder for TI's tables
    plot: Plotter
    reporter: Reporter


@dataclass(frozen=True, eq=False)
class Outcome:
    detector: Detector  # as it is to be flashed
    results: dict[str, Any]  # for results.json
    signals: dict[str, Array]  # of the golden vectors
    figures: dict[str, bytes]
    reports: Array | None = None  # of a classifier's test windows
