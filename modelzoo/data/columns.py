"""Chooses the channels among a first file's columns, and finds the same ones in every other file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.data.audio import read_audio
from modelzoo.data.layout import AUDIO_SUFFIXES
from modelzoo.data.table import Table, read_table
from modelzoo.errors import UserError, suggestion

LARGEST_VALUE = 1e30


@dataclass(frozen=True)
class Channels:
    """The first file's columns, as `Table` has them, and the `chosen` among those."""

    file: str
    names: list[str] | None
    columns: list[int]
    chosen: list[int]

    def read(self, path: Path, name: str, spec: FeatureSpec, decimal: str | None) -> Array:
        """(rows, channels)"""
        table = read_recording(path, name, spec, decimal)
        values = table.values(_same_columns(table, self))
        if np.abs(values).max(initial=0) > LARGEST_VALUE:
            raise UserError(f"{name} holds a value above {LARGEST_VALUE:g}, which no sensor gives.")
        return values


def read_recording(path: Path, name: str, spec: FeatureSpec, decimal: str | None) -> Table:
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return read_audio(path, name, spec)
    return read_table(path, name, spec.channels, decimal)


def choose_channels(table: Table, variables: int | tuple[int, ...] | tuple[str, ...]) -> Channels:
    return Channels(table.file, table.names, table.columns, _choose_columns(table, variables))


def _choose_columns(table: Table, variables: int | tuple[int, ...] | tuple[str, ...]) -> list[int]:
    if not isinstance(variables, int):
        return [_find_column(table, variable) for variable in variables]
    usable = [column for column, numeric in enumerate(table.numeric) if numeric]
    # Leading columns that count up are clocks or counters, whatever their names.
    while len(usable) > variables and _counts_up(table.values(usable[:1])[:, 0]):
        usable.pop(0)
    if len(usable) < variables:
        found = ", ".join(map(table.describe, usable)) or "none"
        raise UserError(
            f"{table.file} has {len(usable)} channels ({found}), but the features need {variables}. "
            "Set data_processing_feature_extraction.variables."
        )
    if _counts_up(table.values(usable[:1])[:, 0]):
        raise UserError(
            f"{table.file}: {table.describe(usable[0])} counts up, like a clock, which leaves too few channels. "
            "If it is a signal, list the columns in data_processing_feature_extraction.variables."
        )
    return usable[:variables]


def _counts_up(values: Array) -> bool:
    """It never falls, or it rises by one fixed step except where it wraps around."""
    steps = np.diff(values)
    if len(steps) < 32 or not steps.max() > 0:
        return False
    return bool((steps.min() >= 0 and np.count_nonzero(steps) >= 4) or np.mean(steps == steps.max()) > 0.85)


def _find_column(table: Table, variable: int | str) -> int:
    if isinstance(variable, int):
        if variable >= len(table.columns):
            raise UserError(
                f"{table.file} has {len(table.columns)} columns beside time, so none has the index {variable}."
            )
        return variable
    names = [name.lower() for name in table.names or []]
    if variable.lower() not in names:
        found = f"Its columns are {', '.join(table.names)}." if table.names else "It has no header."
        raise UserError(f"{table.file} has no column {variable!r}.{suggestion(variable, table.names or [])} {found}")
    return names.index(variable.lower())


def _same_columns(table: Table, first: Channels) -> list[int]:
    """By name where both files have distinct names, else by place."""
    chosen = first.chosen
    if table.names and first.names and len({name.lower() for name in first.names}) == len(first.names):
        return [_find_column(table, first.names[column]) for column in chosen]
    if table.names is None and first.names and len(table.columns) > first.columns[-1]:
        return [first.columns[column] for column in chosen]  # nothing marks this file's time column
    if first.names is None and table.names and len(first.columns) == table.columns[-1] + 1:
        return [table.columns.index(column) if column in table.columns else column for column in chosen]
    if len(table.columns) != len(first.columns):
        raise UserError(
            f"{table.file} has {len(table.columns)} columns, but {first.file} has {len(first.columns)}. "
            "Give both a header, or the same columns."
        )
    return chosen
