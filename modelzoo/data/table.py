"""Reads one recording, as people save them, to named columns of numbers."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np

from codegen.ir import Array
from modelzoo.data.dialect import Dialect, is_comment, sniff, split_cells
from modelzoo.data.numerals import decimal_mark, to_number
from modelzoo.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # rows of digits are too little to tell any others by
MONITOR_STAMP = re.compile(r"\d\d:\d\d:\d\d\.\d+ -> ")  # of the Arduino serial monitor
LONGEST_GAP = 10  # rows of bare separators; more are missing samples, not spacing


@dataclass(frozen=True, eq=False)
class Table:
    """A file's columns, but for those with "time" in their name."""

    file: str
    names: list[str] | None
    columns: list[int]  # where each stands in the file
    numeric: list[bool]

    def values(self, chosen: list[int]) -> Array:
        """(rows, len(chosen)), all finite."""
        raise NotImplementedError

    def describe(self, column: int) -> str:
        return self.names[column] if self.names else f"column {self.columns[column] + 1}"


@dataclass(frozen=True, eq=False)
class ArrayTable(Table):
    array: Array

    def values(self, chosen: list[int]) -> Array:
        values = self.array[:, [self.columns[index] for index in chosen]].astype(np.float64)
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            raise UserError(f"{self.file}, row {row + 1}: {self.describe(chosen[column])} is not a finite number.")
        return values


@dataclass(frozen=True, eq=False)
class TextTable(Table):
    lines: list[str]
    dialect: Dialect
    decimal: str | None

    def values(self, chosen: list[int]) -> Array:
        body, separator = self.lines[self.dialect.first_row :], self.dialect.separator
        wanted = [self.columns[index] for index in chosen]
        regular = "".join(body).count(separator) == len(body) * (len(self.dialect.numeric) - 1)
        if regular and self._decimal_mark(row[column] for row in self.dialect.sample for column in wanted) == ".":
            with suppress(ValueError):
                values = np.loadtxt(body, delimiter=separator, usecols=wanted, ndmin=2, comments=None)
                if np.isfinite(values).all():
                    return values
        return self._values_by_row(chosen)

    def _decimal_mark(self, cells: Iterable[str]) -> str | None:
        return self.decimal or decimal_mark(cells, commas_expected=self.dialect.separator == ";")

    def _values_by_row(self, chosen: list[int]) -> Array:
        """Slower, but it takes quotes, commas in numbers and empty rows, and can name the line at fault."""
        rows, width, wanted = {}, len(self.dialect.numeric), [self.columns[index] for index in chosen]
        gap = 0
        for number, line in enumerate(self.lines[self.dialect.first_row :], self.dialect.first_row + 1):
            cells = split_cells(line, self.dialect.separator)
            gap += len(cells) > 1 and not any(cells)
            if any(cells) and not is_comment(line):
                if gap > LONGEST_GAP:
                    raise UserError(
                        f"{self.file}, line {number}: the {gap} rows before it are empty. Cut the file at the gap."
                    )
                gap = 0
                if any(cells[width:]) or len(cells) <= max(wanted):
                    raise UserError(f"{self.file}, line {number}: {len(cells)} cells, where other rows have {width}.")
                rows[number] = [cells[column] for column in wanted]
        if not (mark := self._decimal_mark(cell for row in rows.values() for cell in row)):
            number, cell = next((n, cell) for n, row in rows.items() for cell in row if "," in cell or "." in cell)
            raise UserError(
                f"{self.file}, line {number}: it is unclear which mark starts the decimals in numbers like {cell}. "
                'Set dataset.decimal to "," or ".".'
            )
        values = np.array([[to_number(cell, mark) for cell in row] for row in rows.values()])
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            number = list(rows)[row]
            found = f"{rows[number][column]!r:.40}" if rows[number][column] else "empty"
            raise UserError(
                f"{self.file}, line {number}: {self.describe(chosen[column])} is {found}, not a finite number. "
                "Mend the row, or cut the file there."
            )
        return values


def read_table(path: Path, name: str, channels: int, decimal: str | None) -> Table:
    if path.suffix.lower() == ".pkl":
        raise UserError(f"{name} is a pickle, and loading one can run any code. Save it as CSV or .npy.")
    if path.suffix.lower() == ".npy":
        return _read_array(path, name, channels)
    lines = read_lines(path)
    if lines and MONITOR_STAMP.match(lines[len(lines) // 2]):
        lines = [MONITOR_STAMP.sub("", line, 1) for line in lines]
    if not (dialect := sniff(lines, decimal)):
        raise UserError(f"{name} holds no rows of numbers. Remove it from the dataset, or save it as CSV.")
    header = dialect.header
    columns = [column for column in range(len(dialect.numeric)) if not header or "time" not in header[column].lower()]
    names = header and [header[column] or f"column {column + 1}" for column in columns]
    return TextTable(name, names, columns, [dialect.numeric[column] for column in columns], lines, dialect, decimal)


def read_lines(path: Path) -> list[str]:
    return str(charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=math.inf).best() or "").splitlines()


def _read_array(path: Path, name: str, channels: int) -> Table:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise UserError(f"{name} is not a whole .npy file of plain numbers.") from error
    if not isinstance(array, np.ndarray) or array.ndim not in (1, 2) or array.dtype.kind not in "iuf" or not array.size:
        raise UserError(f"{name} must hold real numbers, as rows or as rows by columns.")
    array = array.reshape(len(array), -1)
    # As in TI's format, the first column is time, unless that would leave too few.
    columns = list(range(array.shape[1] > channels, array.shape[1]))
    return ArrayTable(name, None, columns, [True] * len(columns), array)
