"""The geometry of the pages' charts, in percent of their boxes."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from modelzoo.server.schemas import Trace

MOST_BARS = 240


def ticks(low: float, high: float, count: int = 5, whole: bool = False) -> list[tuple[float, str]]:
    values = MaxNLocator(count, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
    return [(100 * (each - low) / (high - low), f"{each:,.10g}") for each in values if low <= each <= high]


def outline(trace: Trace) -> str:
    """The points of a polygon around a waveform."""
    values, places = np.array([*trace.highs, *trace.lows[::-1]]), np.linspace(0, 100, len(trace.highs))
    heights = 50 - 92 * (values - (values.min() + values.max()) / 2) / (np.ptp(values) or 1)
    return " ".join(f"{x:.2f},{y:.1f}" for x, y in zip([*places, *places[::-1]], heights, strict=True))


def window_bars(values: list[float], verdicts: list[str], limit: float | None) -> dict[str, Any]:
    """Where windows must share a bar, it shows the highest."""
    groups = np.array_split(np.arange(len(values)), min(len(values), MOST_BARS))
    top = max(*values, limit) * 1.1 if limit else 1.0
    shown = [max(group.tolist(), key=values.__getitem__) for group in groups]
    bars = [(100 * values[at] / top, verdicts[at], values[at]) for at in shown]
    return {"bars": bars, "ticks": ticks(0, top, 3), "limit": limit and 100 * limit / top}


def stretches(flags: list[bool]) -> list[tuple[float, float]]:
    """The start and width of each run of set flags."""
    found, start = [], 0
    for flag, run in groupby(flags):
        length = len(list(run))
        found += [(100 * start / len(flags), 100 * length / len(flags))] * flag
        start += length
    return found
