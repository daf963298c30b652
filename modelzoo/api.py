"""What `import modelzoo` offers. Heavy modules load on first use, so that the command line starts quickly."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelzoo.errors import UserError
from targets.cores import ToolchainName

if TYPE_CHECKING:
    from modelzoo.reporter import Reporter

RESULTS_FORMAT = 1
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    folder: Path
    results: dict[str, Any]  # results.json

    @property
    def report(self) -> Path:
        return self.folder / "report.html"


@dataclass(frozen=True)
class Prediction:
    file: str
    label: str  # the likeliest class; for a detector, Anomaly where over half of the windows are flagged, else Normal
    index: int  # of that class; 0 for Normal and 1 for Anomaly
    score: float  # that class's mean probability, or a detector's median score
    windows: int
    agreeing: int  # windows with the same decision
    seconds: float  # that the C took on this computer
    sensor_faults: int  # windows in which the sensor was stuck, silent or clipped


@dataclass(frozen=True)
class Reading:
    row: int  # samples since the board started
    status: str  # ok, alarm, commissioning, sensor stuck, sensor silent or sensor clipped
    label: str  # of this window alone
    score: float  # a detector's, or the label's probability
    channel: str | None  # of a sensor fault


def run(
    config: PathLike, output: PathLike | None = None, overrides: Mapping[str, Any] | None = None, quiet: bool = False
) -> Run:
    """Runs a config file. `overrides` maps "section.key" to a value, and `quiet` hides progress and warnings."""
    from modelzoo.config.loading import load_config

    reporter = _reporter(quiet)
    with _as_user_errors():
        settings = load_config(Path(config), overrides or {}, reporter)
        from modelzoo.pipeline import run_pipeline

        return load_run(run_pipeline(settings, _path(output), reporter))


def load_run(folder: PathLike) -> Run:
    path = Path(folder).absolute() / "results.json"
    try:
        results = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} is not a finished run: its results.json cannot be read.") from error
    if results.get("format") != RESULTS_FORMAT:
        raise UserError(f"{path} has format {results.get('format')}, which needs a newer mcu-modelzoo.")
    return Run(path.parent, results)


def init(folder: PathLike, example: str = "fan_blade") -> list[Path]:
    """Copies an example's files into `folder`, and returns their paths. It overwrites nothing."""
    from modelzoo.catalogue import example_files

    copies = {Path(folder) / source.name: source for source in example_files(example)}
    if taken := [path for path in copies if path.exists()]:
        raise UserError(f"{taken[0]} already exists. Choose another folder.")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, source in copies.items():
            path.write_bytes(source.read_bytes())
    except OSError as error:
        raise UserError(str(error)) from error
    return list(copies)


def predict(run: PathLike, paths: PathLike | Sequence[PathLike], output: PathLike | None = None) -> list[Prediction]:
    """The decisions of a run's C for files, or folders of them, in numeric order. With `output`, they are saved too."""
    from modelzoo import prediction

    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    with _as_user_errors():
        return prediction.predict(load_run(run), list(map(Path, listed)), _path(output))


def compile_model(
    model: PathLike, target: str, output: PathLike, name: str = "model", calibrate: PathLike | None = None
) -> dict[str, Any]:
    """Writes an ONNX, TensorFlow Lite or Keras file as C. With `calibrate`, a float model is first quantized."""
    from modelzoo.compiling import compile_file
    from targets.board import find_board

    with _as_user_errors():
        return compile_file(Path(model), find_board(target), Path(output), name, _path(calibrate))


def bench(
    path: PathLike, targets: Sequence[str] = (), calibrate: PathLike | None = None, toolchain: ToolchainName = "auto"
) -> dict[str, Any]:
    """By target: the fit, time, energy and layers of a run or a model file. By default a run gets every board."""
    from modelzoo import checking

    with _as_user_errors():
        return checking.bench(Path(path), targets, _path(calibrate), toolchain)


def verify(
    path: PathLike,
    targets: Sequence[str] = (),
    calibrate: PathLike | None = None,
    toolchain: ToolchainName = "auto",
    name: str = "model",
    sources: PathLike | None = None,
) -> dict[str, Any]:
    """By target: whether the C of a run or a model file matches the interpreter, and the first layer that does not."""
    from modelzoo import checking

    with _as_user_errors():
        return checking.verify(Path(path), targets, _path(calibrate), toolchain, name, _path(sources))


def build(
    run: PathLike, targets: Sequence[str] = (), program: str = "self-test", quiet: bool = False
) -> dict[str, list[Path]]:
    """Runs PlatformIO on a run's projects, and returns each target's binaries."""
    from modelzoo.on_board import building

    with _as_user_errors():
        return building.build(load_run(run), targets, program, _reporter(quiet))


def flash(
    run: PathLike, target: str | None = None, program: str = "self-test", port: str | None = None, quiet: bool = False
) -> str:
    """Builds and uploads one program, and returns the target's name."""
    from modelzoo.on_board import building

    with _as_user_errors():
        return building.flash(load_run(run), target, program, port, _reporter(quiet))


def verify_board(
    run: PathLike, port: str, target: str | None = None, test_split: bool = False, quiet: bool = False
) -> dict[str, Any]:
    """As `verify`, on the board at this serial port. Its match, cycles and time are added to results.json."""
    from modelzoo.on_board.verifying import verify_on_board

    with _as_user_errors():
        return verify_on_board(load_run(run), port, target, test_split, _reporter(quiet))


def monitor(
    run: PathLike, port: str, target: str | None = None, seconds: float | None = None, commission: bool = False
) -> Iterator[Reading]:
    """Each window of a board that runs the live program."""
    from modelzoo.on_board import monitoring

    with _as_user_errors():
        yield from monitoring.monitor(load_run(run), port, target, seconds, commission, _reporter(False))


def capture(
    run: PathLike, port: str, folder: PathLike, target: str | None = None, seconds: float | None = None
) -> list[Path]:
    """Logs that board's samples as CSV files to train on, and returns their paths."""
    from modelzoo.on_board import monitoring

    with _as_user_errors():
        return monitoring.capture(load_run(run), port, Path(folder), target, seconds, _reporter(False))


def _reporter(quiet: bool) -> "Reporter":
    from modelzoo.reporter import Reporter

    return Reporter(quiet)


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)


@contextmanager
def _as_user_errors() -> Iterator[None]:
    from codegen.ir import CompileError
    from targets.cores import TargetError

    try:
        yield
    except (CompileError, TargetError, OSError) as error:
        raise UserError(str(error)) from error
