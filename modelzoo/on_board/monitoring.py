"""`modelzoo monitor`: a live board's decisions, or its samples as training data."""

import csv
import math
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain, count, takewhile
from pathlib import Path
from typing import TextIO

import numpy as np

from codegen.ir import Array
from codegen.watch import Status
from modelzoo.decisions import Verdict, reading
from modelzoo.errors import UserError
from modelzoo.on_board.connection import Connection, connect
from modelzoo.records import Reading, Run
from modelzoo.reporter import Reporter
from modelzoo.spreadsheets import as_text
from targets.protocol import Frame, Kind


def _frames(board: Connection, request: Kind, seconds: float | None) -> Iterator[Frame]:
    start = time.monotonic()
    arrivals = takewhile(lambda _: seconds is None or time.monotonic() - start < seconds, board.link.listen(request))
    return filter(None, arrivals)


def _reading(frame: Frame, board: Connection, run: Run) -> Reading:
    row, status, channel = frame.values[:3]
    if channel < 0:
        return Reading(row % 2**32, Status(status).words, "no samples", math.nan, None, Verdict.SENSOR_FAULT)
    report = board.report(frame.values[4:], status)
    report["channel"] = channel
    return reading(report, row % 2**32, board.detector, run.results["data"]["channels"])


def monitor(
    run: Run, port: str, target: str | None, seconds: float | None, commission: bool, reporter: Reporter
) -> Iterator[Reading]:
    if commission and not run.results["threshold"]:
        raise UserError("only an anomaly detector or a diagnosis can be commissioned.")
    with connect(run, port, target, True, reporter) as board:
        if commission:
            board.link.ask(Kind.COMMISSION)
        for frame in _frames(board, Kind.MONITOR, seconds):
            if frame.kind == Kind.REPORT:
                if gaps := frame.values[3]:
                    reporter.say(f"The board lost samples {gaps:,} times before this window, and began it again.")
                yield _reading(frame, board, run)


def sample_blocks(
    run: Run, port: str, target: str | None, seconds: float | None, reporter: Reporter
) -> Generator[Array | None]:
    """A board's samples, in the units of the training data. None stands where some were lost."""
    with connect(run, port, target, True, reporter) as board:
        next_row, scale = None, board.detector.sample_scale
        fault = None
        for frame in _frames(board, Kind.CAPTURE, seconds):
            if frame.kind == Kind.REPORT and fault != (fault := _reading(frame, board, run).status):
                reporter.warn(f"the board reports {fault!r}. Check the recording before you train on it.")
            if frame.kind != Kind.ROWS_READ:
                continue
            if next_row not in (None, frame.values[0] % 2**32):
                yield None
            samples = np.reshape(frame.values[1:], (-1, len(scale))).cumsum(axis=0).astype(np.int32)
            next_row = (frame.values[0] + len(samples)) % 2**32
            yield samples if (scale == 1).all() else samples / scale
        if next_row is None:
            raise UserError("the board sent no samples. Check the sensor's wires, and that read_sensor is filled in.")


def capture(
    run: Run, port: str, folder: Path, target: str | None, seconds: float | None, reporter: Reporter
) -> list[Path]:
    """Each file is an unbroken stretch. An interrupt ends it, and loses nothing."""
    if folder.is_file():
        raise UserError(f"{folder} is a file, but --capture names a folder.")
    files: list[Path] = []
    with suppress(KeyboardInterrupt), closing(sample_blocks(run, port, target, seconds, reporter)) as blocks:
        for first in (block for block in blocks if block is not None):
            with _new_file(folder) as table:
                files.append(Path(table.name))
                if len(files) > 1:
                    reporter.warn(f"samples were lost, so {files[-1].name} starts a new recording.")
                if (columns := run.results["data"]["columns"])["names"]:
                    csv.writer(table).writerow(as_text(columns["names"][at]) for at in columns["chosen"])
                for block in chain([first], blocks):
                    if block is None:
                        break
                    csv.writer(table).writerows(block.tolist())
                    table.flush()
    return files


def _new_file(folder: Path) -> TextIO:
    folder.mkdir(parents=True, exist_ok=True)
    free = next(path for number in count(1) if not (path := folder / f"{number:05}.csv").exists())
    return free.open("x", newline="", encoding="utf-8")
