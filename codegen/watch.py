"""What surrounds a detector in the field: sensor checks, the alarm's votes and commissioning."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from codegen.ir import Array

BLOB_FORMAT = 1
MOST_VOTING_WINDOWS = 1024
COMMISSIONING_WINDOWS = range(8, 4097)  # beyond it, the squares of the scores could overflow


class Status(IntEnum):
    OK = 0
    ALARM = 1
    COMMISSIONING = 2
    SENSOR_STUCK = 3
    SENSOR_SILENT = 4
    SENSOR_CLIPPED = 5

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Watch:
    """An alarm starts where `votes` of the last `windows` are flagged, and ends where at most `release` are."""

    votes: int
    windows: int
    release: int
    block_rows: int  # a sensor is judged by the lowest and highest sample of each block
    least_spans: list[int]  # by channel: a block that spans less is stuck or silent
    clipped_spans: list[int]  # a block that spans as much, with `clipped_counts` samples at one end, is clipped
    clipped_counts: list[int]
    faulty_classes: list[int]  # which raise a classifier's alarm
    commissioning_windows: int
    commissioning_k: float
    states: list[list[float]]  # the standardised mean of each operating state in the training data


def state_tables(watch: Watch, gain: Array) -> dict[str, Array]:
    """`gain` is what one raw unit of each feature is worth in deviations."""
    return {
        "states": np.rint(np.array(watch.states) / gain.ravel()).astype(np.int32),
        "weights": np.rint(gain.ravel() / gain.max() * 2**14).astype(np.int32),
    }
