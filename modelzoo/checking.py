"""`modelzoo bench` and `modelzoo verify`."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from modelzoo.api import load_run
from modelzoo.compiling import check_name, load_graph
from modelzoo.errors import UserError
from modelzoo.subjects import ModelSubject, RunSubject
from targets.board import Board, find_board
from targets.cores import ToolchainName
from targets.machine import Builder

MODEL_TARGETS = ("cortex-m4", "cortex-m3", "cortex-m0plus")


def _open(
    path: Path, targets: Sequence[str], calibration: Path | None, name: str = "model", sources: Path | None = None
) -> tuple[ModelSubject | RunSubject, list[Board]]:
    if path.is_dir():
        if calibration or sources:
            raise UserError("--calibrate and --sources are for a model file, not for a run.")
        run = load_run(path)
        return RunSubject.open(run.folder, run.results), list(
            map(find_board, targets or run.results["targets"] or MODEL_TARGETS)
        )
    check_name(name)
    if sources and len(targets) != 1:
        raise UserError("--sources needs the one --target that they were compiled for.")
    boards = list(map(find_board, targets or MODEL_TARGETS))
    graph, _, samples = load_graph(path, calibration)
    return ModelSubject(graph, name, samples, sources), boards


def _builds(boards: list[Board], toolchain: ToolchainName) -> Iterator[tuple[Board, Builder, Path]]:
    for board in boards:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield board, Builder(board.core, toolchain), Path(scratch)


def bench(path: Path, targets: Sequence[str], calibration: Path | None, toolchain: ToolchainName) -> dict[str, Any]:
    subject, boards = _open(path, targets, calibration)
    if not any(board.core.is_arm for board in boards):
        raise UserError(
            f"costs can be counted only for Arm cores, and {boards[0].name} has none. Name one with --target."
        )
    return {
        board.name: subject.bench(board, builder, scratch)
        | {"compiler": builder.title, "timing_model": board.core.timing}
        if board.core.is_arm
        else None
        for board, builder, scratch in _builds(boards, toolchain)
    }


def verify(
    path: Path,
    targets: Sequence[str],
    calibration: Path | None,
    toolchain: ToolchainName,
    name: str,
    sources: Path | None,
) -> dict[str, Any]:
    subject, boards = _open(path, targets, calibration, name, sources)
    results = {}
    for board, builder, scratch in _builds(boards, toolchain):
        inputs, difference = subject.verify(board, builder, scratch)
        results[board.name] = {
            "match": difference is None,
            "inputs": inputs,
            "first_difference": difference,
            "verified_on": builder.place,
        }
    return results
