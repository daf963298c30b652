import numpy as np
import pytest
from sklearn import metrics

from modelzoo.config import schema
from modelzoo.evaluation.metrics import decision_metrics
from modelzoo.evaluation.threshold import choose_threshold


def test_k_from_the_config_uses_the_sample_deviation():
    assert choose_threshold(np.array([1.0, 2.0, 3.0]), np.array([99.0]), schema.Testing(threshold_k=2.5)).value == 4.5


@pytest.mark.parametrize("rate", [0, 0.001, 0.01, 0.1])
def test_k_is_the_smallest_that_meets_the_target(rate):
    train, val = np.random.default_rng(0).gamma(4, size=(2, 2000))
    threshold = choose_threshold(train, val, schema.Testing(false_alarm_rate=rate))
    assert (val > threshold.value).mean() <= rate < (val > threshold.value - 0.011 * threshold.deviation).mean()


def test_metrics_equal_those_of_scikit_learn():
    truth, flagged = np.random.default_rng(0).random((2, 500)) < [[0.7], [0.4]]
    ours = decision_metrics(flagged, truth)
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        assert ours[name.replace("f1", "f1_score")] == pytest.approx(getattr(metrics, f"{name}_score")(truth, flagged))
    assert ours["false_positive_rate"] == pytest.approx(1 - metrics.recall_score(~truth, ~flagged))
