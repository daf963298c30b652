"""Numbers as spreadsheets write them."""

import math
import re
from collections.abc import Iterable

# Wider than what `to_number` takes, so that an odd column of numbers is reported and not passed over as text.
NUMERAL = re.compile(
    r"[-+\u2212(]?([.,]?\d[\d.,'\u00a0\u202f]*( \d{3})*(e[-+]?\d+)?[-)]?|nan|inf(inity)?)", re.IGNORECASE
)
PLAIN = str.maketrans("\u2212", "-", "'\u00a0\u202f ")
BY_MARK = {".": PLAIN | str.maketrans("", "", ","), ",": PLAIN | str.maketrans(",", ".", ".")}


def is_numeral(cell: str) -> bool:
    return NUMERAL.fullmatch(cell) is not None


def to_number(cell: str, mark: str) -> float:
    """NaN where it is none."""
    try:
        return float(cell.translate(BY_MARK[mark])) if is_numeral(cell) else math.nan
    except ValueError:
        return math.nan


def decimal_mark(cells: Iterable[str], commas_expected: bool) -> str | None:
    """None where 1,382 could be either. So could 1.382, but only in a file of a kind that has decimal commas."""
    numerals = [cell for cell in cells if is_numeral(cell)]

    def decimals_follow(mark: str) -> bool:
        thousands = re.compile(rf"\D?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d+)?")
        return any(mark in cell and not thousands.fullmatch(cell) for cell in numerals)

    certain = [mark for mark in ".," if decimals_follow(mark)]
    if certain:
        return certain[0] if len(certain) == 1 else None
    doubtful = ".," if commas_expected else ","
    return None if any(mark in cell for cell in numerals for mark in doubtful) else "."
