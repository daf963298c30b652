"""The float features of each split, and the standardisation that the training windows give."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from codegen.front_end import Standardisation
from codegen.ir import Array
from feature_extraction.frames import frame_features, join_windows, split_frames
from feature_extraction.spec import FeatureSpec, Step
from modelzoo.cache import cached_folder, code_key, content_key
from modelzoo.data.layout import ANOMALY, NORMAL
from modelzoo.data.samples import Samples
from modelzoo.data.split import Segment
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

FRAMES_AT_ONCE = 4096
SILENCE_OCTAVES = 23  # about 140 dB below the strongest training feature
LIMITS = (8.0, 32.0)  # standardised features are clipped at this many deviations: more for heavy tails
SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test", "extra": "extra"}


@dataclass(frozen=True, eq=False)
class Windows:
    key: str
    segments: list[Segment]
    samples: list[Array]  # of each segment
    features: Array  # (windows, *window_shape), float32
    owner: Array  # the index of each window's segment

    @property
    def anomalous(self) -> Array:
        return np.array([segment.recording.label == ANOMALY for segment in self.segments], bool)[self.owner]


def extract_windows(
    splits: dict[str, list[Segment]], samples: Samples, spec: FeatureSpec, reporter: Reporter
) -> dict[str, Windows]:
    needed = spec.rows_for(1)
    for name, segments in splits.items():
        short = [segment for segment in segments if segment.stop - segment.start < needed]
        if short and len(short) == len(segments):
            longest = max(segment.stop - segment.start for segment in short)
            raise UserError(
                f"a window needs {needed:,} rows, but no {SPLIT_NAMES[name]} recording has over {longest:,} "
                f"({short[0].recording.name} is one). Lower frame_size or num_frame_concat."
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
    step = spec.rows_for(2) - spec.rows_for(1)
    counts = [1 + (len(each) - spec.rows_for(1)) // step for each in rows]

    def fill(folder: Path) -> None:
        stored = np.lib.format.open_memmap(folder / "features.npy", "w+", np.float32, (sum(counts), *spec.window_shape))
        for each, end, count in zip(rows, np.cumsum(counts), counts, strict=True):
            frames = split_frames(spec, each)
            batches = [
                frame_features(spec, frames[at : at + FRAMES_AT_ONCE]) for at in range(0, len(frames), FRAMES_AT_ONCE)
            ]
            stored[end - count : end] = join_windows(spec, np.concatenate(batches))
        stored.flush()

    index = {recording: place for place, recording in enumerate(samples.of)}
    places = [(index[segment.recording], segment.start, segment.stop) for segment in segments]
    key = content_key(samples.key, places, spec.model_dump_json(), code_key())
    features = np.load(cached_folder("features", key, fill) / "features.npy", mmap_mode="r")
    return Windows(key, segments, rows, np.asarray(features), np.repeat(np.arange(len(rows)), counts))


def check_splits(windows: dict[str, Windows], channels: list[str], testing: bool) -> None:
    for name, least in (("train", 2), ("val", 1), ("test", testing)):
        if (~windows[name].anomalous).sum() < least:
            raise UserError(
                f"the split leaves too few {NORMAL} windows for {SPLIT_NAMES[name]}. Add recordings or groups, change "
                "dataset.split_factor, or cut each recording with dataset.split_type: within_files."
            )
    if testing and not windows["test"].anomalous.any():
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


def _by_frame(features: Array, spec: FeatureSpec) -> Array:
    return features.reshape(len(features), spec.channels, spec.frames_per_window, spec.features_per_frame)


def live_windows(
    windows: dict[str, Windows], spec: FeatureSpec, channels: list[str], reporter: Reporter
) -> dict[str, Array]:
    """Which training and validation windows have no flat frame. The logarithm of one would swamp everything else."""
    live = {}
    for name in ("train", "val"):
        silent = _by_frame(windows[name].features, spec).max(axis=3).min(axis=2) < _silence(
            windows["train"].features, spec
        )
        live[name] = ~silent.any(axis=1)
        files = some_of(
            windows[name].segments[owner].recording.name for owner in np.unique(windows[name].owner[~live[name]])
        )
        channel = channels[silent.sum(axis=0).argmax()]
        if live[name].sum() < min(2, len(silent)):
            raise UserError(
                f"{channel} is flat throughout the {SPLIT_NAMES[name]} recordings ({files}). Check the sensor."
            )
        if files:
            reporter.warn(
                f"{channel} is flat in {(~live[name]).sum():,} {SPLIT_NAMES[name]} windows, now left out: {files}."
            )
    return live


def _silence(training: Array, spec: FeatureSpec) -> float:
    return float(training.max()) - SILENCE_OCTAVES * spec.units_per_octave if spec.has(Step.LOG_DB) else -np.inf


def fit_standardisation(training: Array, spec: FeatureSpec) -> Standardisation:
    """By channel and band for a spectrum, and by channel alone for samples. All frames of a window share it."""
    values = _by_frame(training, spec)
    axes = (0, 2) if spec.has(Step.FFT_FE) else (0, 2, 3)
    audible = values >= _silence(training, spec)  # a single line can be exactly zero by chance
    audible |= ~audible.any(axis=axes, keepdims=True)
    mean = values.mean(axis=axes, dtype=np.float64, where=audible).reshape(spec.channels, -1)
    deviation = values.std(axis=axes, dtype=np.float64, where=audible).reshape(mean.shape)
    # A feature that hardly varies would otherwise turn rounding errors into anomalies.
    if spec.has(Step.LOG_DB):
        deviation = np.maximum(deviation, 0.02 * spec.units_per_octave)
    else:
        deviation = np.maximum(deviation, 2e-6 * (np.abs(mean) + LIMITS[1] * deviation).max() or 1.0)
    spread = np.abs(values - mean[:, None].astype(np.float32)) / deviation[:, None].astype(np.float32)
    return Standardisation(
        mean, deviation, float(np.clip(np.ceil(1.25 * np.quantile(spread[audible], 0.9999)), *LIMITS))
    )


def over_window(values: Array, spec: FeatureSpec) -> Array:
    """A table of `Standardisation`, repeated to the window's shape."""
    shape = (spec.channels, spec.frames_per_window, spec.features_per_frame)
    return np.broadcast_to(values[:, None], shape).reshape(spec.window_shape).astype(np.float32)


def standardised(features: Array, scaling: Standardisation, spec: FeatureSpec) -> Array:
    centred = features - over_window(scaling.mean, spec)
    return np.asarray(np.clip(centred / over_window(scaling.deviation, spec), -scaling.limit, scaling.limit))
