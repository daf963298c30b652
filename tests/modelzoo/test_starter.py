"""`init --data` writes a config that runs."""

import numpy as np
import pytest
import soundfile

import modelzoo
from tests.machines import SHARED, needs_shared
from tests.recordings import hum, save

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
