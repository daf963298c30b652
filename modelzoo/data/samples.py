"""The chosen channels of every recording, read once and then mapped from the cache."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.cache import cached_folder, code_key, content_key, file_key
from modelzoo.config.schema import Dataset
from modelzoo.data.clock import Clock
from modelzoo.data.columns import Channels, choose_channels
from modelzoo.data.fingerprints import FILE, fingerprints_of
from modelzoo.data.formats import is_audio, read_table, suffix_of
from modelzoo.data.layout import Recording, find_recordings
from modelzoo.data.manifests import GROUP_COLUMNS, LABEL_COLUMNS
from modelzoo.data.rates import stated_rate
from modelzoo.data.source import dataset_path
from modelzoo.data.table import Table
from modelzoo.errors import some_of
from modelzoo.reporter import Reporter


@dataclass(frozen=True, eq=False)
class Samples:
    key: str
    channels: list[str]
    columns: Channels
    unused: list[str]  # the other columns of numbers, where `variables` is only a count
    of: dict[Recording, Array]  # (rows, channels); float32 where that holds them exactly
    digests: dict[Recording, str]  # of those numbers, whatever the file's form
    clocks: dict[Recording, Clock | None]  # before resampling
    fingerprints: dict[Recording, Array]


def load_dataset(settings: Dataset, spec: FeatureSpec, classifies: bool, reporter: Reporter) -> Samples:
    recordings = find_recordings(dataset_path(settings, reporter), settings, reporter, classifies)
    return load_samples(recordings, spec, settings, reporter)


def load_samples(recordings: list[Recording], spec: FeatureSpec, settings: Dataset, reporter: Reporter) -> Samples:
    files = {path: file_key(path) for path in dict.fromkeys(each.path for each in recordings)}
    contents = [
        (
            suffix_of(each.path),
            files[each.path],
            None if each.rows is None else _digest(each.rows),
            stated_rate(each.file, settings),
        )
        for each in recordings
    ]
    reading = settings.decimal, settings.label_column, settings.group_column
    key = content_key(contents, spec.variables, spec.sampling_rate, reading, code_key())
    folder = cached_folder("samples", key, lambda to: _store(recordings, spec, settings, to, reporter))
    facts = json.loads((folder / "facts.json").read_text())
    sizes, kinds, digests, clocks, resampled, marks = zip(*facts["recordings"], strict=True)
    tables = [
        each.name for each, changed in zip(recordings, resampled, strict=True) if changed and not is_audio(each.file)
    ]
    if tables:
        reporter.warn(
            f"these recordings have another rate, and are resampled to {spec.sampling_rate:,g} Hz: {some_of(tables)}."
        )
    parts = np.split(np.asarray(np.memmap(folder / "samples", np.uint8, "r")), np.cumsum(sizes)[:-1])
    rows = [each.view(kind).reshape(-1, spec.channels) for each, kind in zip(parts, kinds, strict=True)]
    return Samples(
        key,
        facts["channels"],
        Channels.from_json(facts["columns"] | {"file": recordings[0].file}),
        facts["unused"],
        dict(zip(recordings, rows, strict=True)),
        dict(zip(recordings, digests, strict=True)),
        {each: clock and Clock(**clock) for each, clock in zip(recordings, clocks, strict=True)},
        dict(zip(recordings, np.split(np.load(folder / FILE), np.cumsum(marks)[:-1]), strict=True)),
    )


def _narrowest(values: Array) -> Array:
    """Most recordings are a converter's counts, which half of the space holds exactly."""
    narrow = np.ascontiguousarray(values, np.float32)
    return narrow if np.array_equal(narrow, values) and np.abs(narrow).max() <= 2**24 else np.ascontiguousarray(values)


def _digest(array: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()[:32]


def _store(recordings: list[Recording], spec: FeatureSpec, settings: Dataset, folder: Path, reporter: Reporter) -> None:
    facts: dict[str, Any] = {"recordings": []}
    columns, marks = None, []
    with reporter.progress("Reading recordings", len(recordings)) as advance, (folder / "samples").open("wb") as out:
        for (path, file), parts in groupby(recordings, lambda each: (each.path, each.file)):
            table = read_table(path, file, spec.variables, settings.decimal)
            if columns is None:
                table = without_labels(table, settings)
                columns = choose_channels(table, spec.variables)
                unused = [at for at, numeric in enumerate(table.numeric) if numeric and at not in columns.chosen]
                facts["channels"] = list(map(table.describe, columns.chosen))
                facts["unused"] = list(map(table.describe, unused)) if isinstance(spec.variables, int) else []
            whole = columns.values(table)
            for recording in parts:
                rows = slice(None) if recording.rows is None else recording.rows
                raw = whole[rows]
                values, clock = columns.at_rate(raw, table, rows, spec, settings)
                if clock and not columns.clock:
                    columns = replace(columns, clock=clock, clock_file=file)
                stored = _narrowest(values)
                out.write(stored.data)
                marks.append(fingerprints_of(raw, clock))
                facts["recordings"].append(
                    [
                        stored.nbytes,
                        stored.dtype.str,
                        _digest(values),
                        clock and asdict(clock),
                        values is not raw,
                        len(marks[-1]),
                    ]
                )
                advance(advance=1)
    assert columns
    np.save(folder / FILE, np.concatenate(marks))
    (folder / "facts.json").write_text(json.dumps(facts | {"columns": asdict(columns)}))


def without_labels(table: Table, settings: Dataset) -> Table:
    """A column of numbered labels or groups must never be taken for a channel."""
    marks = {
        name.lower() for name in (settings.label_column, settings.group_column, *LABEL_COLUMNS, *GROUP_COLUMNS) if name
    }
    numeric = [each and table.describe(at).lower() not in marks for at, each in enumerate(table.numeric)]
    return replace(table, numeric=numeric)
