"""`modelzoo bench` and `modelzoo verify`, without a board."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from modelzoo.api import load_run
from modelzoo.compiling import check_name, load_graph
from modelzoo.errors import UserError
from modelzoo.run_boards import run_board
from modelzoo.subjects import ModelSubject, RunSubject
from targets.board import Board, boards, find_board
from targets.cores import Core, ToolchainName
from targets.machine import Builder

MODEL_TARGETS = ("cortex-m4", "cortex-m3", "cortex-m0plus")


def _open(
    path: Path, targets: Sequence[str], calibration: Path | None, name: str = "model", sources: Path | None = None
) -> tuple[ModelSubject | RunSubject, list[Board]]:
    if path.is_dir():
        if calibration or sources:
            raise UserError("--calibrate and --sources are for a model file, not for a run.")
        run = load_run(path)
        return RunSubject.open(run), [
            run_board(path, each) for each in targets or run.results["targets"] or MODEL_TARGETS
        ]
    check_name(name)
    if sources and len(targets) != 1:
        raise UserError("--sources needs the one --target that they were compiled for.")
    chosen = list(map(find_board, targets or MODEL_TARGETS))
    graph, _, samples = load_graph(path, calibration)
    return ModelSubject(graph, name, samples, sources), chosen


def _builders(cores: Sequence[Core], toolchain: ToolchainName) -> Iterator[tuple[Builder, Path]]:
    for core in cores:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield Builder(core, toolchain), Path(scratch)


def bench(path: Path, targets: Sequence[str], calibration: Path | None, toolchain: ToolchainName) -> dict[str, Any]:
    """Without `targets`, a run is compared on every board, and only its own targets get their layers counted."""
    subject, detailed = _open(path, targets, calibration)
    compared = {board.name: board for board in detailed}
    if isinstance(subject, RunSubject) and not targets:
        compared = {name: board for name, board in boards().items() if board.clock_hz} | compared
    results = {}
    for builder, scratch in _builders(list(dict.fromkeys(board.core for board in compared.values())), toolchain):
        alike = [board for board in compared.values() if board.core == builder.core]
        figures = subject.bench(alike, any(board in detailed for board in alike), builder, scratch)
        for board, each in zip(alike, figures, strict=True):
            method = {"compiler": builder.title, "timing_model": board.core.timing or None}
            power = {"milliwatts": board.milliwatts, "power_source": board.milliwatts and board.power_source}
            results[board.name] = {"clock_hz": board.clock_hz} | method | power | each
    return {name: results[name] for name in compared}


def verify(
    path: Path,
    targets: Sequence[str],
    calibration: Path | None,
    toolchain: ToolchainName,
    name: str,
    sources: Path | None,
) -> dict[str, Any]:
    subject, chosen = _open(path, targets, calibration, name, sources)
    results = {}
    for board, (builder, scratch) in zip(chosen, _builders([each.core for each in chosen], toolchain), strict=True):
        inputs, difference = subject.verify(board, builder, scratch)
        results[board.name] = {
            "match": difference is None,
            "inputs": inputs,
            "first_difference": difference,
            "verified_on": builder.place,
        }
    return results
