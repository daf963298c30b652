"""Finds a dataset's recordings, and what their paths say about them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from modelzoo.config.schema import Dataset
from modelzoo.data.patterns import match_path
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

NORMAL, ANOMALY = "Normal", "Anomaly"
TI_PATTERN = ("classes/{label}/**/*",)
LITTER = ("__macosx", "thumbs.db", "desktop.ini", "readme.txt", "readme.md", "license.txt")
AUDIO_SUFFIXES = (".wav", ".flac")
RECORDING_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy", *AUDIO_SUFFIXES, ".pkl")


@dataclass(frozen=True)
class Recording:
    path: Path
    name: str  # relative to the dataset, with forward slashes
    label: str  # Normal, Anomaly or the name of an extra set
    extra: bool = False
    group: str | None = None
    stratum: tuple[str, ...] = ()


def find_recordings(root: Path, settings: Dataset, reporter: Reporter) -> list[Recording]:
    """In name order, with numbers compared by value."""
    names = [name for name in visible_files(root) if match_path(("annotations/*",), name) is None]
    names.sort(key=natural_order)
    in_classes = any(match_path(TI_PATTERN, name) for name in names)
    patterns = settings.path_pattern or (
        TI_PATTERN if in_classes else (f"{{label}}/*{end}" for end in RECORDING_SUFFIXES)
    )
    patterns = tuple(patterns)
    labels = {"normal": NORMAL, "anomaly": ANOMALY} | {found.lower(): label for found, label in settings.labels.items()}
    recordings, left_out, unknown = [], [], dict[str, None]()
    for name in names:
        readable = name.lower().endswith(RECORDING_SUFFIXES)
        extra = next((key for key, globs in settings.extra_sets.items() if match_path(globs, name) is not None), None)
        fields = match_path(patterns, name)
        if readable and extra:
            recordings.append(Recording(root / name, name, extra, extra=True))
        elif readable and fields:
            label, group = fields.pop("label"), fields.pop("group", None)
            if label.lower() not in labels:
                unknown[label] = None
                continue
            stratum = tuple(value.lower() for value in fields.values())
            recordings.append(
                Recording(root / name, name, labels[label.lower()], False, group and group.lower(), stratum)
            )
        elif fields or (readable and settings.path_pattern):
            left_out.append(name)
    if unknown:
        raise UserError(
            f"anomaly detection needs the labels {NORMAL} and {ANOMALY}, but the paths give {some_of(unknown, 12)}. "
            f"Say which each is with dataset.labels, as in {{healthy: {NORMAL}, worn: {ANOMALY}}}."
        )
    for name in settings.extra_sets.keys() - {recording.label for recording in recordings if recording.extra}:
        reporter.warn(f"no recording fits dataset.extra_sets.{name}.")
    if not any(recording.label == NORMAL for recording in recordings):
        looked_for = ", ".join(settings.path_pattern) or f"classes/{NORMAL}/*"
        raise UserError(
            f"there are no {NORMAL} recordings ({', '.join(RECORDING_SUFFIXES[:-1])}) at {looked_for}. The dataset "
            f"holds {some_of(names) or 'no files'}. dataset.path_pattern describes other layouts."
        )
    if left_out:
        reporter.warn(f"these files fit no pattern or are of an unknown type, and are not used: {some_of(left_out)}.")
    return recordings


def visible_files(root: Path) -> list[str]:
    names, seen = [], set()
    for folder, subfolders, files in os.walk(root, followlinks=True, onerror=_refuse):
        seen.add(Path(folder).resolve())
        subfolders[:] = [
            name for name in sorted(subfolders) if _visible(name) and Path(folder, name).resolve() not in seen
        ]
        names += [Path(folder, name).relative_to(root).as_posix() for name in files if _visible(name)]
    return names


def _refuse(error: OSError) -> None:
    raise error


def _visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in LITTER


def natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name.lower()), name
