"""Reads a WAV or FLAC file, in the counts of a 16-bit converter."""

from pathlib import Path

import soundfile

from modelzoo.data.clock import Clock
from modelzoo.data.table import Table, array_table
from modelzoo.errors import UserError

FULL_SCALE = 32768


def read_audio(path: Path, name: str, mixed_down: bool, most: int) -> Table:
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as sound:
            if sound.frames * sound.channels > most:
                raise UserError(f"{name} has over {most:,} samples. Cut it into shorter files.")
            samples, rate = sound.read(always_2d=True), sound.samplerate
    except soundfile.LibsndfileError as error:
        raise UserError(f"{name} cannot be read as audio: {error.error_string}") from error
    if not len(samples):
        raise UserError(f"{name} holds no samples. Leave it out.")
    if mixed_down and samples.shape[1] > 1:
        samples = samples.mean(axis=1, keepdims=True)
    samples *= FULL_SCALE
    return array_table(name, None, list(samples.T), Clock(rate, rate))
