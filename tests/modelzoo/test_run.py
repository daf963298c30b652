"""The main job, from a config to firmware."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sklearn.metrics import roc_auc_score

import modelzoo
from feature_extraction.frames import extract
from tests.detectors import FAN, preset
from tests.machines import SHARED, load, needs_shared

FEATURES = "data_processing_feature_extraction"
COMMAND = (sys.executable, "-m", "modelzoo")
EXAMPLES = Path(__file__).parents[2] / "examples"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(small_config, tmp_path):
    def start(name="run", **overrides):
        dotted = {
            key.replace("__", ".").replace("features.", f"{FEATURES}."): value for key, value in overrides.items()
        }
        return modelzoo.run(small_config, tmp_path / name, dotted, quiet=True)

    return start


@pytest.fixture
def own_dataset(small_dataset, tmp_path):
    return Path(shutil.copytree(small_dataset, tmp_path / "data"))


@pytest.fixture(scope="module")
def finished(small_config, tmp_path_factory):
    settings = {"common.target_device": ["F28P55", "nucleo-f401re", "pico"], "dataset.dataset_name": "<b>fans*"}
    return modelzoo.run(small_config, tmp_path_factory.mktemp("run é"), settings, quiet=True)


def test_the_folder_has_the_files_of_ti_and_ours(finished):
    stage = "training/quantization/"
    expected = {"report.html", "run.yaml", "compilation/artifacts/model.c", "training/base/model.onnx"}
    expected |= {stage + name for name in ("model.onnx", "checkpoint.pth", "golden_vectors/user_input_config.h")}
    expected |= {f"{stage}post_training_analysis/reconstruction_error{end}.png" for end in ("", "_log_scale")}
    assert expected <= {path.as_posix() for path in contents(finished.folder)}
    assert json.loads((finished.folder / "status.json").read_text())["state"] == "complete"
    assert modelzoo.load_run(finished.folder) == finished


def test_golden_vectors_match_and_costs_are_counted_where_they_can_be(finished):
    targets = finished.results["targets"]
    assert {name: (each["golden_match"], each["verified_on"]) for name, each in targets.items()} == {
        "f28p55": (True, "host"),
        "nucleo-f401re": (True, "emulator"),
        "pico": (True, "emulator"),
    }
    assert targets["f28p55"]["cycles"] == dict.fromkeys(("features", "watch", "statistics", "network", "per_second"))
    cycles = targets["pico"]["cycles"]
    assert cycles["per_second"] == round((cycles["features"] + cycles["watch"] + cycles["network"]) * 4000 / 256)


def test_golden_vectors_cover_both_decisions_and_the_edges(finished):
    vectors, threshold = finished.results["golden_vectors"], finished.results["threshold"]["value"]
    assert len(vectors) >= 8
    assert {each["decision"] for each in vectors if abs(each["score"] / threshold - 1) < 0.02} == {True, False}
    source = (finished.folder / "firmware/pico/src/test_vector.c").read_text()
    assert "0x7f7f7f7f" in source.partition("/* saturating")[2]


@pytest.mark.parametrize(("target", "core"), [("pico", "cortex-m0plus"), ("nucleo-f401re", "cortex-m4")])
def test_a_corrupt_weight_fails_the_golden_vectors(finished, target, core, tmp_path):
    files = {path.name: path.read_text() for path in (finished.folder / "firmware" / target / "src").glob("[mt][oe]*")}
    assert load(files, tmp_path, core, ["golden_failures"]).call("golden_failures") == 0
    word = re.search(r"scorer_\d_conv_weights\[\d+\] WEIGHTS = \{\s*0x(\w\w)", files["model.c"])
    files["model.c"] = (
        files["model.c"][: word.start(1)] + f"{int(word[1], 16) ^ 0x40:02x}" + files["model.c"][word.end(1) :]
    )
    assert load(files, tmp_path, core, ["golden_failures"]).call("golden_failures") > 0


def test_the_threshold_is_one_number(finished):
    value = str(finished.results["threshold"]["value"])
    sources = finished.folder / "firmware" / "pico" / "src"
    assert f"#define MODEL_THRESHOLD {value}\n" in (sources / "model.h").read_text()
    assert (
        f"#define RECONSTRUCTION_ERROR_THRESHOLD {value}\n"
        in (finished.folder / "training/quantization/golden_vectors/user_input_config.h").read_text()
    )
    assert f"Threshold {value} " in finished.report.read_text()


def test_the_threshold_table_has_the_columns_of_ti(finished):
    with (finished.folder / "training/quantization/post_training_analysis/threshold_performance.csv").open() as table:
        header, *rows = csv.reader(table)
    assert ",".join(header) == (
        "k_value,threshold,accuracy,precision,recall,f1_score,false_positive_rate,"
        "true_positives,true_negatives,false_positives,false_negatives"
    )
    assert [row[0] for row in rows] == ["0.0", "0.5", "1.0", "1.5", "2.0", "2.5", "3.0", "3.5", "4.0", "4.5"]
    assert {sum(map(int, row[-4:])) for row in rows} == {8 * 13}  # 8 files of 16 frames, joined in fours


def test_onnxruntime_gives_the_reported_figures(finished, small_dataset):
    names = (finished.folder / "dataset/annotations/instances_test_list.txt").read_text().split()
    spec = preset(FAN, num_frame_concat=4, min_bin=0)
    tables = [np.loadtxt(small_dataset / "classes" / name, delimiter=",", skiprows=1)[:, 1:] for name in names]
    features = np.concatenate([extract(spec, table) for table in tables]).astype(np.float32)
    truth = np.repeat([name.startswith("Anomaly") for name in names], 13)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # as docs/runs.md says
    for stage, row, margin in (("base", "float", 1e-9), ("quantization", "deployed", 0.01)):
        session = onnxruntime.InferenceSession(finished.folder / "training" / stage / "model.onnx", options)
        (scores,) = session.run(["score"], {"features": features})
        assert finished.results["metrics"][row]["roc_auc"] == pytest.approx(roc_auc_score(truth, scores), abs=margin)
    assert finished.results["metrics"]["deployed"]["roc_auc"] > 0.8


def test_the_report_stands_alone_and_keeps_text_as_text(finished):
    page = finished.report.read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 7
    assert "&lt;b&gt;fans" in page
    assert "<b>fans" not in page


@pytest.mark.parametrize(
    "settings",
    [
        {"training__quantization": 0},
        {"training__quantization_method": "PTQ", "training__model_name": "AD_4k", "features__stacking": "1D"},
        {"training__model_name": "AD_Linear", "dataset__split_type": "within_files", "features__num_frame_concat": 2},
        {
            "features__feature_extraction_name": "Custom_Default",
            "features__frame_size": 100,
            "training__model_name": "AD_16k",
        },
    ],
    ids=["float", "ptq", "dense", "raw"],
)
@pytest.mark.sampled
def test_other_settings_deploy_what_was_trained(run, settings):
    results = run(common__target_device="cortex-m4", compilation__toolchain="zig", **settings).results
    assert results["targets"]["cortex-m4"]["golden_match"]
    assert results["metrics"]["deployed"]["roc_auc"] == pytest.approx(results["metrics"]["float"]["roc_auc"], abs=0.02)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_firmware_and_test_data_chooses_nothing(run, own_dataset, tmp_path, monkeypatch):
    def library(name, **overrides):
        monkeypatch.setenv("MODELZOO_CACHE", str(tmp_path / f"cache-{name}"))
        return contents(run(name, dataset__input_data_path=own_dataset, **overrides).folder / "compilation")

    first = library("first")
    for name in (tmp_path / "first/dataset/annotations/instances_test_list.txt").read_text().split():
        path = own_dataset / "classes" / name
        path.write_text(path.read_text().replace(",6", ",66"))
    assert library("again") == first != library("other", training__seed=1)


@pytest.mark.slow
def test_switches(run):
    assert (
        run("data", training__enable=False, testing__enable=False, compilation__enable=False).results["threshold"]
        is None
    )
    with pytest.raises(modelzoo.UserError, match="nothing has been trained"):
        run("untrained", training__enable=False, training__seed=7)
    untested = run("untested", testing__enable=False, training__seed=7).results
    assert (untested["metrics"], len(untested["golden_vectors"])) == (None, 8)
    reused = run("reused", training__enable=False, compilation__enable=False, training__seed=7)
    assert (reused.results["threshold"], reused.results["targets"]) == (untested["threshold"], {})
    assert not (reused.folder / "firmware").exists()


def test_training_stops_early_and_keeps_the_best_epoch(run):
    settings = {
        "training__training_epochs": 300,
        "training__learning_rate": 0.02,
        "training__early_stopping_patience": 3,
    }
    history = run(**settings).results["training"]["base"]
    assert history["best_epoch"] == 1 + np.argmin(history["val_loss"][1:]) == len(history["val_loss"]) - 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"training__learning_rate": 1e6, "training__optimizer": "sgd"},
            "diverged in epoch .* Lower training.learning_rate",
        ),
        ({"features__num_frame_concat": 20}, "a window needs 5,120 rows"),
        ({"features__variables": 4}, "has 3 channels"),
        ({"dataset__split_factor": [0.9, 0.05]}, "too few Normal windows for validation"),
        ({"dataset__input_data_path": "no/such/folder"}, "does not exist"),
    ],
    ids=range(5),
)
def test_a_failed_run_is_marked_incomplete(run, settings, message, tmp_path):
    with pytest.raises(modelzoo.UserError, match=message):
        run(**settings)
    assert json.loads((tmp_path / "run" / "status.json").read_text())["state"] == "incomplete"
    assert not (tmp_path / "run" / "results.json").exists()


def flatten_last_channel(path):
    path.write_text(re.sub(r",\d+\n", ",5\n", path.read_text()))


def test_damaged_recordings_are_named_and_the_dataset_is_untouched(run, own_dataset):
    normal = sorted((own_dataset / "classes" / "Normal").iterdir())
    flatten_last_channel(normal[0])
    flatten_last_channel(normal[-1])
    normal[1].write_text("Time,Vibx,Viby,Vibz\n0,1,2,3\n")
    before = contents(own_dataset)
    results = run(dataset__input_data_path=own_dataset, dataset__split_order="name").results
    assert "normal_002.csv" in results["warnings"][0]
    assert re.match(r"Vibz is flat in 13 training windows.*normal_001\.csv", results["warnings"][1])
    assert results["recordings"][-1] == {
        "name": "classes/Normal/normal_010.csv",
        "label": "Normal",
        "windows": 13,
        "flagged": 13,
    }
    assert results["threshold"]["train_mean"] < 1.1
    assert contents(own_dataset) == before


@pytest.mark.slow
def test_channels_of_any_units_and_a_glitch_cost_nothing(run, own_dataset):
    clean = run("clean", dataset__split_order="name").results["metrics"]["deployed"]
    for path in own_dataset.rglob("*.csv"):
        table = np.loadtxt(path, delimiter=",", skiprows=1) * [1, 1e-6, 1, 1e4]
        if path.stem in ("normal_001", "normal_007"):  # one for training, and one for validation
            table[300, 1] = 2**32 - 1
        np.savetxt(path, table, delimiter=",", header="Time,x,y,z", comments="")
    results = run(dataset__input_data_path=own_dataset, dataset__split_order="name").results
    assert "x = 4.29497e+09 in row 301 of classes/Normal/normal_001.csv" in results["warnings"][0]
    for name in ("roc_auc", "recall"):
        assert results["metrics"]["deployed"][name] == pytest.approx(clean[name], abs=0.05)


def test_a_dead_channel_or_an_empty_class_is_refused(run, own_dataset):
    for path in own_dataset.rglob("*.csv"):
        flatten_last_channel(path)
    with pytest.raises(modelzoo.UserError, match="Vibz is flat in every training recording"):
        run(dataset__input_data_path=own_dataset)
    for path in (own_dataset / "classes" / "Anomaly").iterdir():
        path.unlink()
    with pytest.raises(modelzoo.UserError, match="no usable Anomaly recordings"):
        run(dataset__input_data_path=own_dataset)


def test_nothing_is_overwritten(finished, small_config, small_dataset):
    before = contents(finished.folder)
    for folder, message in ((finished.folder, "never overwritten"), (small_dataset / "run", "overlaps the dataset")):
        with pytest.raises(modelzoo.UserError, match=message):
            modelzoo.run(small_config, folder, quiet=True)
    assert contents(finished.folder) == before
    assert not (small_dataset / "run").exists()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_model(run, small_config, tmp_path):
    cache = tmp_path / "cache"
    command = [*COMMAND, "run", small_config, "--output", tmp_path / "resumed", "--set", "training.training_epochs=120"]
    options = {"env": os.environ | {"MODELZOO_CACHE": str(cache)}, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **options
    ) as process:
        while not list(cache.rglob("checkpoint.pth")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert "training resumes after epoch" in subprocess.run(command, check=True, **options).stderr
    assert contents(tmp_path / "resumed" / "compilation") == contents(
        run(training__training_epochs=120).folder / "compilation"
    )


@pytest.mark.slow
def test_the_simulated_example_says_so_everywhere(tmp_path):
    subprocess.run([*COMMAND, "init", "fan", "--example", "fan_blade"], cwd=tmp_path, check=True)
    settings = ["--set", "training.training_epochs=2", "--set", "common.run_name={model_name}/first"]
    done = subprocess.run([*COMMAND, "run", "fan/config.yaml", *settings], cwd=tmp_path, capture_output=True, text=True)
    finished = modelzoo.load_run(tmp_path / "data/projects/simulated_fan_blade/run/AD_17k/first")
    assert finished.results["data"]["simulated"]
    assert finished.results["data"]["splits"]["test"] == {
        "recordings": 217,
        "windows": 2250 + 14025,
        "anomaly_windows": 14025,
    }
    for text in (done.stdout, finished.report.read_text(), (finished.folder / "firmware/pico/src/model.h").read_text()):
        assert "SIMULATED" in text


@needs_shared
def test_the_real_ceiling_fan(tmp_path):
    settings = {"dataset.input_data_path": SHARED / "data" / "ceiling_fan.tar.xz", "training.training_epochs": 4}
    results = modelzoo.run(EXAMPLES / "ceiling_fan" / "autoencoder.yaml", tmp_path, settings, quiet=True).results
    assert [each["recordings"] for each in results["data"]["splits"].values()] == [353 + 351 + 352, 58 * 3, 532 + 1749]
    assert all(target["golden_match"] for target in results["targets"].values())
    assert results["metrics"]["deployed"]["roc_auc"] == pytest.approx(results["metrics"]["float"]["roc_auc"], abs=0.01)
    assert (results["data"]["simulated"], results["extra_sets"]["switched off"]["flagged"]) == (False, 1)


@pytest.mark.parametrize(("model", "quantization"), [("GMM", 1), ("Mahalanobis", 0)])
@pytest.mark.sampled
def test_a_gaussian_detector_reaches_verified_firmware(run, model, quantization):
    results = run(
        training__model_name=model,
        training__quantization=quantization,
        common__target_device=["cortex-m4", "cortex-m0plus", "host"],
    ).results
    assert [each["golden_match"] for each in results["targets"].values()] == [True] * 3
    assert {each["decision"] for each in results["golden_vectors"]} == {False, True}
    aucs = {name: each["roc_auc"] for name, each in results["metrics"].items()}
    assert aucs["deployed"] == pytest.approx(aucs["float"], abs=0.01) and aucs["float"] > aucs["baseline"] - 0.01 > 0.5
    assert not any("tflite" in warning for warning in results["warnings"])


def test_validation_anomalies_rank_detectors_and_change_neither_model_nor_threshold(run):
    plain, moved = (run(str(share), dataset__validation_anomalies=share) for share in (0, 0.5))
    assert plain.results["validation"] is None
    assert set(moved.results["validation"]) == {"deployed", "float", "baseline"}
    assert min(each["roc_auc"] for each in moved.results["validation"].values()) > 0.5
    assert moved.results["data"]["splits"]["val"]["recordings"] == 2 + 3
    assert all(plain.results[key] == moved.results[key] for key in ("threshold", "training"))
    assert "Validation ROC-AUC" in moved.report.read_text() and "A plain Mahalanobis" in plain.report.read_text()
