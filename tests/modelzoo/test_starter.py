"""`init --data` writes a config that runs."""

import itertools

import numpy as np
import pytest
import soundfile
import yaml

import modelzoo
from tests.machines import SHARED, needs_shared
from tests.recordings import hum, save, tone_config

QUICK = {"compilation.enable": False, "training.quantization_method": "ptq", "training.training_epochs": 40}


def run_starter(data, folder):
    (config,) = modelzoo.init(folder / "project", data=data, quiet=True)
    return modelzoo.run(config, folder / "run", QUICK, quiet=True).results


@pytest.mark.parametrize(
    ("layout", "count"),
    [
        ("{label}/{n}.csv", 6),
        ("{label}/{n}.csv", 1),
        ("export/{label}/day{n}/a.csv", 3),
        ("day{n}/{label}/a.csv", 4),
        ("{label}_{n}.txt", 5),
    ],
)
@pytest.mark.sampled
def test_layouts(layout, count, tmp_path):
    rng, data = np.random.default_rng(0), tmp_path / 'my: "fäns" #1'
    for label, hertz in (("good", 50), ("worn", 120)):
        for n in range(count):
            save(data / layout.format(label=label, n=n), hum(rng, hertz, 6000))
    results = run_starter(data, tmp_path)
    assert (results["data"]["classes"], results["features"]["sampling_rate"]) == (["good", "worn"], 1000)
    assert results["metrics"]["deployed"]["accuracy"] > 0.9
    assert results["data"]["whole_recordings_held_out"] == (count > 1)


def test_healthy_sounds_alone_give_a_detector(tmp_path):
    (tmp_path / "data" / "pump").mkdir(parents=True)
    for n in range(6):
        soundfile.write(tmp_path / "data" / "pump" / f"{n}.wav", hum(np.random.default_rng(n), 50, 90_000) / 999, 44100)
    results = run_starter(tmp_path / "data", tmp_path)
    assert results["threshold"]["value"] > 0 and results["features"]["sampling_rate"] == 16000


def test_tis_layout_gives_a_detector(small_dataset, tmp_path):
    results = run_starter(small_dataset, tmp_path)
    assert results["data"]["channels"] == ["Vibx", "Viby", "Vibz"] and results["metrics"]["deployed"]["roc_auc"] > 0.8


def test_a_folder_without_recordings_is_explained(tmp_path):
    (tmp_path / "notes.pdf").touch()
    with pytest.raises(modelzoo.UserError, match=r"holds no recordings .*notes\.pdf"):
        modelzoo.init(tmp_path / "project", data=tmp_path)
    assert not (tmp_path / "project").exists()


@needs_shared
def test_a_real_edge_impulse_export_keeps_its_test_set(tmp_path):
    results = run_starter(SHARED / "data" / "odd_formats" / "edge_impulse_export.zip", tmp_path)
    assert {each["name"].split("/")[0] for each in results["recordings"]} == {"testing"}
    assert results["metrics"]["deployed"]["accuracy"] > 0.8


def written(folder):
    return yaml.safe_load(modelzoo.init(folder / "project", data=folder / "data", quiet=True)[0].read_text())


@pytest.mark.parametrize(
    ("suffix", "columns", "expected"), [("npy", "sss", 3), ("npy", "tss", [0, 1]), ("csv", "tscs", [1, 3])]
)
def test_channels_without_names(suffix, columns, expected, tmp_path):
    rng = np.random.default_rng(0)
    for label, n in itertools.product("ab", range(3)):
        table = np.transpose([{"t": np.arange(2000), "c": np.ones(2000), "s": hum(rng, 50)}[each] for each in columns])
        (path := tmp_path / "data" / label / f"{n}.{suffix}").parent.mkdir(parents=True, exist_ok=True)
        np.save(path, table) if suffix == "npy" else np.savetxt(path, table, delimiter=",")
    assert written(tmp_path)["data_processing_feature_extraction"]["variables"] == expected


def test_a_label_column_wins_over_folders_which_become_groups(tmp_path):
    for day in range(3):
        rows = (
            f"{x},{'good' if at < 1000 else 'worn'},{at // 1000}"
            for at, x in enumerate(hum(np.random.default_rng(day), 50))
        )
        (path := tmp_path / "data" / f"day{day}" / "log.csv").parent.mkdir(parents=True)
        path.write_text("\n".join(["x,Label,code", *rows]))
    config = written(tmp_path)
    assert (config["dataset"]["label_column"], config["dataset"]["path_pattern"]) == ("Label", "{group}/*")
    assert config["data_processing_feature_extraction"]["variables"] == ["x"]


def test_too_few_machines_to_hold_out_are_named_by_the_audit(tmp_path):
    rng = np.random.default_rng(0)
    for label, machine, n in itertools.product(("good", "worn"), ("m1", "m2"), range(5)):
        save(tmp_path / "data" / label / machine / f"{n}.csv", hum(rng, 50))
    assert written(tmp_path)["dataset"]["path_pattern"] == "{label}/*/*"
    assert '"{label}/{group}/*"' in (config := tmp_path / "project" / "config.yaml").read_text()
    assert [each["check"] for each in modelzoo.audit(config, quiet=True)["findings"]] == ["folders"]


def test_a_publishers_split_folders_are_no_classes_and_keep_their_test(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(7):
        for label, hertz in (("inner", 50), ("outer", 200)):
            save(
                tmp_path / "data" / f"{'test' if number > 4 else 'train'}_data" / f"{label}_{number}.csv",
                hum(rng, hertz),
            )
    (config,) = modelzoo.init(tmp_path / "project", data=tmp_path / "data", quiet=True)
    off = {f"{name}.enable": False for name in ("training", "testing", "compilation")}
    run = modelzoo.run(config, tmp_path / "run", off, quiet=True)
    tested = (run.folder / "dataset" / "annotations" / "instances_test_list.txt").read_text().split()
    assert run.results["data"]["classes"] == ["inner", "outer"]
    assert [name.partition("/")[0] for name in tested] == ["test_data"] * 4
    with pytest.raises(modelzoo.UserError, match="are splits, not classes"):
        modelzoo.audit(tone_config(tmp_path), quiet=True)


def test_days_with_different_mixes_of_classes_give_every_split_each_class(tmp_path):
    rng = np.random.default_rng(0)
    for day, labels in enumerate(["abc", "abc", "abc", "a", "ab", "b", "c"]):
        for label in labels:
            save(tmp_path / "data" / label / f"day{day}_1.csv", hum(rng, 20 * ord(label) - 1900))
    windows = modelzoo.audit(tone_config(tmp_path, path_pattern="{label}/{group}_*"), quiet=True)["windows"]
    assert [sorted(each) for each in windows.values()] == [["a", "b", "c"]] * 3
    assert sum(windows["train"].values()) > sum(windows["test"].values())
