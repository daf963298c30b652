"""What a dataset says of itself, for a config that leaves it out."""

import re
from collections import Counter
from dataclasses import dataclass

from modelzoo.config.schema import Dataset
from modelzoo.data.clock import SECONDS, Clock, counts_up
from modelzoo.data.formats import AUDIO_SUFFIXES, read_table, suffix_of
from modelzoo.data.layout import Recording, class_names, find_recordings
from modelzoo.data.samples import without_labels
from modelzoo.data.source import dataset_path
from modelzoo.data.table import MOST_SAMPLES
from modelzoo.errors import UserError
from modelzoo.reporter import Reporter

AUDIO_RATE, MOST_CHANNELS, FILES_LOOKED_AT = 16000, 16, 12
Variables = int | list[int] | list[str]


@dataclass(frozen=True)
class Survey:
    recordings: list[Recording]
    detects: bool  # whether the labels are those of anomaly detection
    is_audio: bool
    variables: Variables
    rate: float | None


def survey(settings: Dataset, reporter: Reporter) -> Survey:
    found = find_recordings(dataset_path(settings, reporter), settings, reporter, classifies=None)
    recordings = [each for each in found if not each.extra]
    labels = {name.lower() for name in class_names(recordings)}
    is_audio = suffix_of(recordings[0].path) in AUDIO_SUFFIXES
    channels = (1, AUDIO_RATE) if is_audio else _channels_and_rate(recordings, settings)
    return Survey(recordings, len(labels) == 1 or labels == {"normal", "anomaly"}, is_audio, *channels)


def _channels_and_rate(recordings: list[Recording], settings: Dataset) -> tuple[Variables, float | None]:
    """The columns of numbers that vary, and that every file looked at has. The rate is the most common one."""
    spread = recordings[:: 1 + len(recordings) // FILES_LOOKED_AT]
    files = dict.fromkeys((each.path, each.file) for each in spread)
    tables = [without_labels(read_table(path, file, MOST_SAMPLES, settings.decimal), settings) for path, file in files]
    rows = slice(None) if spread[0].rows is None else spread[0].rows
    clocks = [tables[0].clock(rows), *(table.clock(slice(None)) for table in tables[1:])]
    rates = Counter(_round_rate(each) for each in clocks if each and each.unit == SECONDS and each.steady)
    first, signals = tables[0], []
    for column in (at for at, numeric in enumerate(first.numeric) if numeric):
        try:
            values = first.values([column])[rows, 0]
        except UserError:
            continue
        if len(values) < len(first.columns):
            raise UserError(
                f"{first.file} has {len(values)} rows and {len(first.columns):,} columns. Save each sample as a row."
            )
        if values.min() < values.max() and not counts_up(values):
            signals.append(column)
    if not signals:
        raise UserError(f"{first.file} has no column of numbers that varies, other than a clock.")
    rate = rates.most_common(1)[0][0] if rates else None
    if not first.names:
        signals = signals[:MOST_CHANNELS]
        if signals == list(range(len(first.columns))):
            return len(signals), rate
        # A .npy file's first column is time, and has no index.
        return [at - 1 for at in signals if at] if suffix_of(spread[0].path) == ".npy" else signals, rate
    named = [[name.lower() for name in table.names] for table in tables if table.names]
    # MATLAB variables often carry their file's number, as in X105_DE_time.
    stems = [
        first.names[at]
        if all(first.names[at].lower() in each for each in named)
        else re.sub(r"^\D?\d+", "*", first.names[at])
        for at in signals
    ]
    shared = [
        stem
        for stem in stems
        if stem[0] != "*" or all(any(name.endswith(stem[1:].lower()) for name in each) for each in named)
    ]
    return shared[:MOST_CHANNELS] or stems[:1], rate


def _round_rate(clock: Clock) -> float:
    """A rate that a file states is kept as it is."""
    return clock.rate if clock.slowest == clock.fastest == round(clock.rate) else float(f"{clock.rate:.3g}")
