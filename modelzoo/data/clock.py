"""A recording's rate and gaps, as its file states them or its time column shows them."""

import re
from dataclasses import dataclass

import numpy as np

from codegen.ir import Array

SECONDS = "s"
TOLERANCE = 1.03  # sensors' own oscillators differ by about this much
LEAST_TICKS, LEAST_BURSTS = 20, 5
GAP_FACTOR = 1.5  # times a step that 95% of the clock's steps stay within
CLOCK_NAME = re.compile(r"time|^(t|s|ms|us|millis|micros|secs?|seconds)\b", re.IGNORECASE)
UNITS = {
    1: "s|secs?|seconds?",
    1e-3: "ms|millis(econds?)?",
    1e-6: "[uµμ]s|micros(econds?)?",
    1e-9: "ns|nanos(econds?)?",
}
TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Clock:
    """Rows per `unit` lie between the two rates, because many long steps may be gaps or the pauses between bursts."""

    slowest: float
    fastest: float
    unit: str = SECONDS  # or else the name of a column that does not say
    gaps: int = 0
    first_gap: int = 0  # the row after it

    @property
    def rate(self) -> float:
        return (self.slowest + self.fastest) / 2

    @property
    def steady(self) -> bool:
        return self.fastest <= TOLERANCE * self.slowest

    def agrees_with(self, other: Clock) -> bool:
        return self.slowest <= TOLERANCE * other.fastest and other.slowest <= TOLERANCE * self.fastest

    def contradicts(self, other: Clock) -> bool:
        """A column without a unit may be in any usual one, or may only count the rows."""
        if self.unit == other.unit:
            return not self.agrees_with(other)
        if SECONDS not in (self.unit, other.unit):
            return False
        stated, bare = (self, other) if self.unit == SECONDS else (other, self)
        scaled = (Clock(stated.slowest * size, stated.fastest * size) for size in UNITS)
        return not any(map(bare.agrees_with, (Clock(1, 1), *scaled)))

    def __str__(self) -> str:
        rate = f"{self.rate:,.6g}" if self.steady else f"{self.slowest:,.4g} to {self.fastest:,.4g}"
        return f"{rate} Hz" if self.unit == SECONDS else f"{rate} rows for each 1 of {self.unit}"


def counts_up(values: Array) -> bool:
    """It never falls, or it rises by one fixed step except where it wraps around."""
    steps = np.diff(values)
    if len(steps) < 32 or not steps.max() > 0:
        return False
    return bool((steps.min() >= 0 and np.count_nonzero(steps) >= 4) or np.mean(steps == steps.max()) > 0.85)


def measured_clock(times: Array, name: str) -> Clock | None:
    """None where the column ticks too seldom to tell. It may wrap around, or start again."""
    words = re.sub(r"[\W_]", " ", name.lower())
    seconds = next((size for size, spelled in UNITS.items() if re.search(rf"\b({spelled})\b", words)), None)
    steps = np.diff(times) * (seconds or 1)
    if np.count_nonzero(steps > 0) < max(LEAST_TICKS, 8 * int(np.sum(steps < 0))):
        return None
    tick = np.quantile(steps[steps > 0], 0.95)
    is_coarse = tick <= 1.01 * (seconds or 1) and (times == np.rint(times)).all()  # rounding alone may double a step
    gaps = steps > (GAP_FACTOR + is_coarse) * tick
    unbroken = steps[(steps >= 0) & ~gaps]
    every = np.append(steps[steps >= 0], np.median(steps[gaps])) if gaps.sum() >= LEAST_BURSTS else unbroken
    doubt = tick * (np.ptp(unbroken) > tick / 100)  # a coarse clock may be a tick out
    return Clock(
        float(len(every) / (every.sum() + doubt)),
        float(len(unbroken) / max(unbroken.sum() - doubt, tick)),
        SECONDS if seconds else name.lower(),
        int(gaps.sum()),
        int(gaps.argmax()) + 2,
    )


def clock_of_stamps(stamps: list[str]) -> Clock | None:
    """By the time of day alone, so that the date may be spelled in any way."""
    found = [match for stamp in stamps if (match := TIME_OF_DAY.search(stamp))]
    if len(found) < len(stamps):
        return None
    times = [3600 * int(each[1]) + 60 * int(each[2]) + float(each[3].replace(",", ".")) for each in found]
    return measured_clock(np.array(times), SECONDS)
