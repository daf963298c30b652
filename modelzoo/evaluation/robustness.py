"""How the C fares when test windows get noise, another gain or a clock that runs wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np

from codegen.detector import Detector
from codegen.execution import Watcher
from codegen.front_end import to_samples
from codegen.ir import Array
from modelzoo.data.rates import resample
from modelzoo.windows import Windows
from targets.machine import Machine

LEAST_WINDOWS, MOST_WINDOWS = 20, 300  # of each class
WORK, ROW_WORK = 1e9, 200  # for one point of a curve, in multiply-accumulates
MARGIN = 1.06  # rows that the slowest clock needs


def _with_noise(signals: Array, snr_db: float) -> Array:
    noise = np.random.default_rng(0).standard_normal(signals.shape, np.float32)
    return np.asarray(signals + noise * (signals.std(axis=0) * 10 ** (-snr_db / 20)))


DISTURBANCES: dict[str, tuple[tuple[float, ...], Callable[[Array, float], Array]]] = {
    "snr_db": ((0, 10, 20, 30, 40), _with_noise),
    "gain_db": ((-12, -6, -3, 3, 6, 12), lambda signals, gain_db: signals * 10 ** (gain_db / 20)),
    "clock_error_percent": ((-5, -1, 1, 5), lambda signals, error: resample(signals, 100, 100 + error)),
}


def robustness_curves(host: Machine, detector: Detector, test: Windows, labels: Array, macs: int) -> dict[str, Any]:
    """Balanced accuracy on windows spread evenly over each class, each streamed on its own."""
    spec, kinds = detector.spec, np.unique(labels)
    needed = spec.rows_for(1)
    count = int(np.clip(WORK / (macs + ROW_WORK * needed * spec.channels) / len(kinds), LEAST_WINDOWS, MOST_WINDOWS))
    members = [np.flatnonzero(labels == kind) for kind in kinds]
    chosen = np.concatenate([each[np.linspace(0, len(each) - 1, min(count, len(each)), dtype=int)] for each in members])
    # Side by side as (rows, windows * channels), so that one call disturbs them all.
    signals = np.hstack([test.signal(window, spec, int(MARGIN * needed) + 2) for window in chosen], dtype=np.float64)

    def score(disturbed: Array) -> float:
        samples = to_samples(disturbed[:needed], np.tile(detector.sample_scale, len(chosen)))
        watcher, windows = Watcher(host, detector), np.hsplit(samples, len(chosen))
        right = np.array([watcher.feed(each)[detector.decisions[0]][0] for each in windows]) == labels[chosen]
        return float(np.mean([right[labels[chosen] == kind].mean() for kind in kinds]))

    curves = {
        name: [[each, score(disturb(signals, each))] for each in amounts]
        for name, (amounts, disturb) in DISTURBANCES.items()
    }
    return {"windows": len(chosen), "undisturbed": score(signals), "curves": curves}
