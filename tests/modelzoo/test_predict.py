import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest

import modelzoo


@pytest.fixture(scope="module")
def run(small_config, tmp_path_factory):
    settings = {"training.model_name": "Mahalanobis", "compilation.enable": False}
    return modelzoo.run(small_config, tmp_path_factory.mktemp("run"), settings, quiet=True)


@pytest.fixture
def recording(small_dataset):
    return min((small_dataset / "classes" / "Normal").iterdir())


def test_the_test_recordings_get_the_decisions_of_the_report(run, small_dataset):
    tested = run.results["recordings"]
    predictions = modelzoo.predict(run.folder, [small_dataset / each["name"] for each in tested])
    assert {
        each.file: (each.windows, each.agreeing if each.index else each.windows - each.agreeing) for each in predictions
    } == {str(small_dataset / each["name"]): (each["windows"], each["flagged"]) for each in tested}
    assert {each.label for each in predictions} == {"Normal", "Anomaly"}


def test_the_command_writes_its_files_in_numeric_order(run, small_dataset, recording, tmp_path):
    worst = max(run.results["recordings"], key=lambda each: each["flagged"])
    for name, source in (("=10.csv", small_dataset / worst["name"]), ("=2.CSV", recording), ("=1.csv", recording)):
        shutil.copy(source, tmp_path / name)
    command = [
        sys.executable,
        "-m",
        "modelzoo",
        "predict",
        run.folder,
        "=10.csv",
        "=1.csv",
        "=2.CSV",
        "--output",
        "out",
    ]
    for _ in range(2):
        assert (
            "2 NORMAL, 1 ANOMALY"
            in subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
        )
    assert (tmp_path / "out" / "results.txt").read_text() == "0\n0\n1\n"
    assert (np.loadtxt(tmp_path / "out" / "time.txt") > 0).tolist() == [True] * 3
    rows = csv.DictReader((tmp_path / "out" / "predictions.csv").read_text().splitlines())
    assert [row["file"] for row in rows] == ["./=1.csv", "./=2.CSV", "./=10.csv"]


def test_columns_are_found_by_the_names_of_training(run, recording, tmp_path):
    lines = [";".join(line.upper().split(",")[::-1]) for line in recording.read_text().splitlines()]
    (tmp_path / "a.csv").write_text("\r\n".join(["A title", *lines]))
    (moved,), (clean,) = (modelzoo.predict(run.folder, path) for path in (tmp_path, recording))
    assert (moved.score, moved.agreeing) == (clean.score, clean.agreeing)


def test_mistakes_are_named_and_nothing_is_lost(run, recording, tmp_path):
    (tmp_path / "in").mkdir()
    with pytest.raises(modelzoo.UserError, match="holds no recordings"):
        modelzoo.predict(run.folder, tmp_path / "in")
    (tmp_path / "in" / "short.csv").write_text("\n".join(recording.read_text().splitlines()[:51]))
    (tmp_path / "results.txt").write_text("mine")
    for path, output, message in (
        (tmp_path / "in", None, "short.csv has 50 rows, but a window needs 1,024"),
        (tmp_path / "in", tmp_path / "in" / "out", "never written to"),
        (tmp_path / "missing", None, "does not exist"),
        (recording, tmp_path, "is not overwritten"),
    ):
        with pytest.raises(modelzoo.UserError, match=message):
            modelzoo.predict(run.folder, path, output)
    assert (tmp_path / "results.txt").read_text() == "mine"
