"""Users' text in the CSV files that we write."""

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: str, guard: str = "'") -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return guard + cell if cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS) else cell
