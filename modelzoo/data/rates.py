"""Brings every recording to one sampling rate, or refuses it."""

import numpy as np
import soxr

from codegen.ir import Array
from feature_extraction.spec import UNKNOWN_RATE
from modelzoo.config.schema import Dataset
from modelzoo.data.clock import SECONDS, Clock
from modelzoo.data.formats import is_audio
from modelzoo.data.patterns import match_path
from modelzoo.errors import UserError

QUALITY = "HQ"
COLUMNS_AT_ONCE = 64  # soxr holds over 100 KB for each
RATE_KEY = "data_processing_feature_extraction.sampling_rate"


def stated_rate(name: str, settings: Dataset) -> float | None:
    path = name.replace("\\", "/")
    return next((rate for each, rate in settings.sampling_rates.items() if match_path((each,), path) is not None), None)


def resample(rows: Array, rate: float, new_rate: float) -> Array:
    centre = rows.mean(axis=0)  # the filter takes what lies outside a recording for zeros
    parts = np.hsplit(rows - centre, range(COLUMNS_AT_ONCE, rows.shape[1], COLUMNS_AT_ONCE))
    return np.asarray(np.hstack([soxr.resample(each, rate, new_rate, QUALITY) for each in parts]) + centre)


def at_rate(
    rows: Array, name: str, clock: Clock | None, rate: float, first: Clock | None, first_name: str, most: int
) -> Array:
    """Returns `rows` itself where they need no change. `first` is the clock that the other recordings have."""
    if clock is None:
        return rows
    if rate == UNKNOWN_RATE and is_audio(name):
        raise UserError(
            f"{name} is audio at {clock}, but the run has no rate to bring it to. Train with {RATE_KEY} set to that "
            "of the device's microphone."
        )

    def as_used(each: Clock) -> Clock:
        return Clock(rate, rate) if each.unit == SECONDS and rate != UNKNOWN_RATE else each

    if first and as_used(clock).contradicts(as_used(first)):
        remedy = (
            "" if clock.unit == first.unit == SECONDS else ", and give each file's own rate in dataset.sampling_rates"
        )
        raise UserError(
            f"{name} is sampled at {clock}, but {first_name} at {first}. To bring them to one rate, set "
            f"{RATE_KEY}{remedy}."
        )
    if rate == UNKNOWN_RATE or clock.unit != SECONDS:
        return rows
    if clock.rate == rate or (not is_audio(name) and clock.agrees_with(Clock(rate, rate))):
        return rows
    if not clock.steady:
        raise UserError(
            f"{name} has an uneven time column, at {clock}, but {RATE_KEY} is {rate:,g}. Give the file's true rate in "
            "dataset.sampling_rates."
        )
    if rows.size * rate / clock.rate > most:
        raise UserError(f"{name} has over {most:,} samples at {rate:,g} Hz. Cut it into shorter files.")
    return resample(rows, clock.rate, rate)
