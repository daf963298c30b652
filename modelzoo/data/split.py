"""Divides the recordings among training, validation and test. Anomalies are never trained on."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np

from modelzoo.config.schema import Dataset
from modelzoo.data.layout import Recording
from modelzoo.data.table import read_lines
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Segment:
    """Windows are cut from one segment at a time, so none crosses a split."""

    recording: Recording
    start: int
    stop: int


def split_recordings(lengths: dict[Recording, int], settings: Dataset, reporter: Reporter) -> dict[str, list[Segment]]:
    """By `SPLITS`, and "extra" for the extra sets."""
    splits: dict[str, list[Segment]] = {name: [] for name in (*SPLITS, "extra")}
    learnable = [recording for recording in lengths if not (recording.anomalous or recording.extra)]
    places = _listed_places(list(lengths), reporter)
    if places is None and settings.split_type == "amongst_files":
        places = _drawn_places(learnable, settings, reporter)
    validating = _validation_anomalies([each for each in lengths if each.anomalous], settings)
    for recording, length in lengths.items():
        if recording.extra or recording.anomalous:
            name = "extra" if recording.extra else "val" if recording in validating else "test"
            splits[name].append(Segment(recording, 0, length))
        elif places is None:
            for name, (start, stop) in zip(SPLITS, pairwise(_cuts(length, settings.split_factor)), strict=True):
                splits[name].append(Segment(recording, start, stop))
        elif recording in places:
            splits[places[recording]].append(Segment(recording, 0, length))
    return splits


def _cuts(count: int, shares: tuple[float, ...]) -> list[int]:
    train, val = (int(count * share + 1e-9) for share in shares[:2])
    return [0, train, train + val, count]


def _dealing_order(recordings: list[Recording], settings: Dataset) -> dict[tuple[str, ...], list[list[Recording]]]:
    """Groups, or else single files, are dealt out whole, and separately within each stratum."""
    units: dict[str, list[Recording]] = defaultdict(list)
    for recording in recordings:
        units[recording.group or recording.name].append(recording)
    strata: dict[tuple[str, ...], list[list[Recording]]] = defaultdict(list)
    for unit in units.values():
        # Groups that hold a rarer class are shared out among themselves.
        strata[*unit[0].stratum, *sorted({each.label for each in unit} - {unit[0].label})].append(unit)
    if settings.split_order == "name":
        return strata
    rng = np.random.default_rng(settings.split_seed)
    return {stratum: [members[at] for at in rng.permutation(len(members))] for stratum, members in strata.items()}


def _drawn_places(learnable: list[Recording], settings: Dataset, reporter: Reporter) -> dict[Recording, str]:
    places: dict[Recording, str] = {}
    for stratum, members in _dealing_order(learnable, settings).items():
        cuts = [0, *(max(cut, 1) for cut in _cuts(len(members), settings.split_factor)[1:])]
        if stratum and len(set(cuts)) < len(cuts):
            reporter.warn(
                f"{', '.join(stratum)} has too few recordings for every split. Training gets its share first."
            )
        for name, (start, stop) in zip(SPLITS, pairwise(cuts), strict=True):
            places |= {recording: name for unit in members[start:stop] for recording in unit}
    return places


def _validation_anomalies(anomalies: list[Recording], settings: Dataset) -> set[Recording]:
    share, chosen = settings.validation_anomalies, set()
    for members in _dealing_order(anomalies, settings).values():
        chosen |= {recording for unit in members[: _cuts(len(members), (share, 0))[1]] for recording in unit}
    if share and not chosen:
        raise UserError(
            f"dataset.validation_anomalies: {share:g} of the {len(anomalies)} anomalous recordings is less than one "
            "whole recording or group. Raise it, or set it to 0."
        )
    return chosen


def _listed_places(recordings: list[Recording], reporter: Reporter) -> dict[Recording, str] | None:
    """From TI's three lists in `annotations/`, beside `classes/` or beside the class folders."""
    first = recordings[0]
    folders = first.path.parents[: first.name.count("/") + 1]
    root, lists = next(((each, found) for each in folders if (found := _annotation_lists(each))), (folders[0], {}))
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
