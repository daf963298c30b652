"""From a config to the windows of each split."""

from dataclasses import dataclass

from modelzoo.config.schema import Config
from modelzoo.data.layout import class_names
from modelzoo.data.near_copies import NearCopy, find_near_copies, without_near_copies
from modelzoo.data.profiles import Profiles, profile_recordings
from modelzoo.data.samples import Samples, load_dataset
from modelzoo.data.sections import Sections, find_sections
from modelzoo.data.split import SPLITS, Segment, Units, split_recordings, whole_units
from modelzoo.errors import some_of
from modelzoo.reporter import Reporter
from modelzoo.windows import Windows, extract_windows

EVERY_SPLIT = (*SPLITS, "extra")


@dataclass(frozen=True, eq=False)
class Prepared:
    samples: Samples
    classes: tuple[str, ...]  # none for an anomaly detector
    profiles: Profiles
    sections: Sections
    near_copies: list[NearCopy]
    splits: dict[str, list[Segment]]
    windows: dict[str, Windows]  # of the segments that are long enough


def prepare(config: Config, reporter: Reporter, wanted: tuple[str, ...] = EVERY_SPLIT) -> Prepared:
    """The splits that are not `wanted` are left empty."""
    return prepare_samples(
        load_dataset(config.dataset, config.features, config.classifies, reporter), config, reporter, wanted
    )


def prepare_samples(
    samples: Samples, config: Config, reporter: Reporter, wanted: tuple[str, ...] = EVERY_SPLIT
) -> Prepared:
    profiles = profile_recordings(samples)
    sections = find_sections(profiles)
    if config.dataset.split_type == "sections" and not sections.found:
        reporter.warn("no class has clear sections, so the split holds out whole recordings or groups.")
    splits = {
        name: each * (name in wanted) for name, each in split_samples(samples, sections, config, reporter).items()
    }
    copies = find_near_copies(splits, samples, profiles)
    splits = without_near_copies(splits, copies, reporter)
    windows = extract_windows(splits, samples, config.features, reporter)
    reporter.say(f"Channels: {', '.join(samples.channels)}.")
    if samples.unused:
        reporter.warn(
            f"these columns are not used: {some_of(samples.unused, 8)}. List the channels in `variables` to choose."
        )
    return Prepared(
        samples, class_names(samples.of) if config.classifies else (), profiles, sections, copies, splits, windows
    )


def dealt_units(samples: Samples, sections: Sections, config: Config) -> Units:
    return whole_units(samples.digests, sections.of if config.dataset.split_type == "sections" else {})


def split_samples(samples: Samples, sections: Sections, config: Config, reporter: Reporter) -> dict[str, list[Segment]]:
    units = dealt_units(samples, sections, config)
    lengths = {recording: len(rows) for recording, rows in samples.of.items()}
    return split_recordings(lengths, samples.digests, units, config.dataset, reporter)
