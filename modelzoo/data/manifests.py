"""Labels and groups that a list gives, or a table's own columns, where paths do not."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path, PurePosixPath

import numpy as np

from codegen.ir import Array
from modelzoo.config.schema import Dataset
from modelzoo.data.columns import find_column
from modelzoo.data.dialect import SEPARATORS, is_comment, split_cells
from modelzoo.data.formats import read_table
from modelzoo.data.text_table import read_bytes, read_lines
from modelzoo.errors import UserError
from modelzoo.reporter import Reporter

LABELS_CSV, EDGE_IMPULSE_LABELS = "labels.csv", "info.labels"
PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path")
SPLIT_COLUMNS = ("split", "set", "subset")
LABEL_COLUMNS, GROUP_COLUMNS = ("label", "class"), ("group", "machine", "machine_id", "device_id")


@dataclass(frozen=True)
class Entry:
    """A recording, with its label as the dataset spells it."""

    file: str
    label: str
    group: str | None = None
    fields: tuple[str, ...] = ()  # what else its path says
    held_out: bool = False
    rows: Array | None = field(default=None, compare=False)  # where it is only a part of the file


def is_manifest(name: str) -> bool:
    return PurePosixPath(name).name.lower() in (LABELS_CSV, EDGE_IMPULSE_LABELS)


def listed_entries(root: Path, names: list[str], settings: Dataset, reporter: Reporter) -> dict[str, Entry]:
    """By file. A list only ever picks among `names`, so it cannot reach outside the dataset."""
    known, entries = {name.lower(): name for name in names} | {name: name for name in names}, dict[str, Entry]()
    spellings: dict[tuple[str, str], tuple[str, ...]] = {}
    for manifest in filter(is_manifest, names):
        path = root / manifest
        is_csv = path.name.lower() == LABELS_CSV
        for place, entry in _csv_rows(path, manifest, settings, reporter) if is_csv else _edge_impulse(path, manifest):
            parts, folder = PurePosixPath(entry.file.replace("\\", "/")).parts, PurePosixPath(manifest).parent
            # The list may have been written from another folder, or on another computer.
            tails = (folder.joinpath(*parts[start:]).as_posix() for start in range(len(parts)))
            file = next(filter(None, (known.get(tail) or known.get(tail.lower()) for tail in tails)), None)
            if file is None:
                raise UserError(f"{place}: there is no file {entry.file}. Remove the row, or mend its path.")
            if not entry.label:
                raise UserError(f"{place}: {entry.file} has no single label. Give it one, or remove it from the list.")
            first = entries.setdefault(file, replace(entry, file=file))
            if spellings.setdefault((manifest, file), parts) != parts:
                raise UserError(f"{place}: {entry.file} and an earlier row both lead to {file}. Mend the path.")
            for ours, theirs in ((first.label, entry.label), (first.group, entry.group)):
                if ours != theirs:
                    raise UserError(f"{place}: {file} is listed as {ours} and as {theirs}. Keep one.")
    mapped = any(entry.label in settings.labels for entry in entries.values())
    return entries if mapped else _named_by_folders(entries)


def _named_by_folders(entries: dict[str, Entry]) -> dict[str, Entry]:
    """A class that is listed as a number, and has a folder to itself, takes the folder's name."""
    folders = defaultdict(set)
    for entry in entries.values():
        if entry.label != (folder := PurePosixPath(entry.file).parent.name):
            folders[folder].add(entry.label)
    names = {label: folder for folder, labels in folders.items() for label in labels}
    if "" in folders or len(names) != len(folders) or any(len(labels) > 1 for labels in folders.values()):
        return entries
    return {
        file: replace(entry, label=names[entry.label]) if entry.label.isdigit() else entry
        for file, entry in entries.items()
    }


def manifest_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """The number of its line, its separator, and its names in lower case."""
    for number, line in enumerate(lines[:20], 1):
        for separator in SEPARATORS:
            header = [cell.lower() for cell in split_cells(line, separator)]
            if len(header) > 1 and set(header) & set(PATH_COLUMNS):
                return number, separator, header
    return None


def _csv_rows(path: Path, name: str, settings: Dataset, reporter: Reporter) -> Iterator[tuple[str, Entry]]:
    lines = read_lines(path)
    if not (found := manifest_header(lines)):
        reporter.warn(f"{name} has no header with a path column, as in path,label, so it is not used.")
        return
    start, separator, header = found

    def column(key: str, given: str | None, usual: tuple[str, ...], required: bool) -> int | None:
        index = next(
            (header.index(each.lower()) for each in ([given] if given else usual) if each.lower() in header), None
        )
        if index is None and (given or required):
            raise UserError(
                f"{name} has no column {given or usual[0]!r}. Set dataset.{key} to one of {', '.join(header)}."
            )
        return index

    file = next(at for at, each in enumerate(header) if each in PATH_COLUMNS)
    label = column("label_column", settings.label_column, LABEL_COLUMNS, required=True) or 0
    group = column("group_column", settings.group_column, GROUP_COLUMNS, required=False)
    split = column("", None, SPLIT_COLUMNS, required=False)
    for number, line in enumerate(lines[start:], start + 1):
        cells = [*split_cells(line, separator), *[""] * len(header)]
        if any(cells) and not is_comment(line):
            entry = Entry(
                cells[file], unicodedata.normalize("NFKC", cells[label]), None if group is None else cells[group]
            )
            yield (
                f"{name}, line {number}",
                replace(entry, held_out=split is not None and cells[split].lower().startswith("test")),
            )


def _edge_impulse(path: Path, name: str) -> list[tuple[str, Entry]]:
    try:
        return [
            (
                name,
                Entry(str(each["path"]), str(each["label"].get("label", "")), held_out=each["category"] == "testing"),
            )
            for each in json.loads(read_bytes(path))["files"]
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise UserError(f"{name} is not a whole Edge Impulse list. Export the project again.") from error


def table_entries(root: Path, whole: Entry, settings: Dataset) -> list[Entry]:
    """Within each group, every unbroken stretch of one label is a recording."""
    table = read_table(root / whole.file, whole.file, 1, settings.decimal)
    names = [name.lower() for name in table.names or []]

    def cells(given: str | None, usual: tuple[str, ...]) -> list[str] | None:
        if not (name := given or next((each for each in usual if each in names and not whole.label), None)):
            return None
        texts = [unicodedata.normalize("NFKC", each) for each in table.texts(find_column(table, name))]
        if "" in texts:
            raise UserError(f"{whole.file}, row {texts.index('') + 1:,}: {name} is empty. Fill it in on every row.")
        return texts

    labels, groups = cells(settings.label_column, LABEL_COLUMNS), cells(settings.group_column, GROUP_COLUMNS)
    if labels is None and not whole.label:
        raise UserError(
            f"{whole.file} is a single file, so one of its columns must hold the labels. Set dataset.label_column to "
            f"one of {', '.join(table.names or ['a header'])}."
        )
    by_group = defaultdict(list)
    for row in range(len(labels or groups or [])):
        by_group[groups[row].lower() if groups else whole.group].append(row)
    entries = []
    for group, rows in by_group.items():
        for _, stretch in groupby(rows, lambda row: labels and labels[row].lower()):
            indices = np.fromiter(stretch, np.int64)
            entries.append(
                replace(whole, label=labels[indices[0]] if labels else whole.label, group=group, rows=indices)
            )
    return entries
