"""Confidence intervals. Windows of one recording err together, so whole recordings or groups are resampled."""

import numpy as np

from codegen.ir import Array
from modelzoo.windows import Windows

RESAMPLES, CONFIDENCE = 1000, 0.95
SCORE_LEVELS = 2048  # ranks are pooled to this many, which moves a ROC-AUC by under 0.0005
Intervals = dict[str, list[float]]


def _units(test: Windows, labels: Array) -> tuple[Array, Array]:
    """Each window's unit, and (RESAMPLES, units): how often each is drawn. Each class keeps its number of units.

    A class with one test group can only be resampled by recording.
    """
    groups = np.array([each.recording.group or each.recording.name for each in test.segments])
    groups, units = np.unique(groups, return_inverse=True)[1][test.owner], np.empty(len(labels), int)
    rng, draws, taken = np.random.default_rng(0), [], 0
    for label in np.unique(labels):
        members = labels == label
        own = np.unique((groups if np.ptp(groups[members]) else test.owner)[members], return_inverse=True)[1]
        count = int(own.max()) + 1
        units[members], taken = taken + own, taken + count
        draws.append(rng.multinomial(count, np.full(count, 1 / count), RESAMPLES))
    return units, np.concatenate(draws, axis=1).astype(np.float64)


def _bounds(samples: dict[str, Array]) -> Intervals:
    tail = (1 - CONFIDENCE) / 2
    return {name: np.quantile(values, [tail, 1 - tail]).tolist() for name, values in samples.items()}


def _totals(units: Array, draws: Array, columns: Array, width: int, weights: Array | None = None) -> Array:
    """(RESAMPLES, width): the sums of the windows' weights in each column."""
    from scipy.sparse import coo_array

    values = np.ones(len(units)) if weights is None else weights.astype(np.float64)
    return np.asarray(draws @ coo_array((values, (units, columns)), (draws.shape[1], width)).tocsr())


def _too_few(test: Windows, labels: Array) -> bool:
    return any(np.ptp(test.owner[labels == label]) == 0 for label in np.unique(labels))


def class_intervals(test: Windows, labels: Array, decided: Array) -> Intervals | None:
    """None where a class has a single test recording, whose spread nothing shows."""
    if _too_few(test, labels):
        return None
    units, draws = _units(test, labels)
    counts, right = (_totals(units, draws, labels, labels.max() + 1, each) for each in (None, labels == decided))
    return _bounds(
        {"accuracy": right.sum(axis=1) / counts.sum(axis=1), "balanced_accuracy": (right / counts).mean(axis=1)}
    )


def detector_intervals(test: Windows, scores: Array, flagged: Array) -> Intervals | None:
    labels = test.anomalous.astype(int)
    if _too_few(test, labels):
        return None
    units, draws = _units(test, labels)
    counts, hits = (_totals(units, draws, labels, 2, each) for each in (None, flagged))
    false_alarms, recall = (hits / counts).T
    levels = np.searchsorted(np.sort(scores), scores) * min(SCORE_LEVELS, len(scores)) // len(scores)
    healthy, faulty = (_totals(units, draws, levels, SCORE_LEVELS, labels == each) for each in (0, 1))
    roc_auc = (faulty * (healthy.cumsum(axis=1) - healthy / 2)).sum(axis=1) / counts.prod(axis=1)
    balanced = (recall + 1 - false_alarms) / 2
    return _bounds(
        {"roc_auc": roc_auc, "recall": recall, "false_positive_rate": false_alarms, "balanced_accuracy": balanced}
    )
