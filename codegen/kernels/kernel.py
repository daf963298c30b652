"""What a lowered node hands to the printer."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from codegen.ir import Array
from codegen.memory import aligned
from targets.cores import Isa

NEARLY = 1.003


@dataclass(frozen=True)
class Context:
    isa: Isa
    scratch_budget: int  # bytes that a kernel may use without growing the arena
    aligned_input: bool  # false for a caller's buffer
    aligned_output: bool
    variants: frozenset[Hashable]  # those of other layers, whose code is there anyway
    flash_price: float  # the cycles that 1 KB more of flash, which is about another variant, has to save


@dataclass(frozen=True, eq=False)
class Routine:
    """A function that layers share. The printer keeps one copy of each distinct text.

    With `assembly`, that template holds the body, and `template` gives only the declaration.
    """

    name: str
    template: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    assembly: str | None = None
    calls: Mapping[str, Routine] = field(default_factory=dict)
    tables: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Kernel:
    """One layer's function. Its template sees `parameters`, and the C names of `tables` and `calls`."""

    template: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, Array] = field(default_factory=dict)
    calls: Mapping[str, Routine] = field(default_factory=dict)
    scratch_bytes: int = 0
    variant: Hashable = None


class Scratch:
    """Named regions, one after another. Empty ones are left out."""

    def __init__(self, **sizes: int) -> None:
        self.offsets: dict[str, int] = {}
        self.size = 0
        for name, size in sizes.items():
            if size:
                self.offsets[name] = self.size
                self.size += aligned(size)


def routine_name(stem: str, **variants: bool | int | str) -> str:
    """("pack", tile=4, gathered=True, wide=False) gives pack_tile4_gathered."""
    words = [key if value is True else f"{key}{value}" for key, value in variants.items() if value is not False]
    return "_".join([stem, *words]).replace("-", "m")


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return ceil_div(count, size) * size


def index_table(values: Array) -> Array:
    return values.astype(np.uint16 if values.max() < 2**16 else np.uint32)


def band_heights(rows: int) -> list[int]:
    return sorted(
        {ceil_div(rows, parts) for parts in (1, 2, 3, 4)} | {n for n in (1, 2, 3, 4, 6, 12, 24, 48) if n < rows}
    )


def choose[Choice](options: Sequence[tuple[int, float, Choice]], budget: int) -> Choice:
    """Of (scratch bytes, cycles, plan): the smallest that is nearly as fast as any within the budget."""
    budget = max(budget, min(size for size, _, _ in options))
    fastest = min(cycles for size, cycles, _ in options if size <= budget)
    return min((option for option in options if option[1] <= fastest * NEARLY), key=lambda option: option[:2])[2]


def narrowest(weights: Array) -> Array:
    """Signed weights need 16 bits only where they had a zero point."""
    fits = weights.dtype.kind == "i" and weights.min() >= -128 and weights.max() < 128
    return weights.astype(np.int8) if fits else weights


def in_chunks(matrix: Array, chunks: int, group: int) -> Array:
    """(filter, input) to (chunk, filter, input), padded with zeros to equal chunks of whole groups."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % (chunks * group))))
    return padded.reshape(len(matrix), chunks, -1).swapaxes(0, 1)
