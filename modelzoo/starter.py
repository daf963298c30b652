"""`modelzoo init --data`: looks at a dataset, and writes a config for it."""

import json
import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec
from modelzoo.config.schema import ANOMALY_TASK, CLASSIFICATION_TASKS, Dataset
from modelzoo.data.formats import KINDS, is_recording, read_table
from modelzoo.data.layout import SPLIT_FOLDER, TI_PATTERN, class_names, dataset_files, find_recordings
from modelzoo.data.locations import is_local
from modelzoo.data.manifests import LABEL_COLUMNS, is_manifest
from modelzoo.data.patterns import match_path
from modelzoo.data.samples import load_samples
from modelzoo.data.source import dataset_path
from modelzoo.data.split import fewest_units, whole_units
from modelzoo.data.survey import survey
from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter
from modelzoo.watching import HEALTHY_NAME

AUDIO_FRAME, AUDIO_HOP, AUDIO_FRAMES = 400, 160, 48
LEAST_FRAME, LONGEST_FRAME = 16, 1024
SHARES = {3: [0.34, 0.34], 4: [0.5, 0.25]}  # which leave each split one of so few


def starter_config(data: str, reporter: Reporter) -> str:
    location = str(Path(data).expanduser().resolve()) if is_local(data) else data
    source = dataset_path(Dataset(input_data_path=location), reporter)
    layouts = [Dataset.model_validate({"input_data_path": location, **keys}) for keys in _guess_layouts(source)]
    settings = layouts[0] if len(layouts) == 1 or _has_enough_groups(source, layouts[0]) else layouts[1]
    found = survey(settings, reporter)
    recordings, detects, variables, rate = found.recordings, found.detects, found.variables, found.rate
    classes, counts = class_names(recordings), Counter(each.label for each in recordings)
    reporter.say(f"Classes: {some_of((f'{name} ({count:,})' for name, count in counts.items()), 12)}.")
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
        grouped=None if settings is layouts[0] else layouts[0].path_pattern[0],
        counts=dict(counts),
        scarce=scarce if units < 3 else None,
        shares=SHARES.get(units, [0.6, 0.2]),
        variables=variables,
        rate=rate,
        features=_features(rows, sum(lengths), found.is_audio),
    )


def _has_enough_groups(source: Path, settings: Dataset) -> bool:
    recordings = find_recordings(source, settings, Reporter(quiet=True), classifies=None)
    return fewest_units(recordings, {each: each.group or each.name for each in recordings})[1] >= 3


def _guess_layouts(source: Path) -> list[dict[str, str]]:
    """Keys of `dataset`: first with a level of folders as groups, if there is a spare one, and then without."""
    root, names = dataset_files(source)
    paths = [PurePosixPath(name) for name in names if is_recording(root / name) and not is_manifest(name)]
    if not paths:
        raise UserError(f"{source} holds no recordings ({KINDS}), only {some_of(names) or 'empty folders'}.")
    if len(paths) == 1 or any(is_manifest(name) or match_path(TI_PATTERN, name) for name in names):
        return [{}]
    levels = [{path.parts[at].lower() for path in paths} for at in range(min(len(path.parts) for path in paths) - 1)]
    varied = [at for at, level in enumerate(levels) if len(level) > 1 and not all(map(SPLIT_FOLDER.fullmatch, level))]
    even = all(len(path.parts) == len(levels) + 1 for path in paths)

    def pattern(fields: dict[int, str]) -> str:
        folders = "".join(f"{{{fields[at]}}}/" if at in fields else "*/" for at in range(max(fields) + 1))
        return (
            re.sub(r"^(\*/)+", "", folders) + "*/" * (len(levels) - 1 - max(fields)) + "*"
            if even
            else f"/{folders}**/*"
        )

    if column := _label_column(root / paths[0], str(paths[0])):
        keys = {"label_column": column}
        return [*(keys | {"path_pattern": pattern({at: "group"})} for at in varied[:1]), keys]
    if not varied:
        for mark in "_-.":
            if 1 < len({path.stem.partition(mark)[0].lower() for path in paths}) <= len(paths) / 2:
                return [{"path_pattern": f"{{label}}{mark}*"}]
        if levels:
            return [{}]
        raise UserError(f"nothing in {source} names a class. Put each class in a folder, or list them in a labels.csv.")
    if len({path.parent.parent for path in paths}) == 1:
        return [{}]
    level = next((at for at in varied if any(map(HEALTHY_NAME.search, levels[at]))), varied[0])
    groups = [{at: "group"} for at in varied if at != level][:1]
    return [{"path_pattern": pattern({level: "label", **fields})} for fields in (*groups, {})]


def _label_column(path: Path, name: str) -> str | None:
    table = read_table(path, name, 1, None)
    found = (
        each for at, each in enumerate(table.names or []) if each.lower() in LABEL_COLUMNS and all(table.texts(at))
    )
    return next(found, None)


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
