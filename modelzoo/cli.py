"""The `modelzoo` command."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from modelzoo import api
from modelzoo.errors import UserError

app = typer.Typer(
    help="From sensor recordings to a verified machine-fault detector on a microcontroller.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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
