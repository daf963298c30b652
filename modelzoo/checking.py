"""`modelzoo bench` and `modelzoo verify`, without a board."""

from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modelzoo.compiling import check_name, load_graph
from modelzoo.errors import UserError
from modelzoo.records import load_run
from modelzoo.run_boards import run_board
from modelzoo.subjects import ModelSubject, RunSubject
from modelzoo.threads import side_by_side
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


def bench(path: Path, targets: Sequence[str], calibration: Path | None, toolchain: ToolchainName) -> dict[str, Any]:
    """Without `targets`, a run is compared on every board, and only its own targets get their layers counted."""
    subject, detailed = _open(path, targets, calibration)
    compared = {board.name: board for board in detailed}
    if isinstance(subject, RunSubject) and not targets:
        compared = {name: board for name, board in boards().items() if board.clock_hz} | compared

    def count(core: Core, scratch: Path) -> dict[str, Any]:
        builder, alike = Builder(core, toolchain), [board for board in compared.values() if board.core == core]
        figures = subject.bench(alike, any(board in detailed for board in alike), builder, scratch)
        method = {"compiler": builder.title, "timing_model": core.timing or None}
        return {
            board.name: {"clock_hz": board.clock_hz, **method, "milliwatts": board.milliwatts}
            | {"power_source": board.milliwatts and board.power_source, **each}
            for board, each in zip(alike, figures, strict=True)
        }

    results = ChainMap(*side_by_side(count, dict.fromkeys(board.core for board in compared.values())))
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

    def check(board: Board, scratch: Path) -> tuple[str, dict[str, Any]]:
        inputs, difference = subject.verify(board, builder := Builder(board.core, toolchain), scratch)
        found = {"match": difference is None, "inputs": inputs, "first_difference": difference}
        return board.name, found | {"verified_on": builder.place}

    return dict(side_by_side(check, chosen))
