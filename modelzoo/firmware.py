"""Writes each target's project, runs its golden vectors, and counts what it costs."""

from pathlib import Path
from typing import Any

from codegen.detector import PREFIX, Detector
from codegen.execution import count_chain
from codegen.golden import GoldenVector, golden_files
from codegen.project import project_files
from codegen.render import write_files
from feature_extraction.spec import UNKNOWN_RATE
from modelzoo.reporter import Reporter
from targets.board import Board
from targets.cores import ToolchainName
from targets.emulator import Emulator
from targets.machine import Builder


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
    golden = golden_files(detector, vectors)
    sources = [
        path for path in write_files(project_files(board, detector, golden), folder) if path.parent.name == "src"
    ]
    library, builder = [path for path in sources if path.stem.startswith(PREFIX)], Builder(board.core, toolchain)
    tested = builder.load([*library, *(folder / "src" / name for name in golden)], ["golden_failures"], scratch)
    failures = tested.call("golden_failures")
    if isinstance(tested, Emulator) and board.flash_bytes and tested.flash_bytes > board.flash_bytes:
        reporter.warn(
            f"{board.name} has {board.flash_bytes:,} bytes of flash, but the project's test program needs "
            f"{tested.flash_bytes:,} with its golden vectors. Your application can leave test_vector.c out."
        )
    result: dict[str, Any] = {
        "title": board.title,
        "core": board.core.name,
        "clock_hz": board.clock_hz,
        "compiler": builder.title,
    }
    result |= {"golden_match": failures == 0, "verified_on": builder.place, "timing_model": board.core.timing or None}
    if not board.core.is_arm:
        return result | {
            "flash_bytes": None,
            "ram_bytes": None,
            "cycles": dict.fromkeys(("features", "statistics", "network", "per_second")),
        }

    cost = count_chain(detector, library, [vector.samples for vector in vectors], builder, scratch)
    spec = detector.spec
    per_second = None
    if spec.sampling_rate != UNKNOWN_RATE:
        frames = spec.sampling_rate / (spec.hop * spec.decimation)
        per_second = round(
            frames * (cost.feature_cycles + (cost.statistics_cycles + cost.network_cycles) / spec.window_step)
        )
    for what, needed, available in (
        ("bytes of flash", cost.library.flash_bytes, board.flash_bytes),
        ("bytes of RAM", cost.ram_bytes, board.ram_bytes),
        ("cycles a second", per_second, board.clock_hz),
    ):
        if needed and available and needed > available:
            reporter.warn(f"{board.name} has {available:,} {what}, but this detector needs {needed:,}.")
    return result | {
        "flash_bytes": cost.library.flash_bytes,
        "ram_bytes": cost.ram_bytes,
        "cycles": {
            "features": cost.feature_cycles,
            "statistics": cost.statistics_cycles,
            "network": cost.network_cycles,
            "per_second": per_second,
        },
    }
