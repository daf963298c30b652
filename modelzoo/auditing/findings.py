"""The checks that look at recordings one by one, and at how the classes are spread."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from modelzoo.data.clock import SECONDS
from modelzoo.data.layout import Recording
from modelzoo.data.near_copies import SURE_LIKENESS
from modelzoo.data.profiles import FAULTS
from modelzoo.data.split import SPLITS
from modelzoo.errors import some_of
from modelzoo.preparation import Prepared

UNEVEN = 3  # times as many windows


@dataclass(frozen=True)
class Finding:
    check: str
    text: str
    recordings: list[str]


def duplicates(data: Prepared) -> Iterator[Finding]:
    copies = defaultdict(list)
    for recording, digest in data.samples.digests.items():
        if not recording.extra:
            copies[digest].append(recording)
    sets = [each for each in copies.values() if len(each) > 1]
    for mixed, problem in ((True, "have different labels"), (False, "are kept on one side of the split")):
        if chosen := [each for each in sets if (len({copy.label for copy in each}) > 1) == mixed]:
            pairs = some_of([f"{each[0].name} = {each[1].name}" for each in chosen], 2)
            names = [copy.name for each in chosen for copy in each]
            yield Finding(
                "duplicates", f"{len(names):,} recordings have an identical twin, and {problem}: {pairs}.", names
            )


def near_copies(data: Prepared) -> Iterator[Finding]:
    for sure, problem in (
        (True, "repeat training ones, and are left out"),
        (False, "resemble training ones. If they overlap, give them one group"),
    ):
        if found := [each for each in data.near_copies if (each.likeness > SURE_LIKENESS) == sure]:
            names = dict.fromkeys(one.name for each in found for one in (each.held_out, each.original))
            yield Finding("near duplicates", f"held-out recordings {problem}: {some_of(found, 2)}.", list(names))


def balance(data: Prepared) -> Iterator[Finding]:
    counts = Counter(label for name in SPLITS for label in data.windows[name].label_names.tolist()).most_common()
    if data.classes and counts[0][1] > UNEVEN * counts[-1][1]:
        (most, many), (least, few) = counts[0], counts[-1]
        yield Finding("balance", f"{most} has {many:,} windows and {least} only {few:,}. Go by balanced accuracy.", [])


def confounds(data: Prepared) -> Iterator[Finding]:
    recordings = [each for each in data.samples.of if not each.extra]

    def by_label(trait: Callable[[Recording], str | None]) -> dict[str, set[str | None]]:
        values = defaultdict(set)
        for each in recordings:
            values[each.label].add(trait(each))
        return values

    def rate(recording: Recording) -> str | None:
        clock = data.samples.clocks[recording]
        return f"{float(f'{clock.rate:.2g}'):,g} Hz" if clock and clock.unit == SECONDS and clock.steady else None

    def finding(label: str, text: str) -> Finding:
        return Finding("confound", text, [each.name for each in recordings if each.label == label])

    groups, rates = by_label(lambda each: each.group), by_label(rate)
    for label, found in groups.items():
        others = set().union(*(each for name, each in groups.items() if name != label))
        if len(found) == 1 and None not in found and others - found:
            shared = "" if found & others else ", which has no other class"
            yield finding(
                label,
                f"{label} comes from one group only ({some_of(map(str, found))}{shared}), "
                f"so a model can learn that group in its place.",
            )
        others = set().union(*(each for name, each in rates.items() if name != label))
        if len(rates[label]) == 1 and None not in rates[label] | others and others and not rates[label] & others:
            yield finding(
                label,
                f"only {label} was recorded at {some_of(map(str, rates[label]))}, "
                f"so a model can learn its recorder in its place.",
            )


def shared_folders(data: Prepared) -> Iterator[Finding]:
    """A class's subfolders often stand for machines or days."""
    sides: dict[Hashable, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for name in ("train", "test"):
        for each in (segment.recording for segment in data.windows[name].segments):
            if not (each.group or each.anomalous):
                sides[each.label, each.stratum][each.file.rpartition("/")[0]].add(name)
    shared = [folder for found in sides.values() if len(found) > 1 for folder, names in found.items() if len(names) > 1]
    if lookup := set(shared):
        yield Finding(
            "folders",
            f"training and test share the subfolders {some_of(dict.fromkeys(shared))}. If those are machines or days, "
            "name them with {group} in dataset.path_pattern.",
            [each.name for each in data.samples.of if each.file.rpartition("/")[0] in lookup],
        )


def sensor_faults(data: Prepared) -> Iterator[Finding]:
    for kind, fault in enumerate(FAULTS):
        for channel, title in enumerate(data.samples.channels):
            if names := [each.name for each, found in data.profiles.faults.items() if found[channel, kind]]:
                yield Finding(
                    fault, f"{title} is {fault} in {len(names):,} of the recordings: {some_of(names)}.", names
                )


def gaps(data: Prepared) -> Iterator[Finding]:
    if broken := {each.name: clock for each, clock in data.samples.clocks.items() if clock and clock.gaps}:
        places = some_of(
            f"{name} ({clock.gaps:,}, the first before row {clock.first_gap:,})" for name, clock in broken.items()
        )
        yield Finding("gaps", f"the time column has gaps, which windows run across: {places}.", list(broken))


def shared_sections(data: Prepared) -> Iterator[Finding]:
    trained, tested = (
        {data.sections.of.get(each.recording) for each in data.windows[name].segments} for name in ("train", "test")
    )
    if shared := (trained & tested) - {None}:
        found = some_of(
            f"{count} in {kind} (silhouette {silhouette:.2f})"
            for kind, (count, silhouette) in data.sections.found.items()
            if any(section and section.rpartition(" ")[0] == kind for section in shared)
        )
        yield Finding(
            "sections",
            f"the spectra fall into sections that training and test share: {found}. If these are units, microphones "
            "or days, and not operating states, hold them out with dataset.split_type: sections.",
            [each.name for each, section in data.sections.of.items() if section in shared],
        )
