"""Chooses the channels among a first file's columns, and finds the same ones in every other file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.config.schema import Dataset
from modelzoo.data.clock import SECONDS, Clock, counts_up
from modelzoo.data.formats import read_table
from modelzoo.data.rates import at_rate, stated_rate
from modelzoo.data.table import MOST_SAMPLES, Table
from modelzoo.errors import UserError, suggestion

LARGEST_VALUE = 1e30
WITH_UNIT = re.compile(r"(.*?)(?:[(\[](.*)[)\]])?")


@dataclass(frozen=True, eq=False)
class Signal:
    raw: Array  # (rows, channels), as the file has them
    rows: Array  # at the run's rate
    clock: Clock | None  # of the file


@dataclass(frozen=True)
class Channels:
    """The first file's columns, as `Table` has them, and the `chosen` among those."""

    file: str
    names: list[str] | None
    columns: list[int]
    chosen: list[int]
    clock: Clock | None = None  # of the first file that has one
    clock_file: str = ""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Channels:
        return replace(cls(**stored), clock=Clock(**stored["clock"]) if stored.get("clock") else None)

    def read(
        self,
        path: Path,
        name: str,
        spec: FeatureSpec,
        settings: Dataset,
        part: Array | None = None,
        most: int = MOST_SAMPLES,
    ) -> Signal:
        """Of these rows of the file, or of all. It may have `most` samples."""
        table, chosen = (
            read_table(path, name, spec.variables, settings.decimal, most),
            slice(None) if part is None else part,
        )
        if (raw := self.values(table)[chosen]).size > most:
            raise UserError(f"{name} has over {most:,} samples. Cut it into shorter files.")
        return Signal(raw, *self.at_rate(raw, table, chosen, spec, settings, most))

    def values(self, table: Table) -> Array:
        values = table.values(_same_columns(table, self))
        if not len(values):
            raise UserError(f"{table.file} holds no samples. Leave it out.")
        if max(values.max(), -values.min()) > LARGEST_VALUE:
            raise UserError(f"{table.file} holds a value above {LARGEST_VALUE:g}, which no sensor gives.")
        return values

    def at_rate(
        self,
        values: Array,
        table: Table,
        rows: Array | slice,
        spec: FeatureSpec,
        settings: Dataset,
        most: int = MOST_SAMPLES,
    ) -> tuple[Array, Clock | None]:
        """With the clock that these rows of the table had."""
        clock = table.clock(rows)
        if rate := stated_rate(table.file, settings):
            clock = replace(clock or Clock(rate, rate), slowest=rate, fastest=rate, unit=SECONDS)
        return at_rate(values, table.file, clock, spec.sampling_rate, self.clock, self.clock_file, most), clock


def choose_channels(table: Table, variables: int | tuple[int, ...] | tuple[str, ...]) -> Channels:
    chosen, names = _choose_columns(table, variables), table.names and list(table.names)
    if names and not isinstance(variables, int):
        for column, variable in zip(chosen, variables, strict=True):
            if "*" in str(variable):  # the other files are searched for the pattern too
                names[column] = str(variable)
    return Channels(table.file, names, table.columns, chosen)


def _choose_columns(table: Table, variables: int | tuple[int, ...] | tuple[str, ...]) -> list[int]:
    if not isinstance(variables, int):
        return [find_column(table, variable) for variable in variables]
    usable = [column for column, numeric in enumerate(table.numeric) if numeric]
    # Leading columns that count up are clocks or counters, whatever their names.
    while len(usable) > variables and counts_up(table.values(usable[:1])[:, 0]):
        usable.pop(0)
    if len(usable) < variables:
        found = ", ".join(map(table.describe, usable)) or "none"
        raise UserError(
            f"{table.file} has {len(usable)} channels ({found}), but the features need {variables}. "
            "Set data_processing_feature_extraction.variables."
        )
    if counts_up(table.values(usable[:1])[:, 0]):
        raise UserError(
            f"{table.file}: {table.describe(usable[0])} counts up, like a clock, which leaves too few channels. "
            "If it is a signal, list the columns in data_processing_feature_extraction.variables."
        )
    return usable[:variables]


def find_column(table: Table, variable: int | str) -> int:
    if isinstance(variable, int):
        if variable >= len(table.columns):
            raise UserError(
                f"{table.file} has {len(table.columns)} columns beside time, so none has the index {variable}."
            )
        return variable
    names = table.names or []
    if variable.lower() in (lowered := [name.lower() for name in names]):
        return lowered.index(variable.lower())
    fitting = [column for column, name in enumerate(names) if _same_name(variable, name)]
    if len(fitting) > 1:
        raise UserError(f"{table.file}: {variable!r} could be {' or '.join(map(table.describe, fitting))}.")
    if not fitting:
        found = f"Its columns are {', '.join(names)}." if names else "It has no header."
        raise UserError(f"{table.file} has no column {variable!r}.{suggestion(variable, names)} {found}")
    return fitting[0]


def _same_name(wanted: str, name: str) -> bool:
    """Spacing does not count, nor a unit that only one of them gives. A star at either end stands for any text."""
    (stem, unit), (other_stem, other_unit) = _stem_and_unit(wanted), _stem_and_unit(name)
    fits = other_stem.endswith(stem[1:]) if stem.startswith("*") else other_stem == stem
    fits |= stem.endswith("*") and other_stem.startswith(stem[:-1])
    return fits and (unit == other_unit or not (unit and other_unit))


def _stem_and_unit(name: str) -> tuple[str, str | None]:
    found = WITH_UNIT.fullmatch(re.sub(r"[\s_]", "", name.lower()))
    assert found
    return found[1], found[2]


def _same_columns(table: Table, first: Channels) -> list[int]:
    """By name where both files have distinct names, else by place."""
    chosen = first.chosen
    if table.names and first.names and len({name.lower() for name in first.names}) == len(first.names):
        return [find_column(table, first.names[column]) for column in chosen]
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
