"""`modelzoo monitor`: a live board's decisions, or its samples as training data."""

import csv
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, takewhile
from pathlib import Path
from typing import TextIO

import numpy as np
from scipy.special import softmax

from codegen.watch import Status
from modelzoo.api import Reading, Run
from modelzoo.data.layout import ANOMALY, NORMAL
from modelzoo.errors import UserError
from modelzoo.on_board.connection import Connection, connect
from modelzoo.prediction import as_text
from modelzoo.reporter import Reporter
from targets.protocol import Frame, Kind


def _frames(board: Connection, request: Kind, kind: Kind, seconds: float | None) -> Iterator[Frame]:
    start = time.monotonic()
    arrivals = takewhile(lambda _: seconds is None or time.monotonic() - start < seconds, board.link.listen(request))
    return (frame for frame in arrivals if frame and frame.kind == kind)


def monitor(
    run: Run, port: str, target: str | None, seconds: float | None, commission: bool, reporter: Reporter
) -> Iterator[Reading]:
    if commission and run.results["data"]["classes"]:
        raise UserError("only an anomaly detector can be commissioned.")
    with connect(run, port, target, True, reporter) as board:
        detector = board.detector
        if commission:
            board.link.ask(Kind.COMMISSION)
        for frame in _frames(board, Kind.MONITOR, Kind.REPORT, seconds):
            (row, status, channel), (decision, scores) = frame.values[:3], board.result(frame.values[3:])
            score = detector.real_scores(scores)
            score = softmax(score)[decision] if detector.classes else score[0]
            at_fault = run.results["data"]["channels"][channel] if status >= Status.SENSOR_STUCK else None
            label = (detector.classes or (NORMAL, ANOMALY))[decision]
            yield Reading(row % 2**32, Status(status).words, label, float(score), at_fault)


def capture(
    run: Run, port: str, folder: Path, target: str | None, seconds: float | None, reporter: Reporter
) -> list[Path]:
    """Each file is an unbroken stretch, in the units of the training data. An interrupt ends it, and loses nothing."""
    files: list[Path] = []
    with connect(run, port, target, True, reporter) as board, ExitStack() as open_file:
        next_row, scale = None, board.detector.sample_scale
        try:
            for frame in _frames(board, Kind.CAPTURE, Kind.ROWS_READ, seconds):
                if frame.values[0] % 2**32 != next_row:
                    open_file.close()
                    table = open_file.enter_context(_new_file(folder))
                    files.append(Path(table.name))
                    if len(files) > 1:
                        reporter.warn(f"samples were lost, so {files[-1].name} starts a new recording.")
                    if (columns := run.results["data"]["columns"])["names"]:
                        csv.writer(table).writerow(as_text(columns["names"][at], "'") for at in columns["chosen"])
                samples = np.reshape(frame.values[1:], (-1, len(scale))).cumsum(axis=0).astype(np.int32)
                csv.writer(table).writerows((samples if (scale == 1).all() else samples / scale).tolist())
                table.flush()
                next_row = (frame.values[0] + len(samples)) % 2**32
        except KeyboardInterrupt:
            pass
    if not files:
        raise UserError("the board sent no samples. Fill in read_sensor in its project, and flash it again.")
    return files


def _new_file(folder: Path) -> TextIO:
    folder.mkdir(parents=True, exist_ok=True)
    free = next(path for number in count(1) if not (path := folder / f"{number:05}.csv").exists())
    return free.open("x", newline="", encoding="utf-8")
