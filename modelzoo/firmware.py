"""Writes each target's project, runs its golden vectors, and counts what it costs."""

from pathlib import Path
from typing import Any

from codegen.detector import Detector
from codegen.execution import HostDetector, count_chain
from codegen.golden import GoldenVector, golden_files
from codegen.project import project_files
from codegen.render import write_files
from feature_extraction.spec import FeatureSpec
from modelzoo.reporter import Reporter
from targets.board import Board
from targets.emulator import Emulator
from targets.toolchain import ToolchainName, cross_compiler

UNKNOWN_RATE = FeatureSpec.model_fields["sampling_rate"].default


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
    result: dict[str, Any] = {"title": board.title, "core": board.core.name, "clock_hz": board.clock_hz}
    if not board.core.is_arm:
        failures = HostDetector(detector, scratch, golden).library.golden_failures()
        cycles = dict.fromkeys(("features", "network", "per_second"))
        uncounted = {"flash_bytes": None, "ram_bytes": None, "cycles": cycles, "compiler": None, "timing_model": None}
        return result | uncounted | {"golden_match": failures == 0, "verified_on": "host"}

    scratch.mkdir(parents=True, exist_ok=True)
    compiler = cross_compiler(board.core, toolchain)
    objects = {path.name: compiler.compile(path, scratch) for path in sources if path.suffix in (".c", ".S")}
    failures = Emulator(compiler.link(objects.values(), ["golden_failures"], scratch / "golden.elf"), board.core).call(
        "golden_failures"
    )
    library = [built for name, built in objects.items() if name not in golden]
    cost = count_chain(
        detector, library, folder / "src" / "model.h", [vector.samples for vector in vectors], compiler, board.core
    )

    spec = detector.spec
    per_second = None
    if spec.sampling_rate != UNKNOWN_RATE:
        frames = spec.sampling_rate / (spec.hop * spec.decimation)
        per_second = round(frames * (cost.feature_cycles + cost.network_cycles / spec.window_step))
    for what, needed, available in (
        ("bytes of flash", cost.flash_bytes, board.flash_bytes),
        ("bytes of RAM", cost.ram_bytes, board.ram_bytes),
        ("cycles a second", per_second, board.clock_hz),
    ):
        if needed and available and needed > available:
            reporter.warn(f"{board.name} has {available:,} {what}, but this detector needs {needed:,}.")
    return result | {
        "flash_bytes": cost.flash_bytes,
        "ram_bytes": cost.ram_bytes,
        "cycles": {"features": cost.feature_cycles, "network": cost.network_cycles, "per_second": per_second},
        "compiler": compiler.title,
        "timing_model": board.core.timing,
        "golden_match": failures == 0,
        "verified_on": "emulator",
    }
