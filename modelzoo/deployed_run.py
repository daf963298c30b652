"""A finished run, ready to decide new recordings as its firmware would."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np

from codegen.execution import stream
from codegen.front_end import to_samples
from codegen.ir import Array
from feature_extraction.spec import Step
from modelzoo.config.schema import Dataset
from modelzoo.data.audio import FULL_SCALE
from modelzoo.data.clock import SECONDS, TOLERANCE
from modelzoo.data.columns import Channels, Signal
from modelzoo.data.formats import is_audio
from modelzoo.data.table import MOST_SAMPLES
from modelzoo.errors import UserError
from modelzoo.hosting import hosted
from modelzoo.records import Run
from modelzoo.run_detector import run_detector
from targets.host import Host


class DeployedRun:
    def __init__(self, run: Run) -> None:
        self.run, self.detector = run, run_detector(run.folder, run.results)
        self.channels, self.dataset = Channels.from_json(run.results["data"]["columns"]), run_dataset(run)

    @cached_property
    def _library(self) -> Path:
        return hosted(self.detector).path

    def host(self) -> Host:
        return Host(self._library)

    def read(self, path: Path, name: str, part: Array | None = None, most_samples: int = MOST_SAMPLES) -> Signal:
        """As the training data was read. It must hold a window."""
        signal = self.channels.read(path, name, self.detector.spec, self.dataset, part, most_samples)
        if len(signal.rows) < (needed := self.detector.spec.rows_for(1)):
            raise UserError(f"{name} has {len(signal.rows):,} rows, but a window needs {needed:,}.")
        self._check_like_training(signal, name)
        return signal

    def _check_like_training(self, signal: Signal, name: str) -> None:
        """A model would take what such a file lacks for a fault."""
        spec, trained = self.detector.spec, self.channels.clock
        needed = 2 * spec.mel_bank.highest if spec.has(Step.MEL) else spec.sampling_rate / spec.decimation
        needed = min(needed, trained.slowest) if trained and trained.unit == SECONDS else needed
        if signal.clock and signal.clock.unit == SECONDS and TOLERANCE * signal.clock.fastest < needed:
            raise UserError(
                f"{name} is sampled at {signal.clock}, so it lacks frequencies that the model needs. Record at "
                f"{needed:,.0f} Hz or more."
            )
        if is_audio(self.channels.file) and not is_audio(name) and 0 < np.abs(signal.raw).max() <= 1:
            raise UserError(
                f"{name} lies between -1 and 1, but the model takes sound as 16-bit counts. Save it as WAV, or "
                f"multiply it by {FULL_SCALE:,}."
            )

    def reports(self, rows: Array) -> Array:
        return stream(self.host(), self.detector, to_samples(rows, self.detector.sample_scale))


def run_dataset(run: Run) -> Dataset:
    return Dataset(**json.loads((run.folder / "run.json").read_bytes())["dataset"])
