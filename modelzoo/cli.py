"""The `modelzoo` command."""

import gc
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from enum import StrEnum
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any

import typer

from modelzoo import api
from modelzoo.errors import UserError
from modelzoo.records import Run, load_run
from targets.cores import ToolchainName

app = typer.Typer(
    help="From sensor recordings to a verified machine-fault detector on a microcontroller.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Subject = Annotated[Path, typer.Argument(help="A run folder or a model file.")]
Targets = Annotated[
    list[str] | None, typer.Option("--target", help="May be repeated. By default the run's, or three Arm cores.")
]
Calibration = Annotated[
    Path | None, typer.Option(metavar="DATA", help="Quantize a float model to int8 with these sample inputs.")
]
Toolchain = Annotated[ToolchainName, typer.Option(help="The compiler for Arm cores.")]
Name = Annotated[str, typer.Option(help="The prefix of the files and symbols.")]
RunFolder = Annotated[Path, typer.Argument(help="A run folder.")]
Target = Annotated[str | None, typer.Option(help="One of the run's targets.")]
ConfigFile = Annotated[Path, typer.Argument(help="A YAML or JSON config.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Overrides a key. May be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Program(StrEnum):
    SELF_TEST = "self-test"
    LIVE = "live"
    ADXL355 = "adxl355"


class Listing(StrEnum):
    MODELS = "models"
    PRESETS = "presets"
    TARGETS = "targets"
    EXAMPLES = "examples"
    SPACES = "spaces"


@app.command()
def run(
    config: ConfigFile,
    output: Annotated[
        Path | None, typer.Option(help="The run folder. By default, a new one under data/projects.")
    ] = None,
    settings: Settings = None,
) -> None:
    """Train, quantize, evaluate and compile a detector."""
    from modelzoo.report.summary import summary

    with _resumable("training from its last checkpoint"):
        finished = api.run(config, output, _overrides(settings))
    typer.echo(summary(finished))
    _check_firmware(finished)


@app.command()
def sweep(
    config: ConfigFile,
    output: Annotated[
        Path | None, typer.Option(help="The sweep's folder. By default, one under data/projects.")
    ] = None,
    settings: Settings = None,
    workers: Annotated[int | None, typer.Option(help="Local processes. By default, one for each core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
) -> None:
    """Search front ends, models and sizes for the best detector that fits."""
    from modelzoo.report.summary import sweep_summary

    with _resumable("the sweep"):
        finished = api.sweep(config, output, _overrides(settings), scheduler, workers)
    typer.echo(sweep_summary(finished))
    _check_firmware(finished.best)


@contextmanager
def _resumable(work: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. The same command resumes {work}.", err=True)
        raise typer.Exit(130) from None


def _check_firmware(finished: Run) -> None:
    if any(not target["golden_match"] for target in finished.results["targets"].values()):
        raise UserError("the golden vectors do not match. Do not use this firmware, and please report the fault.")
    if problems := [target["problem"] for target in finished.results["targets"].values() if target["problem"]]:
        raise UserError("\n".join(problems))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")],
    example: Annotated[str | None, typer.Option(help="One of `modelzoo list examples`. By default, fan_blade.")] = None,
    data: Annotated[str | None, typer.Option(metavar="PATH", help="Your recordings, to write a config for.")] = None,
) -> None:
    """Write a working config to start from."""
    if example and data:
        raise UserError("choose either --example or --data.")
    written = api.init(folder, example or "fan_blade", data)
    typer.echo("\n".join(f"Wrote {path}" for path in written))
    typer.echo(f'Next: check the data with `audit "{folder / "config.yaml"}"`, and then `run` it.')


@app.command()
def audit(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Look for what would flatter a score: copies, confounds, hidden sections and sensor faults."""
    from modelzoo.report.evidence import audit_summary

    results = api.audit(config, _overrides(settings))
    typer.echo(json.dumps(results, indent=2) if as_json else audit_summary(results))


@app.command()
def crossval(
    config: ConfigFile,
    folds: Annotated[int | None, typer.Option(help="By default 5, or as many as every class has groups.")] = None,
    output: Annotated[Path | None, typer.Option(help="By default, a new folder under data/projects.")] = None,
    settings: Settings = None,
) -> None:
    """Train and test once for each fold, so that every group is held out once."""
    from modelzoo.report.evidence import crossval_summary

    typer.echo(crossval_summary(api.cross_validate(config, folds, output, _overrides(settings))))


@app.command()
def devices() -> None:
    """Show the microphones that `record` can use."""
    from modelzoo.report.listing import aligned_rows

    if not (found := api.devices()):
        raise UserError("this computer has no audio input.")
    rows = [
        [each["index"], each["name"] + " (default)" * each["default"], each["channels"], each["rate"]] for each in found
    ]
    typer.echo(aligned_rows([["Device", "Name", "Channels", "Hz"], *rows]))


@app.command()
def record(
    label: Annotated[
        str, typer.Option("--label", "--class", metavar="NAME[:ID]", help="The class. An ID is listed in its place.")
    ],
    seconds: Annotated[float, typer.Option(help="The length of the take.")] = 60,
    clip_len: Annotated[float, typer.Option(help="The length of each clip, in seconds.")] = 1,
    device: Annotated[str | None, typer.Option(help="A number or part of a name from `modelzoo devices`.")] = None,
    out: Annotated[Path, typer.Option(help="The dataset's folder.")] = api.FIELD_FOLDER,
    port: Annotated[str | None, typer.Option(help="Record from the board at this serial port instead.")] = None,
    run: Annotated[Path | None, typer.Option(help="The run whose live program that board has.")] = None,
    target: Target = None,
) -> None:
    """Record labelled clips from a microphone or a board. Ctrl+C keeps every finished clip."""
    clips = api.record(label, seconds, clip_len, out, device, run, port, target)
    typer.echo(f"Recorded {len(clips):,} clips{f', {clips[0]} to {clips[-1].name}' if clips else ''}.")


@app.command()
def fieldeval(
    runs: Annotated[list[Path], typer.Argument(help="Run folders.")],
    field: Annotated[Path, typer.Option(help="Labelled clips, as `record` saves them.")] = api.FIELD_FOLDER,
    as_json: AsJson = False,
) -> None:
    """Score runs on clips that none of them was trained on."""
    from modelzoo.report.evidence import field_summary

    results = api.field_eval(runs, field)
    typer.echo(json.dumps(results, indent=2) if as_json else field_summary(results))


@app.command()
def predict(
    run: RunFolder,
    paths: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    output: Annotated[
        Path | None, typer.Option(help="Where to save the results. By default, a new folder under data/predictions.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Draw what mattered over each spectrogram.")] = False,
) -> None:
    """Decide new recordings with a run's C."""
    from modelzoo.report.predictions import prediction_summary

    output = output or Path("data", "predictions", f"{datetime.now():%Y%m%d-%H%M%S-%f}")
    typer.echo(prediction_summary(load_run(run), api.predict(run, paths, output, explain), output))


@app.command()
def serve(
    runs: Annotated[
        list[Path] | None, typer.Argument(help="Run folders, or folders that hold some. By default, data/projects.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    database: Annotated[Path, typer.Option(help="The SQLite file of predictions.")] = api.DATABASE,
    token: Annotated[str | None, typer.Option(envvar="MODELZOO_TOKEN", help="Or set MODELZOO_TOKEN.")] = None,
    allowed_hosts: Annotated[
        list[str] | None, typer.Option("--allow-host", metavar="NAME", help="A further name of this server.")
    ] = None,
    boards: Annotated[
        list[str] | None, typer.Option("--board", metavar="PORT", help="A serial port to offer, beside the USB ones.")
    ] = None,
) -> None:
    """Diagnose recordings in a browser, or through an API."""
    with suppress(KeyboardInterrupt):
        api.serve(runs or (), host, port, database, token, allowed_hosts or (), boards or ())


@app.command("compile")
def compile_command(
    model: Annotated[Path, typer.Argument(help="An .onnx, .tflite, .keras or .h5 file.")],
    target: Annotated[str, typer.Option(help="One of `modelzoo list targets`.")],
    output: Annotated[Path, typer.Option(help="The folder for the C files.")],
    name: Name = "model",
    calibrate: Calibration = None,
) -> None:
    """Compile a model file to C."""
    from modelzoo.report.costs import compile_summary

    typer.echo(compile_summary(api.compile_model(model, target, output, name, calibrate)))


@app.command()
def bench(
    path: Subject,
    targets: Targets = None,
    calibrate: Calibration = None,
    toolchain: Toolchain = "auto",
    as_json: AsJson = False,
) -> None:
    """Compare a run on every board. With --target, or for a model file, count each layer too."""
    from modelzoo.report.costs import bench_summary

    results = api.bench(path, targets or (), calibrate, toolchain)
    typer.echo(
        json.dumps(results, indent=2) if as_json else bench_summary(results, layered=bool(targets) or not path.is_dir())
    )


@app.command()
def verify(
    path: Subject,
    targets: Targets = None,
    calibrate: Calibration = None,
    toolchain: Toolchain = "auto",
    name: Name = "model",
    sources: Annotated[
        Path | None, typer.Option(help="Check the files that `compile` wrote here, not fresh ones.")
    ] = None,
    port: Annotated[str | None, typer.Option(help="Check and time the board at this serial port.")] = None,
    test_split: Annotated[bool, typer.Option("--test-split", help="Stream the whole test split to it too.")] = False,
) -> None:
    """Run the generated C against the interpreter, on an emulator or on a board."""
    from modelzoo.report.costs import verify_summary

    if port and (calibrate or sources or len(targets or ()) > 1):
        raise UserError("--port checks a run on one board, so it takes neither --calibrate, --sources nor two targets.")
    if test_split and not port:
        raise UserError("--test-split needs the --port of a board.")
    if port:
        results = api.verify_board(path, port, targets[0] if targets else None, test_split)
    else:
        results = api.verify(path, targets or (), calibrate, toolchain, name, sources)
    typer.echo(verify_summary(results))
    raise typer.Exit(not all(each["match"] for each in results.values()))


@app.command()
def build(
    run: RunFolder,
    targets: Annotated[list[str] | None, typer.Option("--target", help="May be repeated. By default, all.")] = None,
    program: Program = Program.SELF_TEST,
) -> None:
    """Build a run's firmware with PlatformIO, and keep the binaries."""
    for binaries in api.build(run, targets or (), program.value).values():
        typer.echo("\n".join(f"Kept {path}" for path in binaries))


@app.command()
def flash(
    run: RunFolder,
    target: Target = None,
    program: Program = Program.SELF_TEST,
    port: Annotated[str | None, typer.Option(help="Where to upload. By default, PlatformIO finds it.")] = None,
) -> None:
    """Build a run's firmware, and upload it to a board."""
    typer.echo(f"Uploaded the {program} program to {api.flash(run, target, program.value, port)}.")


@app.command()
def monitor(
    run: RunFolder,
    port: Annotated[str, typer.Option(help="The serial port of a board that runs the live program.")],
    target: Target = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this time. By default, at Ctrl+C.")] = None,
    commission: Annotated[bool, typer.Option("--commission", help="First learn this unit's baseline.")] = False,
    capture: Annotated[Path | None, typer.Option(metavar="DIR", help="Log the samples there instead, as CSV.")] = None,
) -> None:
    """Show a board's live scores, or log its samples as training data."""
    from modelzoo.report.predictions import reading_line

    if capture and commission:
        raise UserError("choose either --capture or --commission.")
    if capture:
        typer.echo("\n".join(f"Wrote {path}" for path in api.capture(run, port, capture, target, seconds)))
        return
    finished = load_run(run)
    with suppress(KeyboardInterrupt):
        for reading in api.monitor(run, port, target, seconds, commission):
            typer.echo(reading_line(reading, finished))


@app.command("list")
def list_command(kind: Listing) -> None:
    """Show the models, feature presets, targets, examples or sweep spaces."""
    from modelzoo.report.listing import listing

    typer.echo(listing(kind))


def _overrides(settings: list[str] | None) -> dict[str, Any]:
    from modelzoo.config.loading import parse_override

    return dict(map(parse_override, settings or []))


def main() -> None:
    # The libraries make a million lasting objects, and walking them again and again takes seconds.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, TextIOWrapper):  # a file's name may not fit the encoding of a pipe on Windows
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="modelzoo")
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()
