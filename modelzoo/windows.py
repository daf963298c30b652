"""The float features of each split, and the standardisation that the training windows give."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from codegen.ir import Array
from feature_extraction.frames import extract
from feature_extraction.spec import FeatureSpec
from modelzoo.cache import cached_folder, code_key, content_key
from modelzoo.data.layout import ANOMALY, NORMAL
from modelzoo.data.samples import Samples
from modelzoo.data.split import Segment
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test", "extra": "extra"}


@dataclass(frozen=True, eq=False)
class Windows:
    key: str
    segments: list[Segment]
    samples: list[Array]  # of each segment
    features: Array  # (windows, *window_shape), float32
    owner: Array  # the index of each window's segment

    def names(self, which: Array) -> str:
        """Of the recordings that these windows come from, in that order."""
        return some_of(dict.fromkeys(self.segments[owner].recording.name for owner in self.owner[which]))

    @property
    def anomalous(self) -> Array:
        return np.array([segment.recording.anomalous for segment in self.segments], bool)[self.owner]

    @property
    def label_names(self) -> Array:
        return np.array([segment.recording.label for segment in self.segments], str)[self.owner]

    def labels(self, classes: tuple[str, ...]) -> Array:
        return np.array([classes.index(segment.recording.label) for segment in self.segments], np.int64)[self.owner]

    def of_labels(self, labels: Collection[str]) -> Windows:
        kept = [at for at, segment in enumerate(self.segments) if segment.recording.label in labels]
        chosen = np.isin(self.owner, kept)
        segments, samples = [self.segments[at] for at in kept], [self.samples[at] for at in kept if self.samples]
        owner = np.searchsorted(kept, self.owner[chosen])
        return Windows(content_key(self.key, kept), segments, samples, self.features[chosen], owner)

    def signal(self, window: int, spec: FeatureSpec, count: int | None = None) -> Array:
        """The rows of exactly that window, or `count` from its start, mirrored where the recording ends."""
        start = (window - np.searchsorted(self.owner, self.owner[window])) * spec.rows_per_step
        rows = self.samples[self.owner[window]][start : start + (count := count or spec.rows_for(1))]
        return np.pad(rows, ((0, count - len(rows)), (0, 0)), "reflect")


def extract_windows(
    splits: dict[str, list[Segment]], samples: Samples, spec: FeatureSpec, reporter: Reporter
) -> dict[str, Windows]:
    needed = spec.rows_for(1)
    for name, segments in splits.items():
        short = [segment for segment in segments if segment.stop - segment.start < needed]
        if short and len(short) == len(segments) and name != "extra":
            longest = max(segment.stop - segment.start for segment in short)
            whole = short[0].stop - short[0].start == len(samples.of[short[0].recording])
            thinned = f" Downsample keeps one row in {spec.decimation}: check new_sr." if spec.decimation > 1 else ""
            raise UserError(
                f"a window needs {needed:,} rows, but the {SPLIT_NAMES[name]} "
                f"{'recordings' if whole else 'parts of the recordings'} "
                f"have at most {longest:,} (see {short[0].recording.name}).{thinned} "
                f"Lower frame_size or num_frame_concat{'' if whole else ', or use split_type: amongst_files'}."
            )
        if short:
            names = some_of(segment.recording.name for segment in short)
            reporter.warn(f"shorter than one window of {needed:,} rows, and not used for {SPLIT_NAMES[name]}: {names}.")
    return {
        name: _windows([segment for segment in segments if segment.stop - segment.start >= needed], samples, spec)
        for name, segments in splits.items()
    }


def _windows(segments: list[Segment], samples: Samples, spec: FeatureSpec) -> Windows:
    rows = [samples.of[segment.recording][segment.start : segment.stop] for segment in segments]
    counts = [1 + (len(each) - spec.rows_for(1)) // spec.rows_per_step for each in rows]

    def fill(folder: Path) -> None:
        # Not through a map, which ends the process where the disk is full.
        with (folder / "features.npy").open("wb") as stored:
            header = {"descr": "<f4", "fortran_order": False, "shape": (sum(counts), *spec.window_shape)}
            np.lib.format.write_array_header_1_0(stored, header)
            for each in rows:
                stored.write(np.ascontiguousarray(extract(spec, each), "<f4").data)

    index = {recording: place for place, recording in enumerate(samples.of)}
    places = [(index[segment.recording], segment.start, segment.stop) for segment in segments]
    key = content_key(samples.key, places, spec.model_dump_json(), code_key())
    features = np.load(cached_folder("features", key, fill) / "features.npy", mmap_mode="r")
    return Windows(key, segments, rows, np.asarray(features), np.repeat(np.arange(len(rows)), counts))


def check_splits(windows: dict[str, Windows], classes: tuple[str, ...], channels: list[str], testing: bool) -> None:
    for name, least in (("train", 2), ("val", 1), ("test", testing)):
        counts = Counter(windows[name].label_names.tolist())
        for label in classes or (NORMAL,):
            if counts[label] < least:
                raise UserError(
                    f"the split leaves too few {label} windows for {SPLIT_NAMES[name]}. Add recordings or groups, "
                    "change dataset.split_factor, or, without groups, try the other dataset.split_type."
                )
    if testing and not classes and not windows["test"].anomalous.any():
        raise UserError(
            f"the dataset has no usable {ANOMALY} recordings to test on. Add some, or set testing.enable: false to "
            "build a detector from healthy recordings alone."
        )
    low = np.min([rows.min(axis=0) for rows in windows["train"].samples], axis=0)
    high = np.max([rows.max(axis=0) for rows in windows["train"].samples], axis=0)
    for channel in np.flatnonzero(low == high):
        raise UserError(
            f"{channels[channel]} is flat in every training recording. Check the sensor, or leave the channel out with "
            "data_processing_feature_extraction.variables."
        )
