"""Reads a WAV or FLAC file, at the config's rate and in the counts of a 16-bit converter."""

from pathlib import Path

import soundfile
import soxr

from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec
from modelzoo.data.table import ArrayTable, Table
from modelzoo.errors import UserError

FULL_SCALE = 32768
MOST_SAMPLES = 1 << 28  # in a file, over all channels, before and after resampling


def read_audio(path: Path, name: str, spec: FeatureSpec) -> Table:
    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as sound:
            if spec.sampling_rate == UNKNOWN_RATE:
                raise UserError(
                    f"{name} is audio at {sound.samplerate:,} Hz, but the run has no rate to bring it to. Train with "
                    "data_processing_feature_extraction.sampling_rate set to that of the device's microphone."
                )
            if sound.frames * sound.channels * max(1, spec.sampling_rate / sound.samplerate) > MOST_SAMPLES:
                raise UserError(f"{name} has over {MOST_SAMPLES:,} samples. Cut it into shorter files.")
            samples, rate = sound.read(always_2d=True), sound.samplerate
    except soundfile.LibsndfileError as error:
        raise UserError(f"{name} cannot be read as audio: {error.error_string}") from error
    if not len(samples):
        raise UserError(f"{name} holds no samples. Remove it from the dataset.")
    if spec.variables == 1 and samples.shape[1] > 1:
        samples = samples.mean(axis=1, keepdims=True)
    if rate != spec.sampling_rate:
        samples = soxr.resample(samples, rate, spec.sampling_rate)
    columns = list(range(samples.shape[1]))
    return ArrayTable(name, None, columns, [True] * len(columns), samples * FULL_SCALE)
