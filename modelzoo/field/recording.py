"""`modelzoo record`: cuts a stream of samples into numbered, labelled clips."""

import csv
import math
import os
import re
from collections.abc import Generator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import soundfile
from filelock import FileLock

from codegen.ir import Array
from feature_extraction.spec import UNKNOWN_RATE
from modelzoo.data.audio import FULL_SCALE
from modelzoo.data.manifests import LABEL_COLUMNS, LABELS_CSV, PATH_COLUMNS, manifest_header
from modelzoo.data.text_table import read_lines
from modelzoo.errors import UserError
from modelzoo.field.microphone import PATIENCE_SECONDS
from modelzoo.records import Run
from modelzoo.reporter import Reporter

HEADER = ["path", "label", "group"]
LONGEST_CLIP_SECONDS = 600
CLASS = re.compile(r"(\w(?:[\w .-]{0,62}\w)?)(?::(\d{1,9}))?")  # a folder's name, and no formula
Blocks = Generator[Array | None]  # of (rows, channels), where 1 is full scale; None where samples were lost


def board_blocks(run: Run, port: str, target: str | None, seconds: float, reporter: Reporter) -> tuple[Blocks, int]:
    """With their rate. They are scaled so that reading the clips gives the board's own numbers back."""
    from modelzoo.on_board.monitoring import sample_blocks

    rate = run.results["features"]["sampling_rate"]
    if rate == UNKNOWN_RATE or rate != int(rate):
        raise UserError("a WAV file needs a run with a whole sampling_rate. `modelzoo monitor --capture` writes CSV.")

    def scaled() -> Blocks:
        with closing(sample_blocks(run, port, target, 2 * seconds + PATIENCE_SECONDS, reporter)) as blocks:
            yield from (None if block is None else block / FULL_SCALE for block in blocks)

    return scaled(), int(rate)


def record_clips(
    blocks: Blocks, rate: int, label: str, seconds: float, clip_seconds: float, folder: Path, reporter: Reporter
) -> list[Path]:
    """`label` is a name, or name:id. The clips of one take share a group, so that no split parts them."""
    if not (named := CLASS.fullmatch(label)):
        raise UserError(f"{label!r} cannot name a class. Use letters, digits, spaces, dots and dashes, or name:number.")
    if not 1 / rate <= clip_seconds <= min(seconds, LONGEST_CLIP_SECONDS) or math.isinf(seconds):
        raise UserError(f"--clip-len must be above 0, and at most --seconds and {LONGEST_CLIP_SECONDS}.")
    size, count, take = (
        round(clip_seconds * rate),
        int(seconds / clip_seconds + 1e-9),
        f"{datetime.now():%Y%m%d-%H%M%S-%f}",
    )
    manifest, clips, pending = (
        Manifest(folder, named[1], named[2] or named[1], f"take-{take}"),
        list[Path](),
        list[Array](),
    )
    with suppress(KeyboardInterrupt), closing(blocks), reporter.progress("Recording", count) as advance:
        heard = False
        for block in blocks:
            if block is None:
                reporter.warn("samples were lost, so the unfinished clip starts again.")
            pending = [] if block is None else [*pending, block]
            while sum(map(len, pending)) >= size and len(clips) < count:
                clip, *pending = np.split(np.concatenate(pending), [size])
                clips.append(manifest.add(clip, rate))
                heard |= bool(np.ptp(clip))
                advance(advance=1)
            if len(clips) == count:
                break
        if clips and not heard:
            reporter.warn("every clip is silent. Check that the input is not muted, and may be used by this program.")
    return clips


class Manifest:
    """A clip is whole on the disk before it has its name, and has its name before it is listed."""

    def __init__(self, folder: Path, name: str, label: str, take: str) -> None:
        self._folder, self._path = folder, folder / LABELS_CSV
        self._cells = dict.fromkeys(LABEL_COLUMNS, label) | {"group": take}
        lines = read_lines(self._path) if self._path.exists() else []
        found = manifest_header(lines) if lines else (0, ",", HEADER)
        if not found or not set(found[2]) & set(LABEL_COLUMNS) or (lines and b"\0" in self._path.read_bytes()):
            raise UserError(f"{self._path} is not a UTF-8 list with path and label columns. Choose another --out.")
        _, self._separator, self._header = found
        self._name = name
        # A deleted clip's number is not used again, because its row may still be there.
        taken = [*(f"{name}/{each.name}" for each in (folder / name).glob("*")), *lines]
        numbered = re.compile(rf"(?<![\w.-]){re.escape(name)}[/\\](\d+)\.wav", re.IGNORECASE)
        self._number = max((int(match[1]) for each in taken if (match := numbered.search(each))), default=-1)

    def add(self, clip: Array, rate: int) -> Path:
        (self._folder / self._name).mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / ".lock"):
            self._number += 1
            while (path := self._folder / self._name / f"{self._number:05}.wav").exists():
                self._number += 1
            with (partial := self._folder / ".partial").open("wb") as stream:
                soundfile.write(stream, clip, rate, "FLOAT", format="WAV")
                stream.flush()
                os.fsync(stream.fileno())
            try:
                partial.replace(path)
            finally:
                if path.exists():
                    self._append(dict.fromkeys(PATH_COLUMNS, f"{self._name}/{path.name}") | self._cells)
        return path

    def _append(self, cells: dict[str, str]) -> None:
        with self._path.open("a", newline="", encoding="utf-8") as table:
            writer = csv.writer(table, delimiter=self._separator, lineterminator="\n")
            if not table.tell():
                writer.writerow(self._header)
            elif not self._path.read_bytes().endswith(b"\n"):
                table.write("\n")
            writer.writerow(cells.get(name, "") for name in self._header)
