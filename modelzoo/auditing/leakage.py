"""The baseline's score on the run's split, on shuffled windows, and on sections that it has not met."""

import numpy as np
from sklearn.metrics import recall_score, roc_auc_score

from codegen.ir import Array
from modelzoo.config.schema import Config
from modelzoo.data.split import SPLITS
from modelzoo.errors import UserError
from modelzoo.evaluation.baseline import fit_discriminant, fit_mahalanobis
from modelzoo.preparation import Prepared, split_samples
from modelzoo.reporter import Reporter
from modelzoo.standardisation import fit_standardisation

MOST_WINDOWS, MOST_VALUES = 20_000, 1 << 24


def split_scores(data: Prepared, config: Config) -> dict[str, float | None]:
    """Balanced accuracy, or a detector's ROC-AUC. None where a class is missing from one side."""
    splits, rng = [data.windows[name] for name in SPLITS], np.random.default_rng(config.dataset.split_seed)
    total = sum(len(each.owner) for each in splits)
    share = min(MOST_WINDOWS, MOST_VALUES / np.prod(config.features.window_shape)) / total
    chosen = [(each, np.flatnonzero(rng.random(len(each.owner)) < share)) for each in splits]
    features = np.concatenate([each.features[at] for each, at in chosen])
    labels = np.concatenate(
        [(each.labels(data.classes) if data.classes else each.anomalous)[at] for each, at in chosen]
    )
    own = np.repeat(SPLITS, [len(at) for _, at in chosen])
    shuffled, learnable = own.copy(), np.ones(len(labels), bool) if data.classes else ~labels
    shuffled[learnable] = rng.permutation(own[learnable])
    places = {"split": own, "shuffled_windows": shuffled}
    if data.sections.found and config.dataset.split_type != "sections":
        settings = config.dataset.model_copy(update={"split_type": "sections", "fold": None, "test_groups": ()})
        try:
            apart = split_samples(
                data.samples, data.sections, config.model_copy(update={"dataset": settings}), Reporter(True)
            )
        except UserError:
            apart = {}
        place = {each.recording: name for name, segments in apart.items() for each in segments}
        owners = [each.segments[owner].recording for each, at in chosen for owner in each.owner[at]]
        places["sections"] = np.array([place.get(owner, "") for owner in owners])
    return {name: _score(features, labels, each == "train", each == "test", config) for name, each in places.items()}


def _score(features: Array, labels: Array, train: Array, test: Array, config: Config) -> float | None:
    spec, kinds = config.features, max(2, labels.max(initial=0) + 1)
    taught = np.bincount(labels[train], minlength=kinds if config.classifies else 1)
    if taught.min() < 2 or len(np.unique(labels[test])) < kinds:
        return None
    scaling = fit_standardisation(features[train], spec)
    if not config.classifies:
        return float(
            roc_auc_score(labels[test], fit_mahalanobis(features[train], scaling, spec).scores(features[test]))
        )
    decided = fit_discriminant(features[train], labels[train], scaling, spec).scores(features[test]).argmax(axis=1)
    return float(recall_score(labels[test], decided, average="macro"))
