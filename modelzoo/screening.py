"""Keeps sensor faults out of training and validation: one would swamp the scales and the threshold."""

from dataclasses import dataclass

import numpy as np

from codegen.front_end import choose_sample_scale
from codegen.ir import Array
from feature_extraction.frames import split_frames, window_frames
from feature_extraction.spec import FeatureSpec, Step
from modelzoo.errors import UserError
from modelzoo.reporter import Reporter
from modelzoo.standardisation import by_frame, silence_level
from modelzoo.windows import SPLIT_NAMES, Windows

USUAL_SHARE = 0.999
SPIKE_FACTOR = 10  # times as far from the median as that share of the training samples
MOST_ROWS = 1 << 20  # enough for these statistics


@dataclass(frozen=True, eq=False)
class Screening:
    usable: dict[str, Array]  # which training and validation windows are healthy, with neither a spike nor a flat frame
    sample_scale: Array


def keep_all(windows: dict[str, Windows]) -> Screening:
    """For a classifier, to which a spike or a silence may be what marks a class."""
    usable = {name: np.ones(len(windows[name].owner), bool) for name in ("train", "val")}
    return Screening(usable, _sample_scale(windows["train"].samples, np.array(np.inf)))


def screen(windows: dict[str, Windows], spec: FeatureSpec, channels: list[str], reporter: Reporter) -> Screening:
    training = windows["train"].samples
    step = 1 + sum(map(len, training)) // MOST_ROWS
    rows = np.concatenate([each[::step] for each in training], dtype=np.float64)
    centre = np.median(rows, axis=0)
    reach = SPIKE_FACTOR * np.quantile(np.abs(rows - centre), USUAL_SHARE, axis=0)
    reach[reach == 0] = np.inf

    usable = {
        name: ~windows[name].anomalous & ~_spiked(windows[name], centre, reach, spec, channels, reporter)
        for name in ("train", "val")
    }
    silence = silence_level(windows["train"].features[usable["train"]], spec)
    for name, kept in usable.items():
        silent = _silent(windows[name], silence, spec)
        flat, channel = silent.any(axis=1) & ~windows[name].anomalous, channels[silent.sum(axis=0).argmax()]
        kept &= ~flat
        if kept.sum() < min(2, (~windows[name].anomalous).sum()):
            raise UserError(
                f"the {SPLIT_NAMES[name]} recordings are flat or spiked throughout: {windows[name].names(~kept)}."
            )
        if flat.any():
            reporter.warn(
                f"{channel} is flat in {flat.sum():,} {SPLIT_NAMES[name]} windows, now left out: "
                f"{windows[name].names(flat)}."
            )

    return Screening(usable, _sample_scale(training, np.abs(centre) + reach))


def _silent(split: Windows, silence: Array, spec: FeatureSpec) -> Array:
    """(windows, channels): whether any frame is flat."""
    if not spec.has(Step.MEL):
        return np.asarray(by_frame(split.features, spec)[..., : spec.band_count].max(axis=3).min(axis=2) < silence)
    # Mel levels have a floor, and statistics hide single frames, so only the samples show it.
    flat = (np.ptp(split_frames(spec, rows), axis=-1, keepdims=True) == 0 for rows in split.samples)
    return np.concatenate([window_frames(spec, each).any(axis=(2, 3)) for each in flat])


def _sample_scale(training: list[Array], highest: Array) -> Array:
    peaks = np.minimum(np.max([np.abs(each).max(axis=0) for each in training], axis=0), highest)
    return choose_sample_scale(peaks, np.all([(each == np.rint(each)).all(axis=0) for each in training], axis=0))


def _spiked(
    split: Windows, centre: Array, reach: Array, spec: FeatureSpec, channels: list[str], reporter: Reporter
) -> Array:
    spiked, first = [], None
    for segment, rows, count in zip(split.segments, split.samples, np.bincount(split.owner), strict=True):
        found = np.argwhere((np.abs(rows - centre) > reach) & (not segment.recording.anomalous))
        ends = spec.rows_for(1) + spec.rows_per_step * np.arange(count)
        spiked.append(np.searchsorted(found[:, 0], ends) > np.searchsorted(found[:, 0], ends - spec.rows_for(1)))
        if spiked[-1].any() and not first:
            row, channel = found[0]
            place = f"row {segment.start + row + 1:,} of {segment.recording.name}"
            first = f"{channels[channel]} = {rows[row, channel]:g} in {place}"
    result = np.concatenate(spiked)
    if first:
        reporter.warn(
            f"{result.sum():,} healthy windows hold a spike far outside the signal's range, and are "
            f"left out. The first is {first}."
        )
    return result
