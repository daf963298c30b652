"""The settings by which a classifier and an anomaly detector give one verdict. library/diagnosis.c.j2 is the logic."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from codegen.ir import Array

CERTAIN = 10_000  # the device's confidence for a probability of 1
FLOAT_STEPS = 24  # of the table, for a difference of 1 between calibrated float logits
SEVERITY_STEPS = 16  # for each multiple of the threshold


class Verdict(IntEnum):
    NORMAL = 0
    ANOMALY = 1
    UNKNOWN_ANOMALY = 2


class Severity(IntEnum):
    NONE = 0
    LOW = 1
    MEDIUM = 2
    HIGH = 3


@dataclass(frozen=True)
class Rules:
    temperature: float = 1.0  # divides the logits
    confidence: float = 1.0  # the least that names a fault
    medium: float = 1.0  # the multiples of the threshold above which a severity starts
    high: float = 1.0

    def odds(self, logit_unit: float | None) -> Array:
        """A class's odds against the likeliest, by how many steps its logit is lower. None stands for float logits."""
        step = 1 / FLOAT_STEPS if logit_unit is None else logit_unit / self.temperature
        odds = np.rint(2**15 * np.exp(-step * np.arange(256))).astype(np.int32)
        return np.asarray(odds[odds > 0])
