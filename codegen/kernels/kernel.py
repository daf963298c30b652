"""What a lowered node hands to the printer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from codegen.ir import Array
from targets.cores import Isa


@dataclass(frozen=True)
class Context:
    isa: Isa
    scratch_budget: int  # bytes that a kernel may use without growing the arena
    aligned_input: bool  # false for a caller's buffer


@dataclass(frozen=True, eq=False)
class Routine:
    """A function that layers share. Its name spells out every parameter, so equal names mean equal code.

    With `assembly`, that template holds the body, and `template` gives only the declaration.
    """

    name: str
    template: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    assembly: str | None = None
    calls: Mapping[str, "Routine"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Kernel:
    """One layer's function. Its template sees `parameters`, and the C names of `tables` and `calls`."""

    template: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, Array] = field(default_factory=dict)
    calls: Mapping[str, Routine] = field(default_factory=dict)
    scratch_bytes: int = 0


def routine_name(stem: str, **variants: bool | int | str) -> str:
    """("pack", tile=4, gathered=True, wide=False) gives pack_tile4_gathered."""
    words = [key if value is True else f"{key}{value}" for key, value in variants.items() if value is not False]
    return "_".join([stem, *words]).replace("-", "m")


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return ceil_div(count, size) * size
