"""Writes each target's project, runs its golden vectors, and counts what it costs."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from codegen.detector import Detector
from codegen.execution import ChainCost, count_chain, state_bytes
from codegen.front_end import Standardisation
from codegen.golden import GoldenVector, golden_files, vectors_within
from codegen.ir import Array
from codegen.library import detector_library, detector_programs
from codegen.project import project_files
from codegen.render import c_string, write_files
from codegen.ti_interface import ti_library
from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec
from modelzoo.config.schema import Config
from modelzoo.errors import UserError
from modelzoo.fit import (
    FLASH_ADVICE,
    PROGRAM_FLASH,
    Footprint,
    adxl355_problems,
    estimated_footprint,
    fit_figures,
    table_bytes,
    time_figures,
)
from modelzoo.reporter import Reporter
from modelzoo.run_boards import keep_board
from targets.board import Board
from targets.cores import Isa, ToolchainName
from targets.machine import Builder
from targets.ti_compiler import build_archive
from targets.toolchain import cross_compiler

CYCLE_PARTS = ("features", "watch", "statistics", "network")


def check_target(board: Board, parameters: int, config: Config) -> None:
    """A missing compiler, or weights that alone overflow the flash, should not cost a training."""
    if board.core.is_arm:
        cross_compiler(board.core, config.compilation.toolchain)
    if board.flash_bytes and (weights := parameters * (1 if config.training.quantization else 4)) > board.flash_bytes:
        raise UserError(
            f"{config.training.model_name} does not fit {board.name}: its weights alone take {weights:,} bytes, and "
            f"the flash has {board.flash_bytes:,}. {FLASH_ADVICE}."
        )


def build_firmware(
    board: Board,
    detector: Detector,
    vectors: list[GoldenVector],
    folder: Path,
    scratch: Path,
    toolchain: ToolchainName,
    reporter: Reporter,
) -> dict[str, Any]:
    """Returns the target's part of results.json."""
    isa, builder = board.core.isa, Builder(board.core, toolchain)
    library = detector_library(detector, isa)
    files = builder.compiled(write_files(library, scratch), scratch)
    golden = write_files(golden_files(detector, vectors, isa), scratch)
    failures = builder.load([*files, *golden], ["golden_failures"], scratch / "golden").call("golden_failures")
    cost, footprint = measure_detector(detector, files, [each.samples for each in vectors], builder, scratch)
    result = {"title": board.title, "core": board.core.name, "clock_hz": board.clock_hz, "compiler": builder.title}
    result |= {"golden_match": failures == 0, "verified_on": builder.place, "timing_model": board.core.timing or None}
    figures = detector_figures(board, detector.spec, cost, footprint)

    spare_flash, spare_ram = footprint.spare(board)
    kept = vectors_within(vectors, max(spare_flash, min(each.flash_bytes for each in vectors)))
    # Half of what is spare stays with the application.
    in_ram = board.weights_in_ram and table_bytes(detector_programs(detector, isa).values(), isa)[0] < spare_ram / 2
    project = project_files(board, detector, library, golden_files(detector, [vectors[at] for at in kept], isa), in_ram)
    if figures["problem"]:
        reporter.warn(figures["problem"])
        project["src/does_not_fit.c"] = f"#error {c_string(figures['problem'])}\n"
    if (figures["real_time_share"] or 0) > 1:
        reporter.warn(f"{board.name} cannot keep up: a second of signal takes it {figures['real_time_share']:.2f} s.")
    if "src/adxl355.cpp" in project and not figures["problem"]:
        for problem in adxl355_problems(
            footprint.spare(board)[0], figures["latency_seconds"], detector.spec.sampling_rate
        ):
            reporter.warn(f"the adxl355 program {problem} on {board.name}.")
    write_files(project, folder)
    keep_board(board, folder)
    return result | figures | {"vectors_on_board": kept}


def measure_detector(
    detector: Detector, files: list[Path], signals: list[Array], builder: Builder, scratch: Path
) -> tuple[ChainCost | None, Footprint]:
    """Only an Arm core's cost can be counted."""
    if builder.core.is_arm:
        cost = count_chain(detector, files, signals, builder, scratch)
        footprint = Footprint(cost.library.flash_bytes, cost.ram_bytes)
    else:
        cost, programs = None, detector_programs(detector, builder.core.isa).values()
        footprint = estimated_footprint(programs, state_bytes(files, builder, scratch), builder.core)
    return cost, replace(footprint, program_flash=PROGRAM_FLASH + detector.window.nbytes)  # the features of one vector


def detector_figures(board: Board, spec: FeatureSpec, cost: ChainCost | None, footprint: Footprint) -> dict[str, Any]:
    counts = cost and (cost.feature_cycles, cost.watch_cycles, cost.statistics_cycles, cost.network_cycles)
    sizes = {"flash_bytes": cost and cost.library.flash_bytes, "ram_bytes": cost and cost.ram_bytes}
    cycles = dict(zip(CYCLE_PARTS, counts or [None] * len(CYCLE_PARTS), strict=True))
    return sizes | fit_figures(board, footprint) | cycle_figures(board, board.clock_hz, spec, cycles)


def decision_cycles(cycles: dict[str, Any], frames: int) -> int:
    """Of that many frames and one inference. 0 where they cannot be counted."""
    frame, window = (sum(cycles[part] or 0 for part in parts) for parts in (CYCLE_PARTS[:2], CYCLE_PARTS[2:]))
    return frame * frames + window


def cycle_figures(board: Board, hertz: int | None, spec: FeatureSpec, cycles: dict[str, Any]) -> dict[str, Any]:
    """`cycles` has the `CYCLE_PARTS`."""
    per_decision, per_second = decision_cycles(cycles, spec.window_step), None
    if per_decision and spec.sampling_rate != UNKNOWN_RATE:
        per_second = round(per_decision * spec.sampling_rate / spec.rows_per_step)
    times = time_figures(board, hertz, decision_cycles(cycles, 1), per_decision, per_second)
    return {"cycles": cycles | {"per_second": per_second}, **times}


def write_artifacts(detector: Detector, scaling: Standardisation, for_c28x: bool, folder: Path) -> None:
    """The portable library with TI's interface, and mod.a where it is wanted and can be built."""
    interface = ti_library(detector, scaling)
    write_files(detector_library(detector, Isa.PORTABLE) | interface, folder)
    if for_c28x:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            build_archive(
                write_files(detector_library(detector, Isa.C28X) | interface, Path(scratch)), folder / "mod.a"
            )
