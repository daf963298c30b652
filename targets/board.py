"""Boards, one YAML file each."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import yaml

from targets.cores import CORES, Core, TargetError


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    core: Core
    project: str = "bare"  # the folder of firmware_templates/projects that builds for it
    clock_hz: int | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    platformio: dict[str, str] = field(default_factory=dict)


@cache
def boards() -> dict[str, Board]:
    """The boards that have a file, then the bare cores and the host."""
    found = {}
    for path in sorted((Path(__file__).parent / "boards").glob("*.yaml")):
        facts = yaml.safe_load(path.read_text(encoding="utf-8"))
        found[path.stem] = Board(name=path.stem, **{**facts, "core": CORES[facts["core"]]})
    found |= {name: Board(name, f"Any {name.title()}", core) for name, core in CORES.items() if core.is_arm}
    return found | {"host": Board("host", "This computer", CORES["host"])}


def find_board(name: str) -> Board:
    if board := boards().get(name.lower()):
        return board
    close = get_close_matches(name.lower(), boards(), n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise TargetError(f"there is no target {name!r}. {hint}`modelzoo list targets` shows them all.")
