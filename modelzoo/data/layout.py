"""Finds a dataset's recordings, and what their paths say about them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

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
    label: str  # Normal, Anomaly, a class, or the name of an extra set
    extra: bool = False
    group: str | None = None
    stratum: tuple[str, ...] = ()
    anomalous: bool = False  # and so never trained on


def find_recordings(root: Path, settings: Dataset, reporter: Reporter, classifies: bool = False) -> list[Recording]:
    """In name order, with numbers compared by value."""
    names = [name for name in visible_files(root) if match_path(("annotations/*",), name) is None]
    names.sort(key=natural_order)
    in_classes = any(match_path(TI_PATTERN, name) for name in names)
    patterns = settings.path_pattern or (
        TI_PATTERN if in_classes else (f"{{label}}/*{end}" for end in RECORDING_SUFFIXES)
    )
    patterns = tuple(patterns)
    labels = {} if classifies else {"normal": NORMAL, "anomaly": ANOMALY}
    labels |= {found.lower(): label for found, label in settings.labels.items()}
    spellings: dict[str, str] = {}
    recordings, left_out, unknown = [], [], dict[str, None]()
    for name in names:
        readable = name.lower().endswith(RECORDING_SUFFIXES)
        extra = next((key for key, globs in settings.extra_sets.items() if match_path(globs, name) is not None), None)
        fields = match_path(patterns, name)
        if readable and extra:
            recordings.append(Recording(root / name, name, extra, extra=True))
        elif readable and fields:
            label, group = fields.pop("label"), fields.pop("group", None)
            if label.lower() not in labels and not classifies:
                unknown[label] = None
                continue
            label = labels.get(label.lower(), label)
            label = spellings.setdefault(label.lower(), label)
            stratum = (*[label] * classifies, *(value.lower() for value in fields.values()))
            anomalous = label == ANOMALY and not classifies
            recordings.append(Recording(root / name, name, label, False, group and group.lower(), stratum, anomalous))
        elif fields or (readable and settings.path_pattern):
            left_out.append(name)
    if unknown:
        raise UserError(
            f"anomaly detection needs the labels {NORMAL} and {ANOMALY}, but the paths give {some_of(unknown, 12)}. "
            f"Say which each is with dataset.labels, as in {{healthy: {NORMAL}, worn: {ANOMALY}}}."
        )
    for name in settings.extra_sets.keys() - {recording.label for recording in recordings if recording.extra}:
        reporter.warn(f"no recording fits dataset.extra_sets.{name}.")
    if len(spellings) < 2 if classifies else NORMAL not in spellings.values():
        looked_for = ", ".join(settings.path_pattern) or f"classes/{'<label>' if classifies else NORMAL}/*"
        missing = "recordings of two classes" if classifies else f"{NORMAL} recordings"
        raise UserError(
            f"there are no {missing} ({', '.join(RECORDING_SUFFIXES[:-1])}) at {looked_for}. The dataset "
            f"holds {some_of(names) or 'no files'}. dataset.path_pattern describes other layouts."
        )
    if classifies and not (settings.path_pattern or in_classes):
        _refuse_nested_classes(recordings)
    if left_out:
        reporter.warn(f"these files fit no pattern or are of an unknown type, and are not used: {some_of(left_out)}.")
    return recordings


def _refuse_nested_classes(recordings: list[Recording]) -> None:
    """In good/day1/a.csv and in day1/good/a.csv, nothing says which folder is the class."""
    paths = [PurePosixPath(each.name) for each in recordings if not each.extra]
    if len({path.parent.parent for path in paths}) > 1:
        raise UserError(
            f"it is unclear which folder of {max(paths, key=lambda path: len(path.parts))} names the class. Say so "
            'with dataset.path_pattern, as in "{label}/{group}/*", or put the class folders in one named classes.'
        )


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


def class_names(recordings: Iterable[Recording]) -> tuple[str, ...]:
    """Sorted, as TI numbers them."""
    return tuple(sorted({recording.label for recording in recordings if not recording.extra}))
