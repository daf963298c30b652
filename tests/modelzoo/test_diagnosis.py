"""A diagnosis from its config to its verdicts on new recordings."""

import csv
import shutil

import numpy as np
import pytest
import soundfile
from scipy.special import softmax

import modelzoo
from modelzoo.config.schema import Diagnosis
from modelzoo.evaluation.confidence import calibration_error, fit_rules, fit_temperature
from tests.recordings import SOUND_RATE, sound

QUICK = {"compilation.enable": False, "diagnosis.leave_out": False}


def test_the_report_has_each_verdict_and_each_fault_left_out(diagnosis):
    results, figures = diagnosis.results, diagnosis.results["diagnosis"]
    assert results["targets"]["nucleo-f401re"]["golden_match"]
    assert {each["verdict"] for each in results["golden_vectors"]} == {"NORMAL", "ANOMALY", "UNKNOWN_ANOMALY"}
    assert (
        figures["verdicts"]["normal"]["normal"] > 0.9 and figures["detector"]["metrics"]["deployed"]["roc_auc"] > 0.99
    )
    for name, other in (("buzz", "whine"), ("whine", "buzz")):
        known, unmet = figures["verdicts"][name], figures["left_out"][name]
        assert known["own_fault"] > 0.8 and known["windows"] == unmet["windows"] == 3 * 7
        assert unmet["unknown"] + unmet["other_fault"] == pytest.approx(1) and unmet["taken_for"] in (None, other)
    assert "Faults that training has not met" in diagnosis.report.read_text()
    assert modelzoo.verify(diagnosis.folder, ["pico"])["pico"]["match"]
    layers = modelzoo.bench(diagnosis.folder, ["pico"])["pico"]["layers"]
    assert sum(each["macs"] for each in layers) == results["model"]["macs"] + results["detector_model"]["macs"]


def test_leaving_a_class_out_equals_a_run_that_never_had_it(diagnosis, whines, tmp_path):
    lists = diagnosis.folder / "dataset" / "annotations"
    data = shutil.copytree(whines.parent / "data", tmp_path / "data" / "classes", ignore=shutil.ignore_patterns("buzz"))
    (data.parent / "annotations").mkdir()
    for path in lists.iterdir():
        kept = [line for line in path.read_text().splitlines() if not line.startswith("buzz")]
        (data.parent / "annotations" / path.name).write_text("\n".join(kept))
    run = modelzoo.run(whines, tmp_path / "run", QUICK | {"dataset.input_data_path": data.parent}, quiet=True)
    tested = [
        whines.parent / "data" / each["name"] for each in diagnosis.results["recordings"] if each["label"] == "buzz"
    ]
    predictions = modelzoo.predict(run.folder, tested)
    unknown = sum(each.agreeing if each.index < 0 else each.windows - each.agreeing for each in predictions)
    assert unknown / 21 == diagnosis.results["diagnosis"]["left_out"]["buzz"]["unknown"]


def test_predict_gives_each_verdict(diagnosis, tmp_path):
    sound(tmp_path / "in" / "1.wav", 1)
    sound(tmp_path / "in" / "2.wav", 2, 2200)
    sound(tmp_path / "in" / "3.wav", 3, 1300, level=0.2)
    sound(tmp_path / "in" / "4.wav", 4, 700, seconds=10, during=(7, 10))  # too short for a majority
    soundfile.write(tmp_path / "in" / "5.wav", np.zeros(SOUND_RATE), SOUND_RATE)
    found = modelzoo.predict(diagnosis.folder, tmp_path / "in", tmp_path / "out")
    assert [each.verdict for each in found] == ["NORMAL", "ANOMALY", "UNKNOWN_ANOMALY", "ANOMALY", "SENSOR_FAULT"]
    assert [(each.label, each.alarms > 0) for each in found[:2] + found[3:4]] == [
        ("normal", False),
        ("whine", True),
        ("buzz", True),
    ]
    threshold = diagnosis.results["threshold"]["value"]
    assert found[0].score < threshold and found[0].severity == "NONE"
    assert found[2].score > 5 * threshold and found[2].severity == "HIGH"
    assert (tmp_path / "out" / "results.txt").read_text().split() == ["1", "2", "-1", "0", "-1"]
    rows = list(csv.DictReader((tmp_path / "out" / "predictions.csv").read_text().splitlines()))
    assert (rows[1]["verdict"], float(rows[1]["confidence"])) == ("ANOMALY", found[1].confidence)


def test_a_classifier_names_a_fault_that_would_raise_its_alarm(whines, tmp_path):
    settings = {"common.task_type": "motor_fault", "testing.threshold_k": None, "compilation.enable": False}
    run = modelzoo.run(whines, tmp_path / "run", settings | {"testing.enable": False}, quiet=True)
    (found,) = modelzoo.predict(run.folder, sound(tmp_path / "a.wav", 4, 700, seconds=10, during=(7, 10)))
    assert (found.verdict, found.label) == ("ANOMALY", "buzz") and found.agreeing < found.windows / 2


def test_files_that_lack_what_the_model_needs_are_refused(diagnosis, tmp_path):
    samples = soundfile.read(sound(tmp_path / "a.wav", 1))[0]
    soundfile.write(tmp_path / "slow.wav", samples, SOUND_RATE // 2)
    np.save(tmp_path / "floats.npy", samples)
    for name, message in (("slow.wav", "Record at 8,000 Hz or more"), ("floats.npy", "multiply it by 32,768")):
        with pytest.raises(modelzoo.UserError, match=message):
            modelzoo.predict(diagnosis.folder, tmp_path / name)


def test_fieldeval_counts_faults_that_were_never_taught(diagnosis, tmp_path):
    for seed in range(4):
        sound(tmp_path / "normal" / f"{seed}.wav", 100 + seed)
        sound(tmp_path / "anomaly" / f"{seed}.wav", 200 + seed, 3300, level=0.1)
    (scored,) = modelzoo.field_eval(diagnosis.folder, tmp_path, quiet=True)["runs"]
    assert (scored["roc_auc"], scored["f1"]) == (1, 1)


@pytest.mark.slow
def test_a_sweep_counts_both_networks(diagnosis, whines, tmp_path):
    settings = QUICK | {"sweep.space": {"training.model_name": ["MLP"]}, "testing.enable": False}
    (trial,) = modelzoo.sweep(whines, tmp_path, settings, workers=1, quiet=True).trials
    assert trial["parameters"] == sum(diagnosis.results[key]["parameters"] for key in ("model", "detector_model"))


@pytest.mark.slow
def test_a_float_diagnosis_with_an_autoencoder_matches_its_vectors(whines, tmp_path):
    settings = {"training.quantization": 0, "diagnosis.detector": {"model_name": "AD_Linear", "training_epochs": 3}}
    settings |= {"diagnosis.leave_out": False, "diagnosis.confidence": 0.75, "common.target_device": "host"}
    results = modelzoo.run(whines, tmp_path, settings, quiet=True).results
    assert results["targets"]["host"]["golden_match"] and results["diagnosis"]["rules"]["confidence"] == 0.75
    losses = [len(each["training"]["base"]["val_loss"]) for each in (results, results["detector_model"])]
    assert losses == [11, 4]


@pytest.mark.parametrize("true_temperature", [0.5, 3])
def test_the_temperature_of_known_odds_is_found(true_temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 3))
    truth = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((len(logits), 1))).sum(axis=1)
    assert fit_temperature(logits * true_temperature, truth) == pytest.approx(true_temperature, rel=0.04)
    least = fit_rules(logits, truth, [1, 2], Diagnosis(unknown_rate=0.2)).confidence
    named = softmax(logits, axis=1).max(axis=1)[(truth > 0) & (logits.argmax(axis=1) == truth)]
    assert np.mean(named < least) == pytest.approx(0.2, abs=0.02)


def test_calibration_error_by_hand():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert calibration_error(confidence, right) == pytest.approx(0.45)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"diagnosis.detector": "MLP"}, "diagnosis.detector: diagnosis needs one of AD_1k"),
        ({"diagnosis.detector": {"model_name": "GMM", "epochs": 3}}, "diagnosis.detector.epochs"),
        ({"diagnosis.detector": {"model_name": "GMM", "quantization": 0}}, "shares training.quantization"),
        ({"diagnosis.severity": [5, 2]}, "where medium starts"),
        ({"training.model_name": "GMM"}, "training.model_name: diagnosis needs one of MLP"),
        ({"common.task_type": "motor_fault", "diagnosis.confidence": 0.8}, "needs common.task_type: diagnosis"),
        ({"dataset.labels": {"normal": "idle"}}, "Name the healthy ones among buzz, idle, whine"),
    ],
)
def test_mistakes_are_named(whines, settings, message, tmp_path):
    with pytest.raises(modelzoo.UserError, match=message):
        modelzoo.run(whines, tmp_path, settings, quiet=True)


def test_a_class_may_be_named_off_and_a_doubtful_fault_is_not_named(whines, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(whines.read_text() + "deployment: {healthy_classes: [Off]}\ncompilation: {enable: no}\n")
    settings = {"dataset.input_data_path": whines.parent / "data", "dataset.labels": {"normal": "Off"}}
    settings |= {"diagnosis.confidence": 1, "testing.threshold_k": 1e6, "diagnosis.leave_out": False}
    run = modelzoo.run(
        config, tmp_path / "run", settings | {"training.training_epochs": 1, "training.learning_rate": 0.001}, True
    )
    (found,) = modelzoo.predict(run.folder, sound(tmp_path / "a.wav", 1, 2200))
    assert (found.verdict, found.label, run.results["targets"]) == ("NORMAL", "Off", {}) and found.confidence < 0.5
    assert any("the detector flags only 0%" in each for each in run.results["warnings"])
