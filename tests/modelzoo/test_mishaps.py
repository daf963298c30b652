"""Runs that are killed, run out of room or start together. None may damage anything."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import modelzoo
from tests.modelzoo.test_run import COMMAND, contents

SETTINGS = {"training.model_name": "AD_Linear", "training.quantization_method": "ptq", "common.target_device": "host"}
OPTIONS = [word for pair in SETTINGS.items() for word in ("--set", "=".join(pair))]
# Dies at once where a file is about to be opened for writing, or renamed, in the n-th place where no earlier one was.
KILLER = """
import os, pathlib, re, sys
log = pathlib.Path(sys.argv.pop(1))
passed = set(log.read_text().splitlines())
def hook(event, arguments):
    if event == "os.rename" or (event == "open" and "w" in str(arguments[1])):
        name = event + " " + re.sub("[0-9a-f]{32}", "", str(arguments[0]))
        if name not in passed and re.search(r"rename.*partial$|(run.yaml|report.html|src/model.c)$", name):
            if str(log.parent) in name:
                with log.open("a") as stream:
                    print(name, file=stream)
                os._exit(137)
sys.addaudithook(hook)
from modelzoo.cli import main
main()
"""


@pytest.fixture
def expected(small_config, made_once):
    return made_once("undisturbed", lambda folder: modelzoo.run(small_config, folder, SETTINGS, quiet=True))


def assert_same_run(folder, expected):
    assert json.loads((folder / "status.json").read_text())["state"] == "complete"
    assert modelzoo.load_run(folder).results == modelzoo.load_run(expected).results
    assert contents(folder / "firmware") == contents(expected / "firmware")


@pytest.mark.slow
def test_a_run_that_is_killed_at_each_stage_ends_as_if_it_never_was(small_config, small_dataset, expected, tmp_path):
    before, environment = contents(small_dataset), os.environ | {"MODELZOO_CACHE": str(tmp_path / "cache")}
    (log := tmp_path / "log").touch()
    command = [sys.executable, "-c", KILLER, log, "run", small_config, "--output", tmp_path / "run", *OPTIONS]
    while (done := subprocess.run(command, env=environment, capture_output=True, text=True)).returncode == 137:
        assert not (tmp_path / "run" / "results.json").exists()
    assert done.returncode == 0, done.stderr
    assert all(
        stage in log.read_text() for stage in ("samples", "features", "checkpoint", "runs", "firmware", "results")
    )
    assert_same_run(tmp_path / "run", expected)
    assert contents(small_dataset) == before


def test_a_run_without_room_says_so_and_the_next_one_succeeds(small_config, expected, tmp_path, monkeypatch):
    """A limit on the size of files fails a write halfway, as a full disk does."""
    monkeypatch.setenv("MODELZOO_CACHE", str(tmp_path / "cache"))
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    modelzoo.audit(small_config, quiet=True)  # so that the first limit is met later than the samples
    for limit in (5, 3_000, 100_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
        try:
            with pytest.raises(modelzoo.UserError, match="no room on the disk"):
                modelzoo.run(small_config, tmp_path / "run", SETTINGS, quiet=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert_same_run(modelzoo.run(small_config, tmp_path / "run", SETTINGS, quiet=True).folder, expected)


@pytest.mark.slow
def test_runs_that_start_together_share_the_work_but_no_folder(small_config, expected, tmp_path):
    options = {"env": os.environ | {"MODELZOO_CACHE": str(tmp_path / "cache")}, "stderr": subprocess.PIPE, "text": True}
    runs = [
        subprocess.Popen([*COMMAND, "run", small_config, "--output", tmp_path / name, *OPTIONS], **options)
        for name in "aab"
    ]
    said = [each.communicate()[1] for each in runs]
    assert sorted(each.returncode for each in runs) == [0, 0, 1] and "another run is running" in said[0] + said[1]
    assert sum("Float training" in each for each in said) == 1
    for name in "ab":
        assert_same_run(tmp_path / name, expected)


def test_a_second_target_imports_no_torch_and_a_new_list_is_not_missed(small_config, small_dataset, expected, tmp_path):
    program = "import sys, modelzoo; modelzoo.run(sys.argv[1], sys.argv[2], eval(sys.argv[3])); print(*sys.modules)"
    command = [
        sys.executable,
        "-c",
        program,
        small_config,
        tmp_path / "pico",
        repr(SETTINGS | {"common.target_device": "pico"}),
    ]
    assert not {"torch", "sklearn", "matplotlib"} & {*subprocess.check_output(command, text=True).split()}
    first, second = (modelzoo.load_run(each).results for each in (expected, tmp_path / "pico"))
    assert second["targets"]["pico"]["golden_match"] and first | {"targets": None} == second | {"targets": None}

    data, off = shutil.copytree(small_dataset, tmp_path / "data"), ("training", "testing", "compilation")
    settings = {f"{name}.enable": False for name in off} | {"dataset.input_data_path": data}
    lists = shutil.copytree(
        modelzoo.run(small_config, tmp_path / "a", settings, True).folder / "dataset" / "annotations",
        data / "annotations",
    )
    (lists / "instances_train_list.txt").write_text(
        "Normal/" + (lists / "instances_train_list.txt").read_text().split("Normal/")[1]
    )
    assert (
        modelzoo.run(small_config, tmp_path / "b", settings, True).results["data"]["splits"]["train"]["recordings"] == 1
    )
