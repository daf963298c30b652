"""The functions of `import modelzoo`. Heavy modules load on first use, so that the command line starts quickly."""

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelzoo.errors import UserError
from modelzoo.records import PathLike, Prediction, Reading, Run, Sweep, load_run
from targets.cores import ToolchainName

if TYPE_CHECKING:
    from modelzoo.reporter import Reporter

FIELD_FOLDER = Path("data", "field")
DATABASE = Path("data", "predictions.sqlite")
NO_ROOM = re.compile("No space|NoSpace|not enough space|quota|File too large|requested and")  # the last is NumPy's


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


def sweep(
    config: PathLike,
    output: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> Sweep:
    """Searches a config's space on validation data, and runs the winner. Called again, it resumes."""
    from modelzoo.config.loading import read_sections

    with _as_user_errors():
        sections = read_sections(Path(config), overrides or {})
        from modelzoo.search.sweeping import run_sweep

        return run_sweep(sections, Path(config), _path(output), scheduler, workers, _reporter(quiet))


def audit(config: PathLike, overrides: Mapping[str, Any] | None = None, quiet: bool = False) -> dict[str, Any]:
    """What could flatter a score on a config's data, as under `audit` in a run's results. Nothing is trained."""
    from modelzoo.config.loading import load_config

    reporter = _reporter(quiet)
    with _as_user_errors():
        settings = load_config(Path(config), overrides or {}, reporter)
        from modelzoo.auditing.checks import audit_data
        from modelzoo.preparation import prepare

        return audit_data(prepare(settings, reporter), settings)


def cross_validate(
    config: PathLike,
    folds: int | None = None,
    output: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Runs a config once for each fold of its groups, without firmware. Returns each fold's scores and their mean."""
    from modelzoo.config.loading import load_config

    reporter = _reporter(quiet)
    with _as_user_errors():
        settings = load_config(Path(config), overrides or {}, reporter)
        from modelzoo import cross_validation

        return cross_validation.cross_validate(settings, folds, _path(output), reporter)


def init(folder: PathLike, example: str = "fan_blade", data: PathLike | None = None, quiet: bool = False) -> list[Path]:
    """Writes an example's files into `folder`, or with `data` a config for that dataset. It overwrites nothing."""
    from modelzoo.catalogue import example_files

    names = ["config.yaml"] if data else [source.name for source in example_files(example)]
    paths = [Path(folder) / name for name in names]
    if taken := [path for path in paths if path.exists()]:
        raise UserError(f"{taken[0]} already exists. Choose another folder.")
    with _as_user_errors():
        if data:
            from modelzoo.starter import starter_config

            contents = [starter_config(os.fspath(data), _reporter(quiet)).encode()]
        else:
            contents = [source.read_bytes() for source in example_files(example)]
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
    return paths


def predict(
    run: PathLike, paths: PathLike | Sequence[PathLike], output: PathLike | None = None, explain: bool = False
) -> list[Prediction]:
    """The decisions of a run's C for files, or folders of them, in numeric order. With `output`, they are saved too."""
    from modelzoo import prediction

    with _as_user_errors():
        return prediction.predict(load_run(run), _paths(paths), _path(output), explain)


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
) -> Generator[Reading]:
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


def devices() -> list[dict[str, Any]]:
    """The computer's audio inputs."""
    from modelzoo.field.microphone import input_devices

    return input_devices()


def record(
    label: str,
    seconds: float = 60,
    clip_len: float = 1,
    out: PathLike = FIELD_FOLDER,
    device: str | None = None,
    run: PathLike | None = None,
    port: str | None = None,
    target: str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Records labelled clips from a microphone, or from the board at `port` that runs the live program of `run`."""
    from modelzoo.field import microphone, recording

    if bool(run) != bool(port) or (port and device):
        raise UserError(
            "give either a microphone's --device, or a board's --port and the --run that it was flashed with."
        )
    reporter = _reporter(quiet)
    with _as_user_errors():
        if run and port:
            source = recording.board_blocks(load_run(run), port, target, seconds, reporter)
        else:
            source = microphone.listen(device), microphone.RATE
        return recording.record_clips(*source, label, seconds, clip_len, Path(out), reporter)


def field_eval(
    runs: PathLike | Sequence[PathLike], field: PathLike = FIELD_FOLDER, quiet: bool = False
) -> dict[str, Any]:
    """Each run's ROC-AUC, PR-AUC and F1 on labelled clips. Clips from a run's training data are refused."""
    from modelzoo.field.evaluating import evaluate_field

    with _as_user_errors():
        return evaluate_field(list(map(load_run, _paths(runs))), Path(field), _reporter(quiet))


def serve(
    runs: PathLike | Sequence[PathLike] = (),
    host: str = "127.0.0.1",
    port: int = 8000,
    database: PathLike = DATABASE,
    token: str | None = None,
    allowed_hosts: Sequence[str] = (),
    boards: Sequence[str] = (),
) -> None:
    """Serves the pages and the API for runs, or folders that hold some, until it is interrupted."""
    with _needing("serve"):
        from modelzoo.server import serving

    with _as_user_errors():
        serving.serve(_paths(runs), host, port, Path(database), token, allowed_hosts, boards, _reporter(False))


@contextmanager
def _needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(f'{extra} needs {error.name}. In the checkout, run: pip install ".[{extra}]"') from error


def _paths(given: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def _reporter(quiet: bool) -> Reporter:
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
        raise UserError(f"{error}{_space_advice() if NO_ROOM.search(str(error)) else ''}") from error


def _space_advice() -> str:
    from modelzoo.cache import cache_root

    return f"\nThere is no room on the disk. Make some, and run this again. You may delete the cache: {cache_root()}"
