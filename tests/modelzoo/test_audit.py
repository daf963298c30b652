"""The audit finds what was planted and nothing else, and the figures beside a score are right."""

import json
import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import modelzoo
from modelzoo.catalogue import example_folders
from modelzoo.data.layout import Recording
from modelzoo.data.near_copies import SURE_LIKENESS, likeness
from modelzoo.data.split import Segment
from modelzoo.evaluation.intervals import class_intervals, detector_intervals
from modelzoo.windows import Windows
from tests.machines import SHARED, needs_shared
from tests.recordings import hum, save, tone_config


def findings(config, **overrides):
    results = modelzoo.audit(config, overrides, quiet=True)
    return {each["check"]: each for each in results["findings"]}, results


@pytest.fixture
def clean(tmp_path):
    rng = np.random.default_rng(0)
    for label, hertz in (("good", 50), ("worn", 120)):
        for number in range(20):
            save(tmp_path / "data" / label / f"m{number % 5}_{number}.csv", hum(rng, hertz))
    return tmp_path / "data"


def test_clean_data_gives_no_finding(clean):
    found, results = findings(tone_config(clean.parent, path_pattern="{label}/{group}_*"))
    assert not found and results["scores"] == {"split": 1, "shuffled_windows": 1}
    assert results["windows"]["test"] == {"good": 4 * 7, "worn": 4 * 7}


def test_each_planted_fault_is_found_in_its_own_file(clean):
    rng = np.random.default_rng(1)
    planted = {
        "silent": np.full(2000, 3.0),
        "clipped": hum(rng, 50).clip(-150, 150),
        "wrapped": (hum(rng, 5, colour=-0.1) * 1.2 + 256) % 512 - 256,
    }
    for name, values in planted.items():
        save(clean / "good" / f"{name}.csv", values)
    save(clean / "good" / "gaps.csv", hum(rng, 50), np.arange(2000) + 3 * (np.arange(2000) >= 700))
    save(clean / "good" / "rounded.csv", hum(rng, 50), np.round(np.arange(2000) * 1.02))
    save(clean / "good" / "spike.csv", hum(rng, 50) + 9000 * (np.arange(2000) == 9))
    save(clean / "good" / "coarse.csv", np.round(hum(rng, 50) / 200))
    found, _ = findings(tone_config(clean.parent))
    for check in (*planted, "gaps"):
        assert found[check]["recordings"] == [f"good/{check}.csv"]
    assert "before row 701" in found["gaps"]["text"]


def test_copies_are_found_and_identical_ones_never_parted(clean):
    original = np.loadtxt(clean / "worn" / "m0_0.csv", delimiter=",", skiprows=1)[:, 1]
    (clean / "worn" / "m4_same.csv").write_text("X\n" + "\n".join(map(str, original)))
    save(clean / "worn" / "m4_louder.csv", np.round(1.7 * original[37:] + np.random.default_rng(2).normal(0, 9, 1963)))
    config = tone_config(clean.parent, path_pattern="{label}/{group}_*", test_groups="m4", split_order="name")
    found, _ = findings(config)
    assert found["duplicates"]["recordings"] == ["worn/m0_0.csv", "worn/m4_same.csv"]
    assert found["near duplicates"]["recordings"] == ["worn/m4_louder.csv", "worn/m0_0.csv"]
    run = modelzoo.run(config, clean.parent / "run", quiet=True)
    assert not re.search("m4_same|m4_louder", (run.folder / "dataset" / "split.json").read_text())
    assert "worn/m4_same.csv (a copy of worn/m0_0.csv)" in run.results["warnings"][0]
    assert "held-out recordings repeat training ones" in run.report.read_text()


@pytest.mark.parametrize("rows", [200, 2000])
@pytest.mark.parametrize("loudness", [10, 1e3, 1e9])
def test_a_shared_click_knock_or_step_makes_no_copy(rows, loudness):
    rng, since = np.random.default_rng(3), np.arange(rows) - rows // 3
    for event in (since == 0, since > 0, (since > 0) * np.exp(-abs(since) * 200 / rows) * np.sin(since)):
        one, other = (np.sin(0.3 * since) + rng.normal(0, 0.03, rows) + loudness * event for _ in range(2))
        assert likeness(one[:, None], other[:, None]) == 0
        assert likeness(one[:, None], 7 - 2 * one[5:, None]) > SURE_LIKENESS


def test_a_class_from_one_machine_and_a_rare_class_are_found(clean):
    for number in range(4):
        save(clean / "bent" / f"m9_{number}.csv", hum(np.random.default_rng(number), 300))
    found, _ = findings(tone_config(clean.parent, path_pattern="{label}/{group}_*"))
    assert found["confound"]["text"].startswith("bent comes from one group only (m9, which has no other class)")
    assert "bent only 28" in found["balance"]["text"] and "too few bent windows" in found["split"]["text"]


def test_planted_sections_are_found_and_held_out(tmp_path):
    """The labels mean nothing: only a section's own tone and colour give its class away."""
    rng, tones = np.random.default_rng(3), {"a": (40, 190, 330, 470), "b": (110, 260, 400, 75)}
    for label, own in tones.items():
        for number in range(24):
            save(tmp_path / "data" / label / f"{number}.csv", hum(rng, own[number % 4]))
    found, results = findings(tone_config(tmp_path))
    assert [each["count"] for each in results["sections"].values()] == [4, 4] and "sections" in found
    assert results["scores"]["split"] == 1 and results["scores"]["sections"] < 0.8
    run = modelzoo.run(tone_config(tmp_path, split_type="sections"), tmp_path / "run", quiet=True)
    split = json.loads((run.folder / "dataset" / "split.json").read_text())
    sections = [{(name[0], int(name[2:-4]) % 4) for name, *_ in split[side]} for side in ("train", "val", "test")]
    assert [len(each) for each in sections] == [4, 2, 2] and len(set().union(*sections)) == 8
    assert not run.results["audit"]["findings"] and (run.folder / "dataset" / "split.png").is_file()


def test_cross_validation_tests_each_group_once(clean):
    config = tone_config(clean.parent, path_pattern="{label}/{group}_*")
    results = modelzoo.cross_validate(config, 3, clean.parent / "folds", quiet=True)
    assert sorted(group for fold in results["folds"] for group in fold["test_groups"]) == [f"m{n}" for n in range(5)]
    assert (
        results["mean"]["accuracy"] > 0.9 and json.loads((clean.parent / "folds/crossval.json").read_text()) == results
    )
    curves = modelzoo.load_run(clean.parent / "folds" / "fold_1").results["robustness"]
    assert dict(curves["curves"]["snr_db"])[40] == pytest.approx(curves["undisturbed"], abs=0.02)
    with pytest.raises(modelzoo.UserError, match="has 5"):
        modelzoo.cross_validate(config, 6, quiet=True)


def test_a_clock_error_shows_where_a_fine_pitch_decides(tmp_path):
    rng = np.random.default_rng(4)
    for label, hertz in (("low", 300), ("high", 315)):
        for number in range(10):
            save(tmp_path / "data" / label / f"{number}.csv", hum(rng, hertz))
    finer = {"data_processing_feature_extraction.feature_size_per_frame": 64}
    robustness = modelzoo.run(tone_config(tmp_path), tmp_path / "run", finer, quiet=True).results["robustness"]
    clock = dict(robustness["curves"]["clock_error_percent"])
    assert robustness["undisturbed"] == 1 and max(clock[-5], clock[5]) < 0.8


def windows_of(labels, per_recording):
    segments = [
        Segment(Recording(None, str(at), str(each), anomalous=bool(each)), 0, 1) for at, each in enumerate(labels)
    ]
    return Windows("", segments, [], None, np.repeat(np.arange(len(labels)), per_recording))


@pytest.mark.parametrize("per_recording", [1, 50])
def test_an_interval_narrows_with_recordings_and_not_with_their_windows(per_recording):
    labels = np.arange(200) % 2
    decided = np.where(np.arange(200) < 40, 1 - labels, labels)
    test = windows_of(labels, per_recording)
    low, high = class_intervals(test, labels[test.owner], decided[test.owner])["accuracy"]
    half = 1.96 * np.sqrt(0.8 * 0.2 / 200)
    assert (low, high) == pytest.approx((0.8 - half, 0.8 + half), abs=0.01)


def test_a_detectors_interval_is_that_of_a_plain_bootstrap():
    rng, test = np.random.default_rng(5), windows_of(np.arange(40) % 2, 70)
    scores = (rng.normal(size=40) + np.arange(40) % 2)[:, None] + rng.normal(0, 0.3, (40, 70))
    draws = (np.r_[2 * rng.integers(20, size=20), 1 + 2 * rng.integers(20, size=20)] for _ in range(600))
    expected = np.quantile(
        [roc_auc_score(np.repeat(each % 2, 70), scores[each].ravel()) for each in draws], [0.025, 0.975]
    )
    assert detector_intervals(test, scores.ravel(), scores.ravel() > 0)["roc_auc"] == pytest.approx(expected, abs=0.03)


@needs_shared
def test_the_real_motors_bearing_faults_come_from_one_motor():
    keys = {"dataset.input_data_path": SHARED / "data" / "bldc_audio.tar.xz", "dataset.extra_sets": {}}
    found, _ = findings(example_folders()["bldc_motor"] / "config.yaml", **keys)
    assert found["confound"]["text"].startswith("Bearing comes from one group only (m4")


@needs_shared
@pytest.mark.parametrize(("example", "archive"), [("bearing_cwru", "cwru_bearing"), ("drone_detection", "drone_clips")])
def test_the_real_examples(example, archive, tmp_path):
    keys = {"dataset.input_data_path": SHARED / "data" / f"{archive}.tar.xz", "compilation.enable": False}
    run = modelzoo.run(example_folders()[example] / "config.yaml", tmp_path, keys, quiet=True)
    assert run.results["metrics"]["deployed"]["balanced_accuracy"] > 0.9
