"""The one error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Names what is wrong, where, and what to do about it."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence with a leading space, or nothing."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def some_of(names: Iterable[object], most: int = 3) -> str:
    listed = list(map(str, names))
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")
