"""The split that TI's three lists in `annotations/` give."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from modelzoo.cache import content_key, file_key
from modelzoo.data.layout import Recording
from modelzoo.data.text_table import read_lines
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

SPLITS = ("train", "val", "test")


def _lists(first: Recording) -> tuple[Sequence[Path], Path, dict[str, Path]]:
    """They lie beside `classes/` or beside the class folders."""
    folders = first.path.parents[: first.name.count("/") + 1]
    return folders, *next(((each, found) for each in folders if (found := _annotation_lists(each))), (folders[0], {}))


def labelling_key(recordings: list[Recording]) -> str:
    """Of all that a dataset says about its recordings, but not of where it lies."""
    lists = {split: file_key(path) for split, path in _lists(recordings[0])[2].items()}
    return content_key([replace(each, path=Path(), rows=None) for each in recordings], lists)


def listed_places(recordings: list[Recording], reporter: Reporter) -> dict[Recording, str] | None:
    folders, root, lists = _lists(recordings[0])
    base = next((each for each in folders if each.parent == root and each.name.lower() == "classes"), root)
    if len(lists) < len(SPLITS):
        if lists:
            reporter.warn(
                "annotations/ lacks a train, val or test list, so its lists are ignored and the split is new."
            )
        return None
    by_name = {each.path.relative_to(base).as_posix().lower(): each for each in recordings if base in each.path.parents}
    places: dict[Recording, str] = {}
    for split, path in lists.items():
        for line in filter(None, map(str.strip, read_lines(path))):
            recording = by_name.get(PurePosixPath(line.replace("\\", "/")).as_posix().lower())
            if recording is None:
                raise UserError(f"annotations/{path.name} lists {line}, which is not a recording under {base.name}/.")
            if places.setdefault(recording, split) != split:
                raise UserError(f"annotations/ lists {line} for both {places[recording]} and {split}. Keep one.")
    groups: dict[str, str] = {}
    for each, split in places.items():
        if each.group and not each.anomalous and groups.setdefault(each.group, split) != split:
            raise UserError(
                f"annotations/ puts the group {each.group} in both {groups[each.group]} and {split}, which would "
                "flatter the result. Mend or remove the lists."
            )
    if moved := [each.name for each, split in places.items() if each.anomalous and split != "test"]:
        reporter.warn(f"anomalies are never trained on, so the lists do not place these files: {some_of(moved)}.")
    if unlisted := [
        each.name for each in by_name.values() if not (each.anomalous or each.extra) and each not in places
    ]:
        reporter.warn(f"annotations/ does not list these recordings, so they are not used: {some_of(unlisted)}.")
    reporter.say("Using the split in annotations/.")
    return places


def _annotation_lists(root: Path) -> dict[str, Path]:
    files = {
        path.name.lower(): path
        for path in root.glob("*/*_[lL][iI][sS][tT].*")
        if path.parent.name.lower() == "annotations"
    }
    names = {split: (f"instances_{split}_list.txt", f"{split}_list.txt") for split in SPLITS}
    return {split: files[name] for split in SPLITS for name in reversed(names[split]) if name in files}
