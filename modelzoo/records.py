"""What the public functions return, and how a finished run is opened."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelzoo.errors import UserError

RESULTS_FORMAT = 1
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    folder: Path
    results: dict[str, Any]  # results.json

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


@dataclass(frozen=True)
class Sweep:
    folder: Path
    trials: list[dict[str, Any]]  # the rows of sweep.csv
    boards: list[list[str]]  # those of boards.csv, with its header
    events: list[str]  # such as lost workers
    best: Run


@dataclass(frozen=True)
class Prediction:
    file: str
    label: str  # the likeliest class; for a detector, Anomaly or Normal
    index: int  # of that class; 0 for Normal and 1 for Anomaly; -1 for an unknown anomaly or a sensor fault
    score: float  # a detector's, or else the class's mean probability
    windows: int
    agreeing: int  # windows with the same decision
    seconds: float  # that the C took on this computer
    sensor_faults: int  # windows in which the sensor was stuck, silent or clipped
    alarms: int  # windows in which the board's alarm would be on
    verdict: str  # NORMAL, ANOMALY, UNKNOWN_ANOMALY, SENSOR_FAULT, or CLASSIFIED where no class is known as healthy
    confidence: float | None  # the label's probability
    severity: str | None  # of a diagnosis: NONE, LOW, MEDIUM or HIGH
    # With `explain`: what mattered most. Without a sampling rate, in cycles per row and in rows.
    low_hz: float | None = None
    high_hz: float | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None
    picture: str | None = None


@dataclass(frozen=True)
class Reading:
    row: int  # samples since the board started
    status: str  # ok, alarm, commissioning, sensor stuck, sensor silent or sensor clipped
    label: str  # of this window alone, or "no samples"
    score: float  # a detector's, or else the label's probability
    channel: str | None  # of a sensor fault
    verdict: str  # as a `Prediction` has it
    confidence: float | None = None
    severity: str | None = None


def load_run(folder: PathLike) -> Run:
    path = Path(folder).absolute() / "results.json"
    try:
        results = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        hint = "".join(f" Did you mean {each.parent}?" for each in sorted(Path(folder).glob("*/results.json"))[:1])
        raise UserError(f"{folder} is not a finished run: its results.json cannot be read.{hint}") from error
    if results.get("format") != RESULTS_FORMAT:
        raise UserError(f"{path} has format {results.get('format')}, which needs a newer mcu-modelzoo.")
    return Run(path.parent, results)
