"""`modelzoo verify --port`: holds a board to the golden vectors, times it, and records both in the run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from codegen.execution import diagnosed, stream
from codegen.front_end import to_samples
from codegen.golden import FLOAT_TOLERANCE
from codegen.ir import Array
from modelzoo.errors import UserError
from modelzoo.firmware import CYCLE_PARTS, cycle_figures
from modelzoo.on_board.connection import Connection, connect
from modelzoo.records import Run
from modelzoo.reporter import Reporter
from modelzoo.run_detector import run_vectors
from modelzoo.run_folder import amended_results
from targets.protocol import Kind, frame_rows

MOST_RESTARTS = 5  # of the board, within one recording


@dataclass(frozen=True, eq=False)
class Window:
    cycles: int  # of all its samples since the window before
    report: Array


def verify_on_board(run: Run, port: str, target: str | None, test_split: bool, reporter: Reporter) -> dict[str, Any]:
    with connect(run, port, target, False, reporter) as board:
        recordings = _test_recordings(run, board, reporter) if test_split else []
        name, vectors = board.board.name, run_vectors(run.folder, run.results, board.detector)
        stored, failures = run.results["targets"][name]["vectors_on_board"], []
        with reporter.progress("Golden vectors", len(vectors)) as advance:
            for place, vector in enumerate(vectors):
                if place in stored:
                    matches = list(board.link.ask(Kind.GOLDEN, [stored.index(place)])) == [1]
                else:
                    matches = _agrees(board, stream_to_board(board, vector.samples)[0], vector.result)
                failures += [] if matches else [f'the golden vector "{vector.name}"']
                advance(advance=1)
        record: dict[str, Any] = {"time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "golden_match": not failures}
        record |= _timing(board, vectors[0].samples) | {"test_windows": None, "test_windows_matching": None}
        if test_split:
            windows, differing = _stream_test_split(board, recordings, reporter)
            record |= {"test_windows": windows, "test_windows_matching": windows - len(differing)}
            failures += differing[:1]
        record["repeated_requests"] = board.link.repeats
    _record(run, board, record, not failures)
    return {
        name: {
            "match": not failures,
            "inputs": len(vectors) + (record["test_windows"] or 0),
            "first_difference": next(iter(failures), None),
            "verified_on": "board",
            "board": record,
        }
    }


def _agrees(board: Connection, window: Window, expected: Array) -> bool:
    """Float scores need only be close, so their decisions are held to the board's own scores."""
    detector, report = board.detector, window.report
    if detector.window.quant:
        return all((report[name] == expected[name]).all() for name in (*detector.measures, *detector.decisions))
    own = detector.decided(report[None][list(detector.result_type.names or ())].astype(detector.result_type))
    own = diagnosed(board.host, detector, own) if detector.diagnoses else own
    close = (np.allclose(report[name], expected[name], FLOAT_TOLERANCE, FLOAT_TOLERANCE) for name in detector.measures)
    return all(close) and all(report[name] == own[name][0] for name in detector.decisions)


def stream_to_board(board: Connection, samples: Array) -> list[Window]:
    for _ in range(MOST_RESTARTS):
        windows = []
        for start, stop in _pieces(board, len(samples)):
            steps: Array = np.diff(samples[start:stop].astype(np.int64), axis=0, prepend=0)
            row, *result = board.link.ask(Kind.SAMPLES, [start, *steps.ravel().tolist()])
            if row != stop:
                break  # it has restarted, and forgotten the earlier rows
            windows += [Window(result[0] % 2**32, board.report(result[1:]))] if result else []
        else:
            return windows
    raise UserError(f"the board restarted {MOST_RESTARTS} times within one recording. Check its power supply.")


def _pieces(board: Connection, rows: int) -> Iterator[tuple[int, int]]:
    """Each ends where a window does, if not before."""
    spec, start = board.detector.spec, 0
    for end in range(spec.rows_for(1), rows + 1, spec.rows_per_step):
        for first in range(start, end, most := frame_rows(spec.channels)):
            yield first, min(first + most, end)
        start = end


def _timing(board: Connection, signal: Array) -> dict[str, Any]:
    """A frame's figure is the mean over one window, with its statistics."""
    (window,) = stream_to_board(board, signal)
    runs = np.reshape(board.link.ask(Kind.TIME), (-1, 2)) % 2**32
    if not runs.size:
        raise UserError("the board restarted while it was timed. Check its power supply.")
    (network, microseconds), frames = runs.min(axis=0).tolist(), board.detector.spec.first_window_end + 1
    return {
        "clock_hz": board.greeting.hertz or None,
        "network_microseconds": microseconds,
        "first_network_cycles": int(runs[0, 0]) or None,
        "network_cycles": network or None,
        "feature_cycles": max(round((window.cycles - int(runs[0, 0])) / frames), 0) or None,
    }


def _test_recordings(run: Run, board: Connection, reporter: Reporter) -> list[tuple[str, Array]]:
    from modelzoo.data.samples import load_dataset
    from modelzoo.deployed_run import run_dataset

    samples = load_dataset(run_dataset(run), board.detector.spec, bool(board.detector.classes), reporter)
    rows = {recording.name: each for recording, each in samples.of.items()}
    recordings = []
    for name, start, stop in json.loads((run.folder / "dataset" / "split.json").read_bytes())["test"]:
        if name not in rows:
            raise UserError(f"the dataset no longer holds {name}, which the run tested on.")
        recordings.append((name, to_samples(rows[name][start:stop], board.detector.sample_scale)))
    return recordings


def _stream_test_split(
    board: Connection, recordings: list[tuple[str, Array]], reporter: Reporter
) -> tuple[int, list[str]]:
    """The number of windows, and those in which the board differs from the same C on this computer."""
    count, differing = 0, []
    with reporter.progress("Test split", sum(len(samples) for _, samples in recordings)) as advance:
        for name, samples in recordings:
            pairs = zip(stream_to_board(board, samples), stream(board.host, board.detector, samples), strict=True)
            for index, (window, expected) in enumerate(pairs, 1):
                count += 1
                if not _agrees(board, window, expected):
                    differing.append(f"window {index} of {name}")
            advance(advance=len(samples))
    return count, differing


def _record(run: Run, board: Connection, record: dict[str, Any], matches: bool) -> None:
    with amended_results(run.folder) as results:
        target = results["targets"][board.board.name]
        target.setdefault("modelled_cycles", target["cycles"])
        target |= {"golden_match": matches, "verified_on": "board", "board": record}
        if record["network_cycles"]:
            cycles = dict.fromkeys(CYCLE_PARTS) | {"watch": target["modelled_cycles"]["watch"]}
            cycles |= {"features": record["feature_cycles"], "network": record["network_cycles"]}
            hertz = target["clock_hz"] = record["clock_hz"] or target["clock_hz"]
            target |= cycle_figures(board.board, hertz, board.detector.spec, cycles) | {"timing_model": "board"}
