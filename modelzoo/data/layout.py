"""Finds a dataset's recordings, and what their paths or lists say about them."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from codegen.ir import Array
from modelzoo.config.schema import Dataset
from modelzoo.data.formats import KINDS, is_recording
from modelzoo.data.manifests import Entry, is_manifest, listed_entries, table_entries
from modelzoo.data.patterns import match_path
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

NORMAL, ANOMALY = "Normal", "Anomaly"
TI_PATTERN, FOLDER_PATTERN = ("classes/{label}/**/*",), ("{label}/*",)
LITTER = ("__macosx", "thumbs.db", "desktop.ini", "readme.txt", "readme.md", "license.txt")
SPLIT_ENDING = r"(ing)?([ _-]?(data|set|files))?"
SPLIT_FOLDER = re.compile(rf"(train|test|val|valid|validation){SPLIT_ENDING}", re.IGNORECASE)


@dataclass(frozen=True)
class Recording:
    path: Path
    name: str  # relative to the dataset, with forward slashes; a part of a file adds its first row
    label: str  # Normal, Anomaly, a class, or the name of an extra set
    extra: bool = False
    group: str | None = None
    stratum: tuple[str, ...] = ()
    anomalous: bool = False  # and so never trained on
    held_out: bool = False  # by the dataset's own list
    rows: Array | None = field(default=None, compare=False)  # where it is only a part of the file

    @property
    def file(self) -> str:
        return self.name if self.rows is None else self.name.rpartition(", row ")[0]


def find_recordings(
    location: Path, settings: Dataset, reporter: Reporter, classifies: bool | None = False
) -> list[Recording]:
    """In name order, with numbers compared by value. While the task is unknown, any number of classes will do."""
    root, names = dataset_files(location)
    recordings = _recordings(root, names, settings, reporter, classifies is not False)
    for name in settings.extra_sets.keys() - {recording.label for recording in recordings if recording.extra}:
        reporter.warn(f"no recording fits dataset.extra_sets.{name}.")
    labels = class_names(recordings)
    if NORMAL not in labels if classifies is False else len(labels) < 1 + bool(classifies):
        looked_for = ", ".join(settings.path_pattern) or f"classes/{'<label>' if classifies else NORMAL}/*"
        missing = "recordings of two classes" if classifies else f"{NORMAL} recordings"
        raise UserError(
            f"there are no {missing} ({KINDS}) at {looked_for}. The dataset "
            f"holds {some_of(names) or 'no files'}. dataset.path_pattern describes other layouts."
        )
    return recordings


def dataset_files(location: Path) -> tuple[Path, list[str]]:
    """The root, and the names under it."""
    if location.is_file():
        return location.parent, [location.name]
    names = (name for name in visible_files(location) if match_path(("annotations/*",), name) is None)
    return location, sorted(names, key=natural_order)


def _recordings(
    root: Path, names: list[str], settings: Dataset, reporter: Reporter, classifies: bool
) -> list[Recording]:
    extra = {
        name: key
        for key, globs in reversed(settings.extra_sets.items())
        for name in names
        if match_path(globs, name) is not None and is_recording(root / name)
    }
    labels = {} if classifies else {"normal": NORMAL, "anomaly": ANOMALY}
    labels |= {found.lower(): label for found, label in settings.labels.items()}
    entries = find_entries(root, names, extra, settings, reporter, one_class_level=classifies)
    unknown = dict.fromkeys(entry.label for entry in entries if entry.label.lower() not in labels)
    if unknown and not classifies:
        raise UserError(
            f"anomaly detection needs the labels {NORMAL} and {ANOMALY}, but the paths give {some_of(unknown, 12)}. "
            f"Say which each is with dataset.labels, as in {{healthy: {NORMAL}, worn: {ANOMALY}}}."
        )
    spellings: dict[str, str] = {}
    recordings = [Recording(root / name, name, key, extra=True) for name, key in extra.items()]
    for entry in entries:
        label = labels.get(entry.label.lower(), entry.label)
        label = spellings.setdefault(label.lower(), label)
        recordings.append(
            Recording(
                root / entry.file,
                entry.file if entry.rows is None else f"{entry.file}, row {entry.rows[0] + 1}",
                label,
                group=entry.group.lower() if entry.group else None,
                stratum=(*[label] * classifies, *(value.lower() for value in entry.fields)),
                anomalous=label == ANOMALY and not classifies,
                held_out=entry.held_out,
                rows=entry.rows,
            )
        )
    taught = {each.label for each in recordings if not each.held_out}
    if classifies and (untaught := dict.fromkeys(each.label for each in recordings if each.label not in taught)):
        reporter.warn(f"these labels occur only in the listed test set, and are reported apart: {some_of(untaught)}.")
        recordings = [replace(each, extra=True) if each.label in untaught else each for each in recordings]
    return sorted(recordings, key=lambda each: natural_order(each.name))


def find_entries(
    root: Path,
    names: list[str],
    passed_over: Iterable[str],
    settings: Dataset,
    reporter: Reporter,
    one_class_level: bool,
) -> list[Entry]:
    """From a list if there is one, else from the paths and the tables' own columns."""
    skipped = {*passed_over, *filter(is_manifest, names)}
    candidates = [name for name in names if name not in skipped]
    if not settings.path_pattern and (listed := listed_entries(root, names, settings, reporter)):
        if unlisted := [name for name in candidates if name not in listed and is_recording(root / name)]:
            reporter.warn(f"the list of labels lacks these recordings, so they are not used: {some_of(unlisted)}.")
        return [listed[name] for name in candidates if name in listed]
    readable = dict.fromkeys(name for name in candidates if is_recording(root / name))
    one_table = len(readable) == 1 and "/" not in next(iter(readable))
    if not settings.path_pattern and (settings.label_column or one_table):
        return [entry for name in readable for entry in table_entries(root, Entry(name, ""), settings)]
    in_classes = any(match_path(TI_PATTERN, name) for name in names)
    patterns = settings.path_pattern or (TI_PATTERN if in_classes else FOLDER_PATTERN)
    tested = _in_test_folders(readable)
    entries, left_out, described = [], [], bool(settings.path_pattern) or in_classes
    for name in candidates:
        fields = match_path(patterns, name)
        if name in readable and fields is not None:
            label, group = fields.pop("label", ""), fields.pop("group", None)
            entries.append(Entry(name, label, group, tuple(fields.values()), name in tested))
        elif name in readable or fields is not None:
            left_out.append(name)
    if one_class_level and not described:
        _refuse_nested_classes(entries)
        if len(labels := {each.label for each in entries}) > 1 and all(map(SPLIT_FOLDER.fullmatch, labels)):
            raise UserError(
                f"the folders {some_of(sorted(labels))} are splits, not classes. Say what names the class with "
                'dataset.path_pattern, as in "{label}_*".'
            )
    if left_out and entries:
        reporter.warn(f"these files fit no pattern or are of an unknown type, and are not used: {some_of(left_out)}.")
    if settings.label_column or settings.group_column:
        return [part for entry in entries for part in table_entries(root, entry, settings)]
    return entries


def _in_test_folders(names: Collection[str]) -> set[str]:
    """Only beside training folders is one named test a part of the split."""
    trained, tested = (
        {name for name in names if re.search(rf"(?i)(^|/){side}{SPLIT_ENDING}/", name)} for side in ("train", "test")
    )
    return tested - trained if trained else set()


def _refuse_nested_classes(entries: list[Entry]) -> None:
    """In good/day1/a.csv and in day1/good/a.csv, nothing says which folder is the class."""
    paths = [PurePosixPath(each.file) for each in entries]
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
