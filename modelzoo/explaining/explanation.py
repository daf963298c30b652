"""A recording's heat map, and the ranges of it that matter."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from codegen.ir import Array

PEAK_SHARE = 0.25  # of the highest: what counts as standing out
Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Explanation:
    """Without a sampling rate, times are in rows and frequencies in cycles per row."""

    method: str
    channel: str  # the one that mattered most
    levels: Array  # (columns, bands)
    heat: Array  # of the same shape, from 0 to 1
    band_edges: Array
    extent: Span  # the times of the first and last column's outer edges
    frequency_title: str
    time_title: str
    frequencies: Span | None  # None where nothing speaks for the decision
    times: Span | None
    share: float  # of the evidence of all channels that lies between those frequencies


def strongest_run(profile: Array, smoothing: int = 1) -> slice:
    """The run of values that together exceed a share of the highest by most."""
    smooth = uniform_filter1d(profile, smoothing, mode="nearest")
    sums = np.concatenate([[0], np.cumsum(smooth.clip(0) - PEAK_SHARE * smooth.max())])
    stop = 1 + int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax())
    return slice(int(sums[:stop].argmin()), stop)
