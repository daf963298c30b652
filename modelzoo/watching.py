"""Sets the limits of the device's watch from the config and the training data."""

import math
import re

import numpy as np

from codegen.fixed_point import SAMPLE_BITS
from codegen.front_end import Standardisation, to_samples
from codegen.ir import Array
from codegen.watch import COMMISSIONING_WINDOWS, MOST_VOTING_WINDOWS, Watch
from feature_extraction.spec import UNKNOWN_RATE, FeatureSpec
from modelzoo.clustering import MOST_POINTS, clusterings
from modelzoo.config.schema import Config, Deployment
from modelzoo.errors import UserError, suggestion
from modelzoo.standardisation import by_frame, standardised
from modelzoo.windows import Windows

SHORTEST_BLOCK = 32
SILENCE_FACTOR = 16  # below the span of the quietest hundredth of the training blocks
LEAST_CLIPPED, CLIPPED_SHARE = 6, 1 / 32
COMMISSIONING_SECONDS, LEAST_COMMISSIONING_WINDOWS = 120, 60
LEAST_STATE_WINDOWS, LEAST_SILHOUETTE = 10, 0.25
HEALTHY_NAME = re.compile(r"(?<!not[ _-])(?<![a-z])(normal|healthy|ok|good)(?![a-z])", re.IGNORECASE)


def fit_watch(
    config: Config,
    classes: tuple[str, ...],
    train: Windows,
    sample_scale: Array,
    scaling: Standardisation,
    healthy: Array | None,
) -> Watch:
    """`healthy` has the features that an anomaly detector learns from, where there is one."""
    spec, settings = config.features, config.deployment
    # Two blocks in a step, so that a sensor which dies spoils one vote at most before that is noticed.
    block_rows = max(SHORTEST_BLOCK, spec.rows_per_step // 2)
    seconds = math.inf if spec.sampling_rate == UNKNOWN_RATE else spec.rows_per_step / spec.sampling_rate
    usual = min(max(round(COMMISSIONING_SECONDS / seconds), LEAST_COMMISSIONING_WINDOWS), COMMISSIONING_WINDOWS[-1])
    least_spans, clipped_spans, clipped_counts = _sensor_limits(train, sample_scale, block_rows)
    return Watch(
        *alarm_rule(settings, spec, block_rows),
        block_rows,
        least_spans,
        clipped_spans,
        clipped_counts,
        faulty_classes(settings, classes),
        settings.commissioning_windows or usual,
        settings.commissioning_k,
        [] if healthy is None else _states(healthy, scaling, spec).tolist(),
    )


def alarm_rule(settings: Deployment, spec: FeatureSpec, block_rows: int) -> tuple[int, int, int]:
    """By default it takes more votes than one knock, or a dying sensor, can give."""
    touched = math.ceil(spec.rows_for(1) / spec.rows_per_step)
    least = min(max(3, touched + 2, 1 + math.ceil(2 * block_rows / spec.rows_per_step)), MOST_VOTING_WINDOWS // 2)
    votes = settings.alarm_votes or (math.ceil(settings.alarm_windows * 0.6) if settings.alarm_windows else least)
    windows = settings.alarm_windows or min(math.ceil(votes / 0.6), MOST_VOTING_WINDOWS)
    return votes, windows, votes // 3 if settings.alarm_release is None else settings.alarm_release


def faulty_classes(settings: Deployment, classes: tuple[str, ...]) -> list[int]:
    """None of them, where no class is known to be healthy."""
    healthy = {name.lower() for name in settings.healthy_classes or filter(HEALTHY_NAME.search, classes)}
    for name in sorted(healthy - {name.lower() for name in classes}):
        raise UserError(f"deployment.healthy_classes: there is no class {name!r}.{suggestion(name, classes)}")
    return [index for index, name in enumerate(classes) if healthy and name.lower() not in healthy]


def _sensor_limits(train: Windows, sample_scale: Array, block_rows: int) -> list[list[int]]:
    """What any class does as a rule is no fault: it may be silence, or a square wave."""
    limit, channels = 2 ** (SAMPLE_BITS - 1), len(sample_scale)
    by_label: dict[str, list[Array]] = {}
    for segment, rows in zip(train.segments, train.samples, strict=True):
        samples = to_samples(rows[: len(rows) - len(rows) % block_rows], sample_scale).clip(-limit, limit - 1)
        blocks = np.ascontiguousarray(samples.reshape(-1, block_rows, channels).swapaxes(1, 2))
        ends = blocks.min(axis=2, keepdims=True), blocks.max(axis=2, keepdims=True)
        counts = np.maximum(*((blocks == end).sum(axis=2) for end in ends))
        by_label.setdefault(segment.recording.label, []).append(np.stack([(ends[1] - ends[0])[..., 0], counts]))
    seen = [each for parts in by_label.values() if (each := np.concatenate(parts, axis=1)).size]
    if not seen:  # every recording is shorter than a block
        return [[0] * channels, [0] * channels, [block_rows + 1] * channels]
    quiet = np.min([np.quantile(spans, 0.01, axis=0, method="lower") for spans, _ in seen], axis=0)
    usual = np.max([np.quantile(counts * (spans >= quiet), 0.995, axis=0) for spans, counts in seen], axis=0)
    clipped = np.maximum(2 * usual + 1, max(LEAST_CLIPPED, CLIPPED_SHARE * block_rows))
    return [np.ceil(each).astype(int).tolist() for each in (quiet / SILENCE_FACTOR, quiet, clipped)]


def _states(features: Array, scaling: Standardisation, spec: FeatureSpec) -> Array:
    """The means of the most clusters that are clear. A mean of two states would be one that no model has seen."""
    windows = by_frame(standardised(features[:: math.ceil(len(features) / MOST_POINTS)], scaling, spec), spec)
    points = windows.mean(axis=2).reshape(len(windows), scaling.mean.size, -1).mean(axis=2, dtype=np.float64)
    for labels, silhouette in clusterings(points, LEAST_STATE_WINDOWS):
        if silhouette > LEAST_SILHOUETTE:
            return np.round([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)], 4)
    return np.zeros((1, points.shape[1]))
