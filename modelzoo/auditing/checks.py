"""Runs every check, for `modelzoo audit` and for each run."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from modelzoo.auditing.findings import (
    Finding,
    balance,
    confounds,
    duplicates,
    gaps,
    near_copies,
    sensor_faults,
    shared_folders,
    shared_sections,
)
from modelzoo.auditing.leakage import split_scores
from modelzoo.config.schema import Config
from modelzoo.data.split import SPLITS
from modelzoo.errors import UserError
from modelzoo.inputs import fault_names
from modelzoo.preparation import Prepared
from modelzoo.report.plots import Plotter
from modelzoo.windows import check_splits

CHECKS = (duplicates, near_copies, confounds, shared_folders, shared_sections, balance, sensor_faults, gaps)


def audit_data(data: Prepared, config: Config) -> dict[str, Any]:
    """For `audit` in results.json. With testing switched off, nothing is scored."""
    findings = [finding for check in CHECKS for finding in check(data)]
    try:
        check_splits(data.windows, data.classes, data.samples.channels, config.testing.enable)
        if config.diagnoses:
            fault_names(config, data.classes)
    except UserError as error:
        findings.append(Finding("split", str(error), []))
    return {
        "findings": list(map(asdict, findings)),
        "windows": {name: dict(Counter(data.windows[name].label_names.tolist())) for name in SPLITS},
        "sections": {
            kind: {"count": count, "silhouette": silhouette}
            for kind, (count, silhouette) in data.sections.found.items()
        },
        "metric": "balanced_accuracy" if data.classes else "roc_auc",
        "scores": split_scores(data, config) if config.testing.enable else {},
    }


def split_picture(data: Prepared, plot: Plotter) -> bytes:
    placed = [(name, each.recording) for name in SPLITS for each in data.windows[name].segments]
    spectra = np.array([data.profiles.spectra[recording].ravel() for _, recording in placed])
    audible = np.array([not data.profiles.faults[recording][:, 0].any() for _, recording in placed])
    audible |= not audible.any()  # a silent recording would take the first component for itself
    centred = spectra[audible] - spectra[audible].mean(axis=0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    splits, labels = np.array([(name, recording.label) for name, recording in placed])[audible].T
    return plot.split(points, labels, splits)
