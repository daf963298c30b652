"""The chosen channels of every recording, read once and then mapped from the cache."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from codegen.ir import Array
from feature_extraction.spec import FeatureSpec
from modelzoo.cache import cached_folder, code_key, content_key, file_key
from modelzoo.data.columns import Channels, choose_channels, read_recording
from modelzoo.data.layout import Recording
from modelzoo.reporter import Reporter


@dataclass(frozen=True, eq=False)
class Samples:
    key: str
    channels: list[str]
    columns: Channels
    unused: list[str]  # the other columns of numbers, where `variables` is only a count
    of: dict[Recording, Array]  # (rows, channels)


def load_samples(recordings: list[Recording], spec: FeatureSpec, decimal: str | None, reporter: Reporter) -> Samples:
    def fill(folder: Path) -> None:
        first, lengths = read_recording(recordings[0].path, recordings[0].name, spec, decimal), []
        columns = choose_channels(first, spec.variables)
        with (
            reporter.progress("Reading recordings", len(recordings)) as advance,
            (folder / "samples").open("wb") as out,
        ):
            for recording in recordings:
                values = columns.read(recording.path, recording.name, spec, decimal)
                out.write(values.tobytes())
                lengths.append(len(values))
                advance(advance=1)
        unused = [column for column, numeric in enumerate(first.numeric) if numeric and column not in columns.chosen]
        facts = {
            "lengths": lengths,
            "channels": list(map(first.describe, columns.chosen)),
            "columns": asdict(columns),
            "unused": list(map(first.describe, unused)) if isinstance(spec.variables, int) else [],
        }
        (folder / "facts.json").write_text(json.dumps(facts))

    contents = [(recording.path.suffix.lower(), file_key(recording.path)) for recording in recordings]
    key = content_key(contents, spec.variables, spec.sampling_rate, decimal, code_key())
    folder = cached_folder("samples", key, fill)
    facts = json.loads((folder / "facts.json").read_text())
    rows = np.asarray(np.memmap(folder / "samples", np.float64, "r")).reshape(-1, spec.channels)
    return Samples(
        key,
        facts["channels"],
        Channels(**facts["columns"] | {"file": recordings[0].name}),
        facts["unused"],
        dict(zip(recordings, np.split(rows, np.cumsum(facts["lengths"])[:-1]), strict=True)),
    )
