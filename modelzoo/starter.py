"""`modelzoo init --data`: looks at a dataset, and writes a config for it."""

import json
import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec
from modelzoo.config.schema import ANOMALY_TASK, CLASSIFICATION_TASKS, Dataset
from modelzoo.data.formats import KINDS, is_recording
from modelzoo.data.layout import TI_PATTERN, class_names, dataset_files
from modelzoo.data.locations import is_local
from modelzoo.data.manifests import is_manifest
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
SPLIT_FOLDER = re.compile(r"(train|test|val|valid|validation)(ing)?", re.IGNORECASE)
SHARES = {3: [0.34, 0.34], 4: [0.5, 0.25]}  # which leave each split one of so few


def starter_config(data: str, reporter: Reporter) -> str:
    location = str(Path(data).expanduser().resolve()) if is_local(data) else data
    source = dataset_path(Dataset(input_data_path=location), reporter)
    settings = Dataset.model_validate({"input_data_path": location, "path_pattern": _guess_pattern(source)})
    found = survey(settings, reporter)
    recordings, detects, variables, rate = found.recordings, found.detects, found.variables, found.rate
    classes = class_names(recordings)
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
        features=_features(rows, sum(lengths), found.is_audio),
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
