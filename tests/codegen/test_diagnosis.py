"""The decision engine, in the generated C."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from codegen import build, ir
from codegen.diagnosis import Rules, Severity, Verdict
from codegen.execution import PROBE_ENTRIES, Watcher, diagnosed, probe_source, stream
from codegen.library import detector_library
from codegen.passes import optimise
from codegen.watch import Status
from targets.cores import CORES
from tests.codegen.test_watch import SPEC, hum
from tests.detectors import random_detector
from tests.graphs import random_conv
from tests.machines import load

ENTRIES = (*PROBE_ENTRIES, "probe_diagnose", "probe_commission")
# Logits, and the score in thresholds, to the verdict and severity. Class 0 is healthy, and 4 apart is 96.5%.
CASES = [
    ([4, 0, 0], 0.5, Verdict.NORMAL, Severity.NONE),
    ([4, 0, 0], 1, Verdict.NORMAL, Severity.NONE),
    ([0, 1, 0], 0.5, Verdict.NORMAL, Severity.NONE),
    ([0, 4, 0], 0.5, Verdict.ANOMALY, Severity.LOW),
    ([0, 4, 0], 2, Verdict.ANOMALY, Severity.LOW),
    ([0, 0, 4], 2.5, Verdict.ANOMALY, Severity.MEDIUM),
    ([0, 0, 4], 5.5, Verdict.ANOMALY, Severity.HIGH),
    ([4, 0, 0], 1.5, Verdict.UNKNOWN_ANOMALY, Severity.LOW),
    ([0, 4, 4], 5, Verdict.UNKNOWN_ANOMALY, Severity.MEDIUM),
    ([0, 2, 0], 2**20, Verdict.UNKNOWN_ANOMALY, Severity.HIGH),
]


def engine(integer, **changes):
    detector = random_detector(rng := np.random.default_rng(0), SPEC, integer, dense=True, signal=hum(0, 200))
    window = build.graph_input(detector.window, "window")
    logits = build.reshape(random_conv(rng, build.reshape(window, (1, 1, 1, -1)), 3), (1, 3))
    logits = replace(logits, tensor=replace(logits.tensor, quant=ir.Quant(0.125, 0) if integer else None))
    settings = {"watch": replace(detector.watch, faulty_classes=[1, 2]), "rules": Rules(1, 0.9, 2, 5)}
    settings |= {"classes": ("ok", "worn", "bent"), "threshold": 1024.5 * detector.score_unit}
    return replace(detector, classifier=optimise(ir.Graph((window,), (logits,))), **settings | changes)


def built(detector, core, folder):
    return load(detector_library(detector, CORES[core].isa) | probe_source(), folder, core, ENTRIES)


def verdicts(machine, detector, logits, multiples):
    results = np.zeros(len(logits), detector.result_type)
    results["scores"] = np.divide(logits, detector.logit_unit)
    results["score"] = np.multiply(multiples, detector.device_threshold)
    return diagnosed(machine, detector, detector.decided(results))


@pytest.mark.parametrize(("core", "integer"), [("host", True), ("host", False), ("cortex-m0plus", True)])
def test_the_four_cases_and_their_severities(core, integer, tmp_path):
    logits, multiples, *expected = zip(*CASES, strict=True)
    results = verdicts(built(detector := engine(integer), core, tmp_path), detector, logits, multiples)
    assert [tuple(results["verdict"]), tuple(results["severity"])] == expected


@pytest.mark.parametrize(("integer", "temperature"), [(True, 0.4), (True, 6), (False, 1.7)])
def test_confidence_is_the_softmax_at_its_temperature(integer, temperature, tmp_path):
    detector = engine(integer, rules=Rules(temperature, 0.9, 2, 5))
    logits = np.random.default_rng(0).integers(-128, 128, (500, 3)) // (1 + np.arange(500)[:, None] % 9) / 8
    results = verdicts(built(detector, "host", tmp_path), detector, logits, np.zeros(500))
    expected = softmax(logits / temperature, axis=1).max(axis=1)
    np.testing.assert_allclose(results["confidence"] / 10_000, expected, atol=1e-4 if integer else 6e-3)
    named = (logits.argmax(axis=1) > 0) & (results["confidence"] >= 9000)
    assert named.any() and (named == (results["verdict"] == Verdict.ANOMALY)).all()


@pytest.mark.parametrize("core", ["host", "cortex-m0plus", "cortex-m4"])
def test_both_networks_share_one_arena_and_equal_the_interpreter(core, tmp_path):
    detector, signal = engine(True), hum(1, 12, 3)
    machine, expected = built(detector, core, tmp_path / "both"), detector.interpret(signal)[1]
    reports = stream(machine, detector, signal)
    assert all((reports[name] == expected[name]).all() for name in ("scores", "score", "label", "anomaly"))
    alone = replace(detector, classifier=None, classes=())
    alone = load(detector_library(alone, CORES[core].isa) | probe_source(), tmp_path / "alone", core, PROBE_ENTRIES)
    assert machine.call("probe_state_bytes") == alone.call("probe_state_bytes")


@pytest.mark.parametrize("integer", [True, False])
def test_unknown_anomalies_raise_the_alarm_until_the_unit_is_commissioned(integer, tmp_path):
    detector = engine(integer, rules=Rules(20, 1, 2, 5), threshold=1e-3)
    watcher = Watcher(built(detector, "host", tmp_path), detector)
    last = watcher.feed(hum(2, 10))[-1]
    assert (last["verdict"], last["status"]) == (Verdict.UNKNOWN_ANOMALY, Status.ALARM)
    watcher.commission()
    last = watcher.feed(hum(3, 40))[-10:]
    assert {*last["verdict"]} == {Verdict.NORMAL} and {*last["status"]} == {Status.OK}
