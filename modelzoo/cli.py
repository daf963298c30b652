"""The `modelzoo` command."""

import json
import sys
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from modelzoo import api
from modelzoo.errors import UserError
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


class Listing(StrEnum):
    MODELS = "models"
    PRESETS = "presets"
    TARGETS = "targets"
    EXAMPLES = "examples"


@app.command()
def run(
    config: Annotated[Path, typer.Argument(help="A YAML or JSON config.")],
    output: Annotated[
        Path | None, typer.Option(help="The run folder. By default, a new one under data/projects.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Overrides a key. May be repeated.")
    ] = None,
) -> None:
    """Train, quantize, evaluate and compile a detector."""
    from modelzoo.config.loading import parse_override
    from modelzoo.report.summary import summary

    try:
        finished = api.run(config, output, dict(map(parse_override, settings or [])))
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command resumes training from its last checkpoint.", err=True)
        raise typer.Exit(130) from None
    typer.echo(summary(finished))
    if any(not target["golden_match"] for target in finished.results["targets"].values()):
        raise UserError("the golden vectors do not match. Do not use this firmware, and please report the fault.")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write the files.")],
    example: Annotated[str, typer.Option(help="One of `modelzoo list examples`.")] = "fan_blade",
) -> None:
    """Write a working config to start from."""
    written = api.init(folder, example)
    typer.echo("\n".join(f"Wrote {path}" for path in written))
    typer.echo(f'Next: modelzoo run "{written[1]}"')


@app.command()
def predict(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    paths: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    output: Annotated[
        Path | None, typer.Option(help="Where to save the results. By default, a new folder under data/predictions.")
    ] = None,
) -> None:
    """Decide new recordings with a run's C."""
    from modelzoo.report.summary import prediction_summary

    output = output or Path("data", "predictions", f"{datetime.now():%Y%m%d-%H%M%S-%f}")
    typer.echo(prediction_summary(api.load_run(run), api.predict(run, paths, output), output))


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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count cycles, flash and RAM for each layer, on an emulator."""
    from modelzoo.report.costs import bench_summary

    results = api.bench(path, targets or (), calibrate, toolchain)
    typer.echo(json.dumps(results, indent=2) if as_json else bench_summary(results))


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
) -> None:
    """Run the generated C against the interpreter, and name the first layer that differs."""
    from modelzoo.report.costs import verify_summary

    results = api.verify(path, targets or (), calibrate, toolchain, name, sources)
    typer.echo(verify_summary(results))
    raise typer.Exit(not all(each["match"] for each in results.values()))


@app.command("list")
def list_command(kind: Listing) -> None:
    """Show the models, feature presets, targets or examples."""
    from modelzoo.report.listing import listing

    typer.echo(listing(kind))


def main() -> None:
    try:
        app(prog_name="modelzoo")
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
