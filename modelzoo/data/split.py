"""Divides the recordings among training, validation and test. Anomalies are never trained on."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from modelzoo.config.schema import Dataset
from modelzoo.data.annotations import SPLITS as SPLITS
from modelzoo.data.annotations import listed_places
from modelzoo.data.layout import Recording
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

DRAWS = 4000
LEAST_VALIDATING_GROUPS = 3  # of fewer, training could not spare one
Places = dict[Recording, str]
Units = Mapping[Recording, str]  # recordings with the same value are dealt out together


@dataclass(frozen=True)
class Segment:
    """Windows are cut from one segment at a time, so none crosses a split."""

    recording: Recording
    start: int
    stop: int


def split_recordings(
    lengths: dict[Recording, int], digests: Units, units: Units, settings: Dataset, reporter: Reporter
) -> dict[str, list[Segment]]:
    """By `SPLITS`, and "extra" for the extra sets."""
    splits: dict[str, list[Segment]] = {name: [] for name in (*SPLITS, "extra")}
    learnable = [recording for recording in lengths if not (recording.anomalous or recording.extra)]
    asked = settings.fold or settings.test_groups or settings.split_type == "sections"
    places = None if asked else listed_places(list(lengths), reporter)
    if places is None and settings.split_type != "within_files":
        places = _chosen_places(learnable, digests, units, settings, reporter)
    anomalies = [each for each in lengths if each.anomalous]
    validating = _validation_anomalies(anomalies, units, settings)
    for recording, length in lengths.items():
        if recording.extra or recording.anomalous:
            name = "extra" if recording.extra else "val" if recording in validating else "test"
            splits[name].append(Segment(recording, 0, length))
        elif places is None:
            for name, (start, stop) in zip(SPLITS, pairwise(_cuts(length, settings.split_factor)), strict=True):
                splits[name].append(Segment(recording, start, stop))
        elif recording in places:
            splits[places[recording]].append(Segment(recording, 0, length))
    return _without_copies(splits, digests, reporter)


def whole_units(digests: Units, sections: Units) -> Units:
    """A group, or else a recording with its copies. Those that share a section are joined."""
    units = {each: f"group {each.group}" if each.group else digest for each, digest in digests.items()}
    if not sections:
        return units
    joined = DisjointSet([*units.values(), *((name,) for name in sections.values())])
    for each, name in sections.items():
        joined.merge(units[each], (name,))
    return {each: str(joined[unit]) for each, unit in units.items()}


def fewest_units(recordings: list[Recording], units: Units) -> tuple[str, int]:
    """The class with the fewest groups, and their number."""
    return Counter(label for label, _ in dict.fromkeys((each.label, units[each]) for each in recordings)).most_common()[
        -1
    ]


def _without_copies(splits: dict[str, list[Segment]], digests: Units, reporter: Reporter) -> dict[str, list[Segment]]:
    """Lists, groups and labels can still part identical recordings. The earliest split keeps its copies."""
    first: dict[str, dict[str, str]] = defaultdict(dict)
    kept: dict[str, list[Segment]] = {name: [] for name in splits}
    dropped = []
    for name, segments in splits.items():
        for each in segments:
            seen = first[digests[each.recording]]
            earlier = [file for split, file in seen.items() if split != name and name != "extra"]
            if earlier and each.start == 0:
                dropped.append(f"{each.recording.name} (a copy of {earlier[0]})")
            else:
                seen.setdefault(name, each.recording.name)
                kept[name].append(each)
    if dropped:
        reporter.warn(f"identical recordings must not lie in two splits, so these are not used: {some_of(dropped)}.")
    return kept


def _cuts(count: int, shares: tuple[float, ...]) -> list[int]:
    train, val = (int(count * share + 1e-9) for share in shares[:2])
    return [0, train, train + val, count]


def _dealing_order(
    recordings: list[Recording], units: Units, settings: Dataset
) -> dict[tuple[str, ...], list[list[Recording]]]:
    """Units are dealt out whole, and separately within each stratum."""
    members_of: dict[str, list[Recording]] = defaultdict(list)
    for recording in recordings:
        members_of[units[recording]].append(recording)
    strata: dict[tuple[str, ...], list[list[Recording]]] = defaultdict(list)
    for unit in members_of.values():
        # Groups that hold a rarer class are shared out among themselves.
        labels = sorted({each.label for each in unit})
        strata[*dict.fromkeys((*labels * (len(labels) > 1), *unit[0].stratum))].append(unit)
    if settings.split_order == "name":
        return strata
    rng = np.random.default_rng(settings.split_seed)
    return {stratum: [members[at] for at in rng.permutation(len(members))] for stratum, members in strata.items()}


def _chosen_places(
    learnable: list[Recording], digests: Units, units: Units, settings: Dataset, reporter: Reporter
) -> Places:
    held_out = _held_out(learnable, units, settings)
    if not held_out:
        return _drawn_places(learnable, units, settings, reporter)
    rest = [each for each in learnable if each not in held_out]
    if not rest:
        raise UserError("the test split takes every recording, which leaves none to train on.")
    if fewest_units(rest, units)[1] < LEAST_VALIDATING_GROUPS:
        units = digests
    train, val, _ = settings.split_factor
    places = dict.fromkeys(held_out, "test")
    for members in _dealing_order(rest, units, settings).values():
        cut = max(1, int(len(members) * train / (train + val or 1) + 1e-9))
        places |= {each: "train" if at < cut else "val" for at, unit in enumerate(members) for each in unit}
    return places


def _held_out(learnable: list[Recording], units: Units, settings: Dataset) -> set[Recording]:
    """The test split, where a fold, named groups, sections or the dataset's own list settle it."""
    if settings.fold:
        fold, folds = settings.fold
        dealt = Counter[frozenset[str]]()  # each mix of classes goes round the folds
        chosen: set[Recording] = set()
        for members in _dealing_order(learnable, units, settings).values():
            for unit in members:
                mix = frozenset(each.label for each in unit)
                chosen.update(unit * (dealt[mix] % folds == fold - 1))
                dealt[mix] += 1
        if not chosen:
            raise UserError(f"dataset.fold: there are too few groups or recordings for {folds} folds.")
        return chosen
    if settings.test_groups:
        groups, wanted = (
            dict.fromkeys(each.group for each in learnable if each.group),
            set(map(str.lower, settings.test_groups)),
        )
        for missing in sorted(wanted - groups.keys()):
            raise UserError(
                f"dataset.test_groups: there is no group {missing}. There are {some_of(groups, 12) or 'none'}."
            )
        return {each for each in learnable if each.group in wanted}
    if settings.split_type == "sections":
        strata = [members for members in _dealing_order(learnable, units, settings).values() if len(members) > 1]
        kept = [
            min(len(members) - 1, max(1, round(len(members) * sum(settings.split_factor[:2])))) for members in strata
        ]
        return {each for members, cut in zip(strata, kept, strict=True) for unit in members[cut:] for each in unit}
    listed = {units[each] for each in learnable if each.held_out}
    return {each for each in learnable if units[each] in listed}


def _drawn_places(learnable: list[Recording], units: Units, settings: Dataset, reporter: Reporter) -> Places:
    places, scarce, strata = dict[Recording, str](), [], _dealing_order(learnable, units, settings)
    for stratum, members in strata.items():
        cuts = [0, *(max(cut, 1) for cut in _cuts(len(members), settings.split_factor)[1:])]
        scarce += [", ".join(stratum)] * bool(stratum and len(set(cuts)) < len(cuts))
        for name, (start, stop) in zip(SPLITS, pairwise(cuts), strict=True):
            places |= {recording: name for unit in members[start:stop] for recording in unit}
    whole = [unit for members in strata.values() for unit in members]
    if (
        scarce
        and any(len({each.label for each in unit}) > 1 for unit in whole)
        and (found := _balanced(whole, settings))
    ):
        return found
    for name in scarce:
        reporter.warn(f"{name} has too few recordings or groups for every split. Training gets its share first.")
    return places


def _balanced(units: list[list[Recording]], settings: Dataset) -> Places | None:
    """For groups with different mixes of classes: of many draws, the nearest to the shares that leaves out no class."""
    labels, shares = sorted({each.label for unit in units for each in unit}), np.array(settings.split_factor)
    counts = np.array([[sum(each.label == label for each in unit) for label in labels] for unit in units])
    draws = np.random.default_rng(settings.split_seed).choice(len(SPLITS), (DRAWS, len(units)), p=shares / shares.sum())
    held = np.stack([(draws == at) @ counts for at in range(len(SPLITS))], axis=1) / counts.sum(axis=0)
    errors = np.where(
        (held[:, shares > 0] > 0).all(axis=(1, 2)), np.square(held - shares[:, None]).sum(axis=(1, 2)), np.inf
    )
    if np.isinf(errors.min()):
        return None
    return {each: SPLITS[at] for unit, at in zip(units, draws[errors.argmin()], strict=True) for each in unit}


def _validation_anomalies(anomalies: list[Recording], units: Units, settings: Dataset) -> set[Recording]:
    share, chosen = settings.validation_anomalies, set()
    for members in _dealing_order(anomalies, units, settings).values():
        chosen |= {recording for unit in members[: _cuts(len(members), (share, 0))[1]] for recording in unit}
    if share and not chosen:
        raise UserError(
            f"dataset.validation_anomalies: {share:g} of the {len(anomalies)} anomalous recordings is less than one "
            "whole recording or group. Raise it, or set it to 0."
        )
    return chosen
