"""Path patterns, such as `fan_{speed}_{label}/*.csv`."""

import re
from functools import cache

WILDCARDS = {"**/": "(?:[^/]*/)*", "*": "[^/]*", "?": "[^/]"}
MAX_WILDCARDS = 12


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Matches the end of a path, in any letter case, so a wrapping folder changes nothing. A first / is the root."""
    pieces = re.split(r"(\*\*/|\*+|\?|\{\w+\})", pattern.replace("\\", "/").removeprefix("./"))
    if len(pieces) // 2 > MAX_WILDCARDS:
        raise ValueError(f"{pattern!r} has more than {MAX_WILDCARDS} wildcards and fields")
    expression = ""
    for literal, token in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        expression += re.escape(literal)
        expression += f"(?P<{token[1:-1]}>[^/]+?)" if token.startswith("{") else WILDCARDS.get(token, token and "[^/]*")
    try:
        return re.compile(f"^{expression[1:]}$" if expression[:1] == "/" else f"(?:^|/){expression}$", re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"{pattern!r} repeats a field, or starts one with a digit") from error


def match_path(patterns: tuple[str, ...], path: str) -> dict[str, str] | None:
    """The fields of the first pattern that fits."""
    return next((found.groupdict() for pattern in patterns if (found := compile_pattern(pattern).search(path))), None)
