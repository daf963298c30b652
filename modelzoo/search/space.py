"""A space of configs. A key with a dot lists its values, and any other key lists alternative spaces."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

from modelzoo.config.names import FEATURES, Sections
from modelzoo.errors import UserError

SEARCHED = {"features": FEATURES, FEATURES: FEATURES, "training": "training"}
MOST_DEPTH = 8
Space = Mapping[str, Any]
Choice = dict[str, Any]  # a value for each dotted key
Pick = Callable[[str, int], int]  # from an axis's path and its number of options, to one of them


def _options(space: Space) -> Iterator[tuple[str, list[Any]]]:
    return ((key, value if isinstance(value, list) else [value]) for key, value in space.items())


def check_space(space: Space, depth: int = 0) -> None:
    for key, options in _options(space):
        if not options:
            raise UserError(f"sweep.space: {key} lists nothing.")
        if "." in key and key.partition(".")[0] not in SEARCHED:
            raise UserError(
                f"sweep.space: {key} cannot vary, or the scores could not be compared. "
                "Only features.* and training.* can."
            )
        if key.count(".") > 1 and not key.startswith("training.model_parameters."):
            raise UserError(
                f"sweep.space: there is no key {key}. List each value, as in training.batch_size: [16, 64]."
            )
        for option in options * ("." not in key):
            if not isinstance(option, dict) or depth == MOST_DEPTH:
                raise UserError(
                    f"sweep.space: {key} needs its section, as in training.batch_size; or else it must list spaces, "
                    f"at most {MOST_DEPTH} deep."
                )
            check_space(option, depth + 1)


def values(space: Space) -> Iterator[tuple[str, Any]]:
    """Each dotted key, with each value that it may take."""
    for key, options in _options(space):
        for option in options:
            yield from [(key, option)] if "." in key else values(option)


def size(space: Space) -> int:
    return math.prod(len(options) if "." in key else sum(map(size, options)) for key, options in _options(space))


def grid(space: Space) -> Iterator[Choice]:
    """The first key changes slowest."""
    axes = (
        [{key: value} for value in options] if "." in key else [choice for each in options for choice in grid(each)]
        for key, options in _options(space)
    )
    return ({key: value for part in parts for key, value in part.items()} for parts in product(*axes))


def draw(space: Space, pick: Pick, path: str = "") -> Choice:
    choice: Choice = {}
    for key, options in _options(space):
        at = pick(path + key, len(options)) if len(options) > 1 else 0
        choice |= {key: options[at]} if "." in key else draw(options[at], pick, f"{path}{key}[{at}]/")
    return choice


def applied(base: Sections, choice: Choice) -> Sections:
    """Another model does not inherit the config's sizes."""
    sections = {name: dict(section) for name, section in base.items()}
    training = sections.setdefault("training", {})
    if (
        str(choice.get("training.model_name", training.get("model_name"))).lower()
        != str(training.get("model_name")).lower()
    ):
        training.pop("model_parameters", None)
        training.pop("model_file", None)
    for dotted, value in choice.items():
        name, key, *inner = dotted.split(".", 2)
        section = sections.setdefault(SEARCHED[name], {})
        section[key] = {**(section.get(key) or {}), inner[0]: value} if inner else value
    return sections
