"""Reads a text file, as people save them, to named columns of numbers."""

import gzip
import math
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import charset_normalizer
import numpy as np

from codegen.ir import Array
from modelzoo.data.archive import most_unpacked_bytes
from modelzoo.data.clock import CLOCK_NAME, Clock, clock_of_stamps, counts_up, measured_clock
from modelzoo.data.dialect import Dialect, is_comment, sniff, split_cells
from modelzoo.data.numerals import decimal_mark, to_number
from modelzoo.data.table import Table
from modelzoo.errors import UserError

ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # rows of digits are too little to tell any others by
MONITOR_STAMP = re.compile(r"\d\d:\d\d:\d\d\.\d+ -> ")  # of the Arduino serial monitor
LONGEST_GAP = 10  # rows of bare separators; more are missing samples, not spacing
MOST_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class TextTable(Table):
    lines: list[str]
    dialect: Dialect
    decimal: str | None
    parsed: dict[int, Array] = field(default_factory=dict)  # by the file's columns

    def values(self, chosen: list[int]) -> Array:
        wanted = [self.columns[index] for index in chosen]
        # The time column is wanted next, and costs little in the same pass.
        for columns in dict.fromkeys((tuple({*wanted, *self._clock_columns(numeric=True)[:1]}), tuple({*wanted}))):
            if not self.parsed.keys() >= {*wanted}:
                self._parse_quickly(columns)
        if self.parsed.keys() >= {*wanted}:
            return np.stack([self.parsed[column] for column in wanted], axis=1, dtype=np.float64)
        return self._values_by_row(chosen)

    def _parse_quickly(self, columns: tuple[int, ...]) -> None:
        """Does nothing to a table that needs more care."""
        body, separator = self.lines[self.dialect.first_row :], self.dialect.separator
        cells = [row[column] for row in self.dialect.sample for column in columns]
        if (
            "".join(body).count(separator) != len(body) * (len(self.dialect.numeric) - 1)
            or self._decimal_mark(cells) != "."
        ):
            return
        for kind in (np.int64, np.float64)["." in "".join(cells) :]:  # whole numbers take half the time
            with suppress(ValueError):
                values = np.loadtxt(body, kind, delimiter=separator, usecols=columns, ndmin=2, comments=None)
                if np.isfinite(values).all() and len(body) - len(values) <= LONGEST_GAP:
                    self.parsed.update(zip(columns, values.T, strict=True))
                return

    def _clock_columns(self, numeric: bool) -> list[int]:
        header = self.dialect.header
        named = [at for at, name in enumerate(header) if CLOCK_NAME.search(name)] if header else [0]
        return [at for at in named if self.dialect.numeric[at] == numeric]

    def _decimal_mark(self, cells: Iterable[str]) -> str | None:
        return self.decimal or decimal_mark(cells, commas_expected=self.dialect.separator == ";")

    def texts(self, column: int) -> list[str]:
        return [cells[0] for cells in self._cells([self.columns[column]]).values()]

    def clock(self, rows: Array | slice) -> Clock | None:
        times, name = self._times
        if times is None:
            return None
        return measured_clock(times[rows], name) if times.dtype.kind == "f" else clock_of_stamps(times[rows].tolist())

    @cached_property
    def _times(self) -> tuple[Array | None, str]:
        """The time column and its name. Numbers are preferred to dates, which are often coarse."""
        header, numeric = self.dialect.header, self.dialect.numeric
        if not header and (np.diff([to_number(row[0], ".") for row in self.dialect.sample]) < 0).sum() > 2:
            return None, ""  # plainly a signal, and not worth reading twice
        for column in (*self._clock_columns(numeric=True), *self._clock_columns(numeric=False)):
            alone = replace(self, names=header and [header[column]], columns=[column])
            with suppress(UserError):  # a damaged time column spoils no channel
                times = alone.values([0])[:, 0] if numeric[column] else np.array(alone.texts(0))
                if not numeric[column] or header or counts_up(times):
                    return times, alone.describe(0)
        return None, ""

    def _cells(self, wanted: list[int]) -> dict[int, list[str]]:
        """By line number."""
        rows, width, gap = {}, len(self.dialect.numeric), 0
        for number, line in enumerate(self.lines[self.dialect.first_row :], self.dialect.first_row + 1):
            cells = split_cells(line, self.dialect.separator)
            gap += (len(cells) > 1 or width == 1) and not any(cells)
            if any(cells) and not is_comment(line):
                if gap > LONGEST_GAP:
                    raise UserError(
                        f"{self.file}, line {number}: the {gap} rows before it are empty. Cut the file at the gap."
                    )
                gap = 0
                if any(cells[width:]) or len(cells) <= max(wanted):
                    raise UserError(f"{self.file}, line {number}: {len(cells)} cells, where other rows have {width}.")
                rows[number] = [cells[column] for column in wanted]
        return rows

    def _values_by_row(self, chosen: list[int]) -> Array:
        """Slower, but it takes quotes, commas in numbers and empty rows, and can name the line at fault."""
        rows = self._cells([self.columns[index] for index in chosen])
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


def read_text_table(path: Path, name: str, decimal: str | None) -> Table:
    lines = read_lines(path)
    if lines and MONITOR_STAMP.match(lines[len(lines) // 2]):
        lines = [MONITOR_STAMP.sub("", line, 1) for line in lines]
    if not (dialect := sniff(lines, decimal)):
        raise UserError(f"{name} holds no rows of numbers. Save it as CSV, or leave it out.")
    header = dialect.header
    columns = [column for column in range(len(dialect.numeric)) if not header or "time" not in header[column].lower()]
    names = header and [header[column] or f"column {column + 1}" for column in columns]
    return TextTable(name, names, columns, [dialect.numeric[column] for column in columns], lines, dialect, decimal)


def read_lines(path: Path) -> list[str]:
    decoded = charset_normalizer.from_bytes(read_bytes(path), cp_isolation=ENCODINGS, threshold=math.inf)
    return str(decoded.best() or "").splitlines()


def read_bytes(path: Path) -> bytes:
    """Unpacked, if it is gzipped."""
    size = path.stat().st_size
    if size > MOST_BYTES:
        raise UserError(f"{path} is over {MOST_BYTES >> 30} GB. Cut it into shorter files.")
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    room = min(MOST_BYTES, most_unpacked_bytes(size))
    try:
        with gzip.open(path) as stream:
            content = stream.read(room + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file. Get it again.") from error
    if len(content) > room:
        raise UserError(f"{path} unpacks to over {room >> 20:,} MB. Cut it into shorter files.")
    return content
