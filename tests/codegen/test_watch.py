"""Sensor checks, the alarm and commissioning, in the generated C."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

from codegen import build, ir
from codegen.execution import PROBE_ENTRIES, Watcher, probe_source, report_type, stream
from codegen.library import detector_library
from codegen.watch import Status
from targets.cores import CORES
from tests.detectors import FAN, preset, random_detector
from tests.machines import load

SPEC = preset(FAN, frame_size=64, feature_size_per_frame=4, num_frame_concat=2, min_bin=0)
BLOB_WORDS = 3 * 4 + 4
ENTRIES = (*PROBE_ENTRIES, "probe_commission", "model_watch_push", "model_watch_save", "model_watch_load")


def hum(seed, frames, gain=1):
    return np.rint(np.random.default_rng(seed).normal(5000, 300 * gain, (64 * frames, 3))).astype(np.int32)


def built(folder, core="host", integer=True, **changes):
    detector = random_detector(np.random.default_rng(0), SPEC, integer, signal=hum(0, 200))
    (window,), (score,) = detector.scorer.inputs, detector.scorer.outputs
    squares = ir.Node(ir.Nearest(), (build.reshape(window, (1, 1, -1)),), score.tensor, "distance from the mean")
    detector = replace(detector, scorer=ir.Graph((window,), (squares,)))
    healthy = detector.errors(detector.interpret(hum(1, 60))[1])
    detector = replace(detector, threshold=1.5 * healthy.max(), run_hash="c0ffee01", **changes)
    return load(detector_library(detector, CORES[core].isa) | probe_source(), folder, core, ENTRIES), detector


@pytest.fixture(scope="module", params=["host", "cortex-m0plus", "cortex-m4"])
def device(request, tmp_path_factory):
    return built(tmp_path_factory.mktemp("watch"), request.param)


def eventful(seed):
    """Bursts of a fault, of all lengths, and a sensor that drops out."""
    rng = np.random.default_rng(seed)
    signal = np.concatenate([hum(seed + at, rng.integers(1, 7), 30 ** (at % 2)) for at in range(16)])
    signal[1000:1200, 1] = 7
    return signal


@pytest.mark.parametrize("seed", range(3))
def test_any_chunking_gives_the_same_reports(device, seed):
    (machine, detector), rng = device, np.random.default_rng(seed)
    signal, kind = np.concatenate([hum(seed, 25), eventful(seed)]), report_type(detector)
    whole, pieces, reports = Watcher(machine, detector), Watcher(machine, detector), []
    whole.commission(), pieces.commission()
    start, report, done = machine.place(signal.tobytes()), machine.place(bytes(kind.itemsize)), 0
    while done < len(signal):
        rows = min(int(rng.choice([0, 1, 2, 31, 33, 500])), len(signal) - done)
        taken = machine.call("model_watch_push", pieces.address, start + 12 * done, rows, report)
        assert taken <= 64
        done += taken
        reports += [each for each in np.frombuffer(machine.read(report, kind.itemsize), kind) if each["ready"]]
    assert np.array(reports, kind).tolist() == whole.feed(signal).tolist()
    assert {each["status"] for each in reports} >= {Status.OK, Status.ALARM, Status.COMMISSIONING, Status.SENSOR_STUCK}


@pytest.mark.parametrize(("votes", "windows", "release"), [(1, 1, 0), (3, 5, 1), (20, 40, 17)])
def test_the_alarm_is_n_of_m_with_hysteresis(votes, windows, release, tmp_path):
    watch = replace(
        random_detector(np.random.default_rng(0), SPEC).watch, votes=votes, windows=windows, release=release
    )
    machine, detector = built(tmp_path, watch=watch)
    gains = 30 ** np.repeat(np.arange(120) % 2, np.random.default_rng(0).geometric([0.15, 0.4] * 60))
    reports = stream(machine, detector, np.concatenate([hum(at, 1, gain) for at, gain in enumerate(gains)]))
    expected, alarm = [], False
    for count in np.convolve(reports["anomaly"], np.ones(windows))[: len(reports)]:
        expected.append(alarm := count >= votes or (alarm and count > release))
    assert reports["status"].tolist() == expected and np.diff(expected).sum() > 3


@pytest.mark.parametrize("start", [640, 641, 670, 703])
@pytest.mark.parametrize(
    ("status", "spoil"),
    [
        (Status.SENSOR_STUCK, lambda x: 0 * x),
        (Status.SENSOR_SILENT, lambda x: 5000 + x % 3),
        (Status.SENSOR_CLIPPED, lambda x: (20 * (x - 5000)).clip(-2000, 2000)),
        (Status.SENSOR_CLIPPED, lambda x: (x - 5000) * 1_000_000),
    ],
    ids=["stuck", "silent", "clipped", "past the library's range"],
)
def test_a_bad_sensor_is_no_machine_fault(device, status, spoil, start):
    signal = hum(2, 30)
    signal[start : start + 640, 2] = spoil(signal[start : start + 640, 2])
    reports = stream(*device, signal)
    assert reports["anomaly"].sum() > 5 and Status.ALARM not in reports["status"]
    assert set(reports[["status", "channel"]][11:19].tolist()) == {(status, 2)}
    assert not reports["status"][:8].any() and not reports["status"][-4:].any()


@pytest.mark.parametrize("integer", [True, False])
def test_commissioning_makes_another_unit_look_like_the_trained_one(integer, tmp_path):
    machine, detector = built(tmp_path, integer=integer)
    watcher, louder = Watcher(machine, detector), 1000  # far past where standardised features saturate
    assert watcher.feed(hum(3, 30, louder))["anomaly"].all()
    watcher.commission()
    reports = watcher.feed(hum(4, 200, louder))
    assert reports["status"].tolist() == [Status.COMMISSIONING] * 20 + [Status.OK] * 178
    usual = stream(machine, detector, hum(4, 200))["score"].mean()
    assert reports["score"][20:].mean() == pytest.approx(usual, rel=0.1)
    assert watcher.feed(hum(5, 10, 10 * louder))["status"][-1] == Status.ALARM


def test_a_blob_restores_the_unit_and_is_refused_where_it_is_damaged(device):
    machine, detector = device
    first, second = Watcher(machine, detector), Watcher(machine, detector)
    blob = machine.place(bytes(4 * BLOB_WORDS))
    first.commission()
    spoiled = np.concatenate([hum(6, 15, 50), 0 * hum(0, 2), hum(7, 15, 50)])
    assert first.feed(spoiled)["status"][-1] == Status.COMMISSIONING
    assert machine.call("model_watch_save", first.address, blob) == 0
    reports = first.feed(hum(8, 20, 50))
    assert machine.call("model_watch_save", first.address, blob) == 1
    words = np.frombuffer(machine.read(blob, 4 * BLOB_WORDS), "<u4")
    assert words[[0, 1, -1]].tolist() == [1, 0xC0FFEE01, zlib.crc32(words[:-1])]
    assert words[2] > reports["score"].max()

    def loads(changed):
        return machine.call("model_watch_load", second.address, machine.place(changed.astype("<u4").tobytes()))

    assert not any(loads(words ^ (np.arange(BLOB_WORDS) == at) << at) for at in range(BLOB_WORDS))
    for at in (0, 1):  # a later format, and another run
        other = (words[:-1] + (np.arange(BLOB_WORDS - 1) == at)).astype("<u4")
        assert not loads(np.append(other, zlib.crc32(other)))
    assert second.feed(hum(9, 5, 50))["anomaly"].all()
    assert loads(words)
    assert second.feed(eventful(0) * 50).tolist() == first.feed(eventful(0) * 50).tolist()


def test_the_threshold_is_k_deviations_above_the_second_half(device):
    machine, detector = device
    watcher, blob = Watcher(machine, detector), machine.place(bytes(4 * BLOB_WORDS))
    watcher.commission()
    scores = watcher.feed(hum(10, 22) * np.repeat([1, 2] * 11, 64)[:, None] ** (np.arange(1408) > 1000)[:, None])[
        "score"
    ]
    assert machine.call("model_watch_save", watcher.address, blob)
    threshold = np.frombuffer(machine.read(blob, 12), "<u4")[2]
    assert threshold == pytest.approx(scores[10:].mean() + 8 * scores[10:].std(ddof=1), abs=10)
