"""Boards, one YAML file each."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from targets.cores import CORES, Core, TargetError
from targets.user_yaml import YamlError, read_yaml

FOLDER = Path(__file__).parent
FILE_SUFFIXES = (".yaml", ".yml")
NAME = r"[a-z0-9][a-z0-9_-]{0,31}"
Size = Annotated[int, Field(ge=0, lt=2**32)]
Positive = Annotated[int, Field(gt=0, lt=2**31)]
Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028\u2029]*$")]  # a second one would be another setting
Setting = Annotated[Line, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


def _core(name: str) -> Core:
    if name not in CORES:
        raise ValueError(f"must be one of {', '.join(CORES)}")
    return CORES[name]


@dataclass(frozen=True)
class Board:
    """docs/boards.md explains each key."""

    __pydantic_config__ = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    name: str
    title: Line
    core: Annotated[Core, BeforeValidator(_core)]
    project: Literal["arduino", "c2000", "bare", "library"] = "library"
    clock_hz: Positive | None = None
    flash_bytes: Positive | None = None
    ram_bytes: Positive | None = None
    reserved_flash_bytes: Size = 0
    reserved_ram_bytes: Size = 0
    weights_in_ram: bool = False
    cycle_counter: Literal["dwt", "rp2040", "esp"] | None = None
    baud: Positive = 460_800
    milliwatts: Annotated[float, Field(gt=0)] | None = None
    power_source: Line = "the board's file"
    platformio: dict[Annotated[str, Field(pattern=r"^[\w.-]+$")], Setting] = field(default_factory=dict)
    file: Path | None = None


def read_board(path: Path, name: str | None = None) -> Board:
    name = name or path.stem.lower()
    try:
        facts = read_yaml(path, "board")
        if not isinstance(facts, dict) or not re.fullmatch(NAME, name):
            raise TargetError(
                f"{path} needs keys such as title and core, and a short name of letters, digits, - and _."
            )
        given = {key: value for key, value in facts.items() if value is not None}
        given |= {key: str(given[key]).lower() for key in ("core", "project", "cycle_counter") if key in given}
        board = _board_reader().validate_python(given | {"name": name, "file": path})
    except YamlError as error:
        raise TargetError(str(error)) from error
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise TargetError(f"{path}: {'; '.join(problems)}. See docs/boards.md.") from error
    if board.project in ("arduino", "c2000") and not {"platform", "board"} <= board.platformio.keys():
        raise TargetError(f"{path}: platformio needs a platform and a board.")
    if board.project == "bare" and not board.core.is_arm:
        raise TargetError(f"{path}: a bare project needs a Cortex-M core.")
    return board


@cache
def _board_reader() -> TypeAdapter[Board]:
    return TypeAdapter(Board)


@cache
def boards() -> dict[str, Board]:
    """The boards that have a file, then the bare cores and the host."""
    found = {path.stem: read_board(path) for path in sorted(FOLDER.glob("boards/*.yaml"))}
    found |= {name: Board(name, f"Any {name.title()}", core, "bare") for name, core in CORES.items() if core.is_arm}
    others = {"c28x": "Any C28x", "portable": "Any other core", "host": "This computer"}
    return found | {name: Board(name, title, CORES[name]) for name, title in others.items()}


def is_board_file(target: str) -> bool:
    return target.lower().endswith(FILE_SUFFIXES)


def find_board(target: str) -> Board:
    """By its name, that of a TI device, or the path of its file."""
    if is_board_file(target):
        return read_board(Path(target))
    if board := boards().get(target.lower()):
        return board
    for pattern, name in yaml.safe_load((FOLDER / "ti_devices.yaml").read_bytes()).items():
        if re.match(f"(TMS320)?({pattern})", target, re.IGNORECASE):
            return boards()[name]
    close = get_close_matches(target.lower(), boards(), n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise TargetError(f"there is no target {target!r}. {hint}`modelzoo list targets` shows them all.")
