"""`modelzoo build` and `modelzoo flash`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from modelzoo.errors import UserError
from modelzoo.records import Run
from modelzoo.reporter import Reporter
from modelzoo.run_boards import run_board
from targets.cores import TargetError
from targets.platformio import run_platformio

SELF_TEST = "self-test"
BINARY_SUFFIXES = (".elf", ".bin", ".hex", ".uf2", ".out")


def build(run: Run, targets: Sequence[str], program: str, reporter: Reporter) -> dict[str, list[Path]]:
    """One target that fails does not keep the others from being built."""
    binaries, failures = {}, []
    for name in _projects(run, targets):
        try:
            binaries[name] = _pio(run, name, program, [], reporter)
        except (TargetError, UserError) as error:
            failures.append(f"{name}: {error}")
    if failures:
        built = [f"Built {', '.join(binaries)}, under firmware/<target>/binaries."] if binaries else []
        raise UserError("\n".join([*failures, *built]))
    return binaries


def flash(run: Run, target: str | None, program: str, port: str | None, reporter: Reporter) -> str:
    name, *others = _projects(run, [target] if target else [])
    if others:
        raise UserError(f"the run has firmware for {', '.join([name, *others])}. Choose one with --target.")
    _pio(run, name, program, ["--target", "upload", *([f"--upload-port={port}"] if port else [])], reporter)
    return name


def _projects(run: Run, targets: Sequence[str]) -> list[str]:
    present = [name for name in run.results["targets"] if (run.folder / "firmware" / name / "platformio.ini").is_file()]
    names = list(dict.fromkeys(run_board(run.folder, target).name for target in targets)) or present
    if not names or set(names) - set(present):
        raise UserError(
            f"{run.folder} has PlatformIO projects for {', '.join(present) or 'no target'}. For another, run again "
            "with it in common.target_device; that trains nothing anew."
        )
    return names


def _pio(run: Run, name: str, program: str, arguments: list[str], reporter: Reporter) -> list[Path]:
    project, environment = run.folder / "firmware" / name, name if program == SELF_TEST else f"{name}-{program}"
    if problem := run.results["targets"][name]["problem"]:
        raise UserError(problem)
    if f"[env:{environment}]" not in (project / "platformio.ini").read_text(encoding="utf-8"):
        raise UserError(f"{project} has no {program} program. Its README.md lists those that it has.")
    run_platformio(project, ["--environment", environment, *arguments], reporter.say)
    kept = project / "binaries" / program
    kept.mkdir(parents=True, exist_ok=True)
    built = sorted((project / ".pio" / "build" / environment).glob("*"))
    return [Path(shutil.copy(path, kept)) for path in built if path.suffix in BINARY_SUFFIXES]
