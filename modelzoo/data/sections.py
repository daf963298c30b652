"""Finds recordings that sound alike because they share an occasion: a microphone, a unit or a room."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from codegen.ir import Array
from modelzoo.clustering import MOST_POINTS, clusterings
from modelzoo.data.layout import Recording
from modelzoo.data.profiles import Profiles

LEAST_SILHOUETTE = 0.5
LEAST_RECORDINGS, LEAST_SHARE = 3, 0.05  # in a section; fewer are outliers


@dataclass(frozen=True)
class Sections:
    of: dict[Recording, str]  # only where there are any
    found: dict[str, tuple[int, float]]  # their number and silhouette, by class


def find_sections(profiles: Profiles) -> Sections:
    """Within each class and each value of the path's other fields, which are known already."""
    kinds = defaultdict(list)
    for each in profiles.spectra:
        if not (each.extra or each.anomalous or profiles.faults[each][:, 0].any()):
            kinds[", ".join(dict.fromkeys((each.label, *each.stratum)))].append(each)
    sections = Sections({}, {})
    for kind, members in kinds.items():
        points = np.array([profiles.spectra[each].ravel() for each in members])
        if best := _clearest(points):
            sections.of.update({each: f"{kind} {at + 1}" for each, at in zip(members, best[0], strict=True)})
            sections.found[kind] = int(best[0].max()) + 1, best[1]
    return sections


def _clearest(points: Array) -> tuple[Array, float] | None:
    sample = points[:: math.ceil(len(points) / MOST_POINTS)]
    clear = [
        (labels, silhouette)
        for labels, silhouette in clusterings(sample, LEAST_RECORDINGS)
        if silhouette >= LEAST_SILHOUETTE
        and np.bincount(labels).min() >= max(LEAST_RECORDINGS, LEAST_SHARE * len(sample))
    ]
    if not clear:
        return None
    labels, silhouette = max(clear, key=lambda each: each[1])
    centres = [sample[labels == at].mean(axis=0) for at in range(labels.max() + 1)]
    nearest = np.argmin([np.square(points - centre).sum(axis=1) for centre in centres], axis=0)
    return nearest, silhouette
