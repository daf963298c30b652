"""Finds the shape of a text table: its separator, its header and where its rows begin."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from modelzoo.data.numerals import is_numeral

SEPARATORS = "\t;|, "  # the first that fits wins, because the later ones also occur inside numbers
SAMPLE_LINES = 20


@dataclass(frozen=True)
class Dialect:
    separator: str
    numeric: list[bool]  # for each column
    header: list[str] | None
    first_row: int
    sample: list[list[str]]


def split_cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line.strip(" ")[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def is_comment(line: str) -> bool:
    """A spreadsheet's #N/A or #DIV/0! starts a damaged row, not a comment."""
    return re.match(r"\s*(```|#(?!N/A|[A-Z/0]+[!?]))", line) is not None


def sniff(lines: list[str], decimal: str | None) -> Dialect | None:
    """None where the lines hold no table of numbers. Titles come first, so the later half is sampled."""
    filled = [line for line in lines[len(lines) // 2 :: 1 + len(lines) // (4 * SAMPLE_LINES)] if re.search(r"\d", line)]
    sample = [line for line in filled if not is_comment(line)][:SAMPLE_LINES]

    def splits_into_numbers(separator: str) -> bool:
        rows = [split_cells(line, separator) for line in sample if separator in line]
        return separator != decimal and 2 * sum(any(map(is_numeral, row[1:] or [""])) for row in rows) > len(sample)

    def halves_numbers(line: str) -> bool:
        return re.search(r"\d,\d+ +-?\d+,\d", line) is not None

    candidates = SEPARATORS.replace(",", "") if all(map(halves_numbers, sample)) else SEPARATORS
    separator = next(
        filter(splits_into_numbers, candidates), "," if decimal != "," and all("," in s for s in sample) else "\t"
    )
    rows = [split_cells(line, separator) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    rows = [row for row in rows if len(row) == width]
    numeric = [2 * sum(is_numeral(row[column]) for row in rows) > len(rows) for column in range(width)]
    if not any(numeric):
        return None
    first_row, header = _find_start(lines, separator, numeric)
    # A named column that is empty is a dead channel. Passing over it would put the next one in its place.
    dead = [bool(header and header[column]) and not any(row[column] for row in rows) for column in range(width)]
    return Dialect(separator, [a or b for a, b in zip(numeric, dead, strict=True)], header, first_row, rows)


def _find_start(lines: list[str], separator: str, numeric: list[bool]) -> tuple[int, list[str] | None]:
    """The index of the first row of data, and the header among the titles, comments and units above it."""
    columns = [column for column, is_number in enumerate(numeric) if is_number]
    above: list[list[str]] = []
    for index, line in enumerate(lines):  # noqa: B007
        cells = split_cells(line.removeprefix("#") if is_comment(line) else line, separator)
        numbers = sum(is_numeral(cells[column]) for column in columns) if len(cells) > columns[-1] else 0
        # A damaged row is data too: it must be reported, not taken for a title.
        begins_late = (
            numbers
            and above
            and all(above[-1])
            and len(above[-1]) == len(cells)
            and numbers == sum(bool(cells[at]) for at in columns)
        )
        if (2 * numbers >= len(columns) or begins_late) and not is_comment(line):
            break
        if any(cells):
            above.append(cells)
    candidates = [
        cells
        for cells in above[-2:]
        if columns[-1] < len(cells) <= len(numeric) + 1 and 2 * sum(map(bool, cells)) > len(columns)
    ]
    # Of names and the units below them, the names are the more varied.
    header = max(candidates, key=lambda cells: len(set(cells) - {""}), default=None)
    return index, header and [*header, *[""] * len(numeric)][: len(numeric)]
