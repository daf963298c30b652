"""The presets, models and examples that ship with the package."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from modelzoo.errors import UserError, suggestion

ROOT = Path(__file__).parents[1]  # not by import, where a user's own examples.py would come first


def _read(name: str) -> Any:
    return yaml.safe_load((ROOT / "configs" / name).read_bytes())


@cache
def feature_presets() -> dict[str, dict[str, Any]]:
    return dict(_read("feature_presets.yaml")["presets"])


@cache
def model_definitions() -> dict[str, dict[str, Any]]:
    return dict(_read("models.yaml"))


@cache
def sweep_spaces() -> dict[str, dict[str, Any]]:
    return dict(_read("sweep_spaces.yaml"))


def example_folders() -> dict[str, Path]:
    return {readme.parent.name: readme.parent for readme in sorted((ROOT / "examples").glob("*/README.md"))}


def example_files(name: str) -> list[Path]:
    folder = example_folders()[known_name(name, example_folders(), "example")]
    return sorted([*folder.glob("*.yaml"), folder / "README.md"])


def known_name(name: str, entries: Mapping[str, object], kind: str) -> str:
    """`name` as the catalogue spells it."""
    for known in entries:
        if known.lower() == name.lower():
            return known
    raise UserError(f"there is no {kind} {name!r}.{suggestion(name, entries)} `modelzoo list {kind}s` shows them all.")
