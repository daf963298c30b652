"""The threshold: the mean of the training scores, plus k of their standard deviations."""

import math
from dataclasses import dataclass

import numpy as np

from codegen.ir import Array
from modelzoo.config.schema import Testing

K_STEPS = 100  # per standard deviation


@dataclass(frozen=True)
class Threshold:
    k: float
    mean: float
    deviation: float

    @property
    def value(self) -> float:
        """Six digits, so that the report, results.json and the C header can all show the very same number."""
        return float(f"{self.mean + self.k * self.deviation:.6g}")


def choose_threshold(train: Array, val: Array, settings: Testing) -> Threshold:
    """Unless k is given: the smallest whose false alarms on the validation scores meet the target."""
    mean, deviation = float(train.mean()), float(train.std(ddof=1))
    if settings.threshold_k is not None:
        return Threshold(settings.threshold_k, mean, deviation)
    highest_passed = np.sort(val)[len(val) - 1 - math.floor(settings.false_alarm_rate * len(val))]
    # The margin keeps that score below the threshold after rounding, even where all scores are equal.
    deviation = deviation or 1e-3 * max(mean, highest_passed, 1e-6)
    steps = math.ceil((highest_passed * (1 + 1e-5) - mean) / deviation * K_STEPS)
    return Threshold(max(steps, 0) / K_STEPS, mean, deviation)
