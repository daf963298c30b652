"""`modelzoo init --data`: looks at a dataset, and writes a config for it."""

import json
import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec
from modelzoo.config.schema import ANOMALY_TASK, CLASSIFICATION_TASKS, Dataset
from modelzoo.data.clock import SECONDS, counts_up
from modelzoo.data.formats import AUDIO_SUFFIXES, KINDS, is_recording, read_table, suffix_of
from modelzoo.data.layout import TI_PATTERN, Recording, class_names, dataset_files, find_recordings
from modelzoo.data.locations import is_local
from modelzoo.data.manifests import is_manifest
from modelzoo.data.patterns import match_path
from modelzoo.data.samples import load_samples, without_labels
from modelzoo.data.source import dataset_path
from modelzoo.data.split import fewest_units, whole_units
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter
from modelzoo.watching import HEALTHY_NAME

AUDIO_RATE, AUDIO_FRAME, AUDIO_HOP, AUDIO_FRAMES = 16000, 400, 160, 48
LEAST_FRAME, LONGEST_FRAME, MOST_CHANNELS, FILES_LOOKED_AT = 16, 1024, 8, 12
SPLIT_FOLDER = re.compile(r"(train|test|val|valid|validation)(ing)?", re.IGNORECASE)
SHARES = {3: [0.34, 0.34], 4: [0.5, 0.25]}  # which leave each split one of so few


def starter_config(data: str, reporter: Reporter) -> str:
    location = str(Path(data).expanduser().resolve()) if is_local(data) else data
    source = dataset_path(Dataset(input_data_path=location), reporter)
    settings = Dataset.model_validate({"input_data_path": location, "path_pattern": _guess_pattern(source)})
    recordings = [each for each in find_recordings(source, settings, reporter, classifies=None) if not each.extra]
    classes = class_names(recordings)
    detects = len(classes) == 1 or {name.lower() for name in classes} == {"normal", "anomaly"}
    is_audio = suffix_of(recordings[0].path) in AUDIO_SUFFIXES
    variables, rate = (1, AUDIO_RATE) if is_audio else _channels_and_rate(recordings, settings)
    spec = FeatureSpec.model_validate({"variables": variables, "sampling_rate": rate or UNKNOWN_RATE})
    samples = load_samples(recordings, spec, settings, reporter)
    learnable = [each for each in recordings if not (detects and len(classes) > 1 and each.label.lower() == "anomaly")]
    scarce, units = fewest_units(learnable, whole_units(samples.digests, {}))
    if units < 3 and any(each.group for each in recordings):
        raise UserError(f"{scarce} has {units} groups, but training, validation and test each need one. Record more.")
    lengths = sorted(map(len, samples.of.values()))
    rows = lengths[len(lengths) // 20] if units >= 3 else lengths[0] // 5  # that nearly every piece has
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("modelzoo", ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = lambda value: (
        json.dumps(value, ensure_ascii=False) if str(value).isprintable() else json.dumps(value)
    )
    return environment.get_template("starter.yaml.j2").render(
        task=ANOMALY_TASK if detects else CLASSIFICATION_TASKS[0],
        detects=detects,
        settings=settings,
        counts=dict(Counter(each.label for each in recordings)),
        scarce=scarce if units < 3 else None,
        shares=SHARES.get(units, [0.6, 0.2]),
        variables=variables,
        rate=rate,
        features=_features(rows, sum(lengths), is_audio),
    )


def _guess_pattern(source: Path) -> tuple[str, ...]:
    """Nothing, where a list, TI's layout or plain class folders need no pattern."""
    root, names = dataset_files(source)
    paths = [PurePosixPath(name) for name in names if is_recording(root / name) and not is_manifest(name)]
    if not paths:
        raise UserError(f"{source} holds no recordings ({KINDS}), only {some_of(names) or 'empty folders'}.")
    if len(paths) == 1 or any(is_manifest(name) or match_path(TI_PATTERN, name) for name in names):
        return ()
    levels = [{path.parts[at].lower() for path in paths} for at in range(min(len(path.parts) for path in paths) - 1)]
    varied = [at for at, level in enumerate(levels) if len(level) > 1 and not all(map(SPLIT_FOLDER.fullmatch, level))]
    if not varied:
        for mark in "_-.":
            if 1 < len({path.stem.partition(mark)[0].lower() for path in paths}) <= len(paths) / 2:
                return (f"{{label}}{mark}*",)
        if levels:
            return ()
        raise UserError(f"nothing in {source} names a class. Put each class in a folder, or list them in a labels.csv.")
    level = next((at for at in varied if any(map(HEALTHY_NAME.search, levels[at]))), varied[0])
    if len({path.parent.parent for path in paths}) == 1:
        return ()
    depths = sorted({len(path.parts) - level - 1 for path in paths}, reverse=True)
    if len(depths) > 1:
        return ("/" + "*/" * level + "{label}/**/*",)
    return ("{label}" + "/*" * depths[0],)


def _channels_and_rate(recordings: list[Recording], settings: Dataset) -> tuple[int | list[str], float | None]:
    """The columns of numbers that vary, and that every file looked at has. The rate is the most common one."""
    spread = recordings[:: 1 + len(recordings) // FILES_LOOKED_AT]
    files = dict.fromkeys((each.path, each.file) for each in spread)
    tables = [without_labels(read_table(path, file, 1, settings.decimal), settings) for path, file in files]
    clocks = [
        table.clock(spread[0].rows if spread[0].rows is not None and table is tables[0] else slice(None))
        for table in tables
    ]
    rates = Counter(float(f"{each.rate:.3g}") for each in clocks if each and each.unit == SECONDS and each.steady)
    first, signals = tables[0], []
    for column in (at for at, numeric in enumerate(first.numeric) if numeric):
        try:
            values = first.values([column])[:, 0]
        except UserError:
            continue
        if values.min() < values.max() and not counts_up(values):
            signals.append(column)
    if not signals:
        raise UserError(f"{first.file} has no column of numbers that varies, other than a clock.")
    rate = rates.most_common(1)[0][0] if rates else None
    if not first.names:
        return min(len(signals), MOST_CHANNELS), rate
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


def _features(rows: int, total_rows: int, is_audio: bool) -> dict[str, Any]:
    if is_audio and (frames := min(AUDIO_FRAMES, 1 + (rows - AUDIO_FRAME) // AUDIO_HOP)) >= 9:
        return {"feature_extraction_name": "MFE", "num_frame_concat": frames, "frame_skip": max(2, frames // 2)}
    if rows < LEAST_FRAME:
        raise UserError(
            f"the recordings, or the pieces of so few, have only {rows} rows. A window needs {LEAST_FRAME}."
        )
    frame = 1 << max(LEAST_FRAME, min(LONGEST_FRAME, rows, total_rows // 150)).bit_length() - 1
    return {
        "feature_extraction_name": "Vibration",
        "frame_size": frame,
        "hop_size": frame // 2,
        "feature_size_per_frame": min(32, frame // 4),
    }
