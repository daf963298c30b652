"""How the C fares when test windows get noise, another gain or a clock that runs wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np

from codegen.detector import Detector
from codegen.execution import stream
from codegen.front_end import to_samples
from codegen.ir import Array
from modelzoo.data.rates import resample
from modelzoo.windows import Windows
from targets.machine import Machine

LEAST_WINDOWS, MOST_WINDOWS = 20, 300  # of each class
WORK, ROW_WORK = 1e9, 200  # for one point of a curve, in multiply-accumulates
MARGIN = 1.06  # rows that the slowest clock needs


def _with_noise(rows: Array, snr_db: float, rng: np.random.Generator) -> Array:
    return np.asarray(rows + rng.standard_normal(rows.shape) * rows.std(axis=0) * 10 ** (-snr_db / 20))


DISTURBANCES: dict[str, tuple[tuple[float, ...], Callable[[Array, float, np.random.Generator], Array]]] = {
    "snr_db": ((0, 10, 20, 30, 40), _with_noise),
    "gain_db": ((-12, -6, -3, 3, 6, 12), lambda rows, gain_db, _: rows * 10 ** (gain_db / 20)),
    "clock_error_percent": ((-5, -1, 1, 5), lambda rows, error, _: resample(rows, 100, 100 + error)),
}


def robustness_curves(host: Machine, detector: Detector, test: Windows, labels: Array, macs: int) -> dict[str, Any]:
    """Balanced accuracy on windows spread evenly over each class, each streamed on its own."""
    spec, kinds = detector.spec, np.unique(labels)
    needed = spec.rows_for(1)
    count = int(np.clip(WORK / (macs + ROW_WORK * needed * spec.channels) / len(kinds), LEAST_WINDOWS, MOST_WINDOWS))
    members = [np.flatnonzero(labels == kind) for kind in kinds]
    chosen = np.concatenate([each[np.linspace(0, len(each) - 1, min(count, len(each)), dtype=int)] for each in members])
    signals = [test.signal(window, spec, int(MARGIN * needed) + 2) for window in chosen]

    def score(disturb: Callable[[Array, float, np.random.Generator], Array], amount: float) -> float:
        rng = np.random.default_rng(0)
        disturbed = (to_samples(disturb(rows, amount, rng)[:needed], detector.sample_scale) for rows in signals)
        decided = [stream(host, detector, each)[detector.decisions[0]][0] for each in disturbed]
        right = np.array(decided) == labels[chosen]
        return float(np.mean([right[labels[chosen] == kind].mean() for kind in kinds]))

    curves = {
        name: [[each, score(disturb, each)] for each in amounts] for name, (amounts, disturb) in DISTURBANCES.items()
    }
    return {"windows": len(chosen), "undisturbed": score(lambda rows, *_: rows, 0), "curves": curves}
