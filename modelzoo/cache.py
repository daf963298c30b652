"""Results kept between runs, named by what they were made from. Deleting any of it loses only time."""

import hashlib
import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

PACKAGES = ("codegen", "configs", "feature_extraction", "firmware_templates", "modelzoo", "targets")


def cache_root() -> Path:
    return Path(os.environ.get("MODELZOO_CACHE") or user_cache_path("mcu-modelzoo")).absolute()


def content_key(*parts: object) -> str:
    """The parts must have a `repr` that shows their whole value."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def file_key(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def code_key() -> str:
    """Changes with our own code, so that an upgrade never reuses what the old code computed."""
    root = Path(__file__).parents[1]
    files = (path for package in PACKAGES for path in sorted((root / package).rglob("*.*")))
    return content_key([file_key(path) for path in files if path.suffix in (".py", ".j2", ".yaml")])


def cache_entry(kind: str, key: str) -> Path:
    return cache_root() / kind / key


def cached_folder(kind: str, key: str, fill: Callable[[Path], None], resumable: bool = False) -> Path:
    """The entry appears whole or not at all. With `resumable`, `fill` finds what an interrupted call left."""
    entry = cache_entry(kind, key)
    entry.parent.mkdir(parents=True, exist_ok=True)
    partial = entry.with_suffix(".partial")
    with FileLock(entry.with_suffix(".lock")):
        if not entry.is_dir():
            if not resumable:
                shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(exist_ok=True)
            try:
                fill(partial)
                partial.rename(entry)
            finally:
                if not resumable:
                    shutil.rmtree(partial, ignore_errors=True)
    return entry
