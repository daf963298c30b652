"""Sweeps, on local processes and on a real Dask cluster."""

import csv
import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import psutil
import pytest
import yaml

import modelzoo
from modelzoo.search.space import applied, draw, grid, size
from modelzoo.search.strategies import choose
from modelzoo.search.study import Trial
from tests.recordings import hum, save, tone_config, wait_for

SPACE = {
    "features.feature_size_per_frame": [4, 16],
    "model": [
        {"training.model_parameters.units": [4, 12, 3000]},
        {"training.model_name": "RBFN", "training.learning_rate": 1e9},
    ],
}
SETTINGS = {"common.target_device": "stm32f103c", "compilation.enable": True, "sweep.space": SPACE}
SETTINGS |= {"sweep.limits": {"flash_bytes": 20_000}, "training.batch_size": 16}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    for label, hertz in (("good", 30), ("worn", 90)):  # which four bands cannot tell apart
        for number in range(10):
            save(folder / "data" / label / f"{number}.csv", hum(rng, hertz, 3000))
    return tone_config(folder, split_order="name")


@pytest.fixture(scope="module")
def local(config):
    return modelzoo.sweep(config, config.parent / "local", SETTINGS, workers=2, quiet=True)


def outcomes(sweep):
    return [{key: value for key, value in each.items() if key != "seconds"} for each in sweep.trials]


def ended(folder):
    if not (folder / "study.sqlite").exists():
        return {}
    with closing(sqlite3.connect(folder / "study.sqlite")) as database:
        tables = database.execute("SELECT name FROM sqlite_master").fetchall()
        rows = database.execute("SELECT number, result FROM trials").fetchall() if tables else []
    return {
        number: found for number, result in rows if (found := json.loads(result))["state"] not in ("waiting", "begun")
    }


def test_a_space_is_counted_listed_and_drawn_alike():
    points = list(grid(SPACE))
    rng = np.random.default_rng(0)
    drawn = {json.dumps(draw(SPACE, lambda _, count: rng.integers(count))) for _ in range(200)}
    assert size(SPACE) == len(points) == 8 and drawn == set(map(json.dumps, points))
    base = {"training": {"model_name": "MLP", "model_parameters": {"units": 1}}}
    assert applied(base, points[0])["training"]["model_parameters"] == {"units": 4}
    assert (
        "model_parameters" not in applied(base, points[3])["training"]
        and base["training"]["model_parameters"]["units"] == 1
    )


def test_ties_go_to_the_cheaper_model():
    def trial(state, score, cycles):
        return Trial(cycles, {}, {}, {"state": state, "score": score, "costs": {"any": {"cycles_per_second": cycles}}})

    trials = [
        trial("complete", 0.9, 50),
        trial("complete", 0.897, 20),
        trial("complete", 0.89, 10),
        trial("over budget", 1, 5),
    ]
    assert [choose(trials, tolerance).number for tolerance in (0, 0.005, 0.02)] == [50, 20, 10]


def test_a_grid_drops_fails_and_chooses(local):
    assert [each["state"] for each in local.trials] == ["complete", "complete", "dropped", "failed"] * 2
    assert "over the limit of 20,000" in local.trials[2]["note"] or "does not fit" in local.trials[2]["note"]
    assert local.trials[2]["validation_score"] is None and "diverged" in local.trials[3]["note"]
    (chosen,) = (each for each in local.trials if each["chosen"])
    results = local.best.results
    assert chosen["validation_score"] == results["validation"]["deployed"]["balanced_accuracy"] == 1
    target = results["targets"]["stm32f103c"]
    assert chosen["stm32f103c.flash_bytes"] == target["flash_bytes"]
    assert chosen["stm32f103c.cycles_per_second"] == pytest.approx(target["cycles"]["per_second"], rel=0.02)
    with (local.folder / "sweep.csv").open() as table:
        assert [row["state"] for row in csv.DictReader(table)] == [each["state"] for each in local.trials]
    assert {each.name for each in local.folder.glob("*.png")} == {
        f"pareto_{name}.png" for name in ("latency", "flash", "energy")
    }
    assert local.boards[0][-1] == "stm32f103c" and local.boards[1][:3] == ["MLP", "Vibration", str(chosen["trial"])]


def test_the_winners_config_reproduces_it(local, tmp_path, monkeypatch):
    monkeypatch.setenv("MODELZOO_CACHE", str(tmp_path / "cache"))
    again = modelzoo.run(local.best.folder / "run.yaml", tmp_path / "run", quiet=True)
    assert again.results["run_hash"] == local.best.results["run_hash"]


@pytest.mark.slow
def test_test_data_changes_no_trial(config, local, tmp_path):
    rng, tested = np.random.default_rng(9), {each["name"] for each in local.best.results["recordings"]}
    for path in (config.parent / "data").glob("*/*"):
        name, values = f"{path.parent.name}/{path.name}", np.loadtxt(path, delimiter=",", skiprows=1)[:, 1]
        save(tmp_path / "data" / name, hum(rng, 400, 99 if "8" in name else 3000) if name in tested else values)
    spoilt = modelzoo.sweep(
        config, tmp_path / "sweep", SETTINGS | {"dataset.input_data_path": tmp_path / "data"}, quiet=True
    )
    assert outcomes(spoilt) == outcomes(local) and spoilt.best.results["metrics"] != local.best.results["metrics"]


@pytest.mark.slow
def test_a_killed_sweep_and_a_killed_worker_repeat_nothing(config, local, tmp_path):
    folder = tmp_path / "sweep"
    options = [
        word for key, value in SETTINGS.items() for word in ("--set", f"{key}={yaml.safe_dump(value, sort_keys=False)}")
    ]
    command = [sys.executable, "-m", "modelzoo", "sweep", config, "--output", folder, "--workers", "1", *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: ended(folder))
        (worker,) = (
            each for each in psutil.Process(process.pid).children() if "popen_loky" in " ".join(each.cmdline())
        )
        worker.kill()
        wait_for(lambda: len(ended(folder)) >= 3)
        children = psutil.Process(process.pid).children()
        process.kill()
    wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children))
    before = ended(folder)
    resumed = modelzoo.sweep(config, folder, SETTINGS, quiet=True)
    assert len(before) < 8 and before.items() <= ended(folder).items()  # with their very seconds
    assert outcomes(resumed) == outcomes(local) and "lost its worker" in resumed.events[0]
    with pytest.raises(modelzoo.UserError, match="other settings or data"):
        modelzoo.sweep(config, folder, SETTINGS | {"training.seed": 1}, quiet=True)


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_grid(config, local, tmp_path):
    pytest.importorskip("distributed", reason="needs the sweep extra")
    with ExitStack() as stack:

        def start(name, *arguments):
            (home := tmp_path / name).mkdir()
            own = {"MODELZOO_CACHE": str(home), "TMPDIR": str(home), "OMP_NUM_THREADS": "1"}
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "scheduler.json"]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=home, env=os.environ | own, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", "0")
        workers = [start(name, "worker", "--no-nanny", "--nthreads", "1") for name in ("first", "second")]
        wait_for(
            lambda: (tmp_path / "scheduler.json").exists() and (tmp_path / "scheduler.json").read_text().endswith("}")
        )
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        with ThreadPoolExecutor() as pool:
            running = pool.submit(modelzoo.sweep, config, tmp_path / "sweep", SETTINGS, address, quiet=True)
            wait_for(
                lambda: (
                    running.done()
                    or (
                        ended(tmp_path / "sweep")
                        and all((tmp_path / name / "training").exists() for name in ("first", "second"))
                    )
                )
            )
            assert len(ended(tmp_path / "sweep")) < 8
            workers[0].kill()
            remote = running.result()
    assert outcomes(remote) == outcomes(local) and any("was lost" in each for each in remote.events)


@pytest.mark.slow
def test_optuna_keeps_its_budget_and_prunes(config, tmp_path):
    pytest.importorskip("optuna", reason="needs the sweep extra")
    space = {"features.feature_size_per_frame": [1, 2, 16], "training.model_parameters.units": [2, 4, 6, 8, 10]}
    keys = SETTINGS | {"sweep.space": space, "sweep.trials": 8, "training.training_epochs": 20}
    sweep = modelzoo.sweep(config, tmp_path, keys, workers=1, quiet=True)
    assert len({tuple(each[key] for key in space) for each in sweep.trials}) == len(sweep.trials) == 8
    assert {each["state"] for each in sweep.trials} == {"complete", "pruned"}
    assert sweep.best.results["validation"]["deployed"]["balanced_accuracy"] == 1


@pytest.mark.slow
def test_data_and_a_board_are_enough(small_dataset, tmp_path):
    pytest.importorskip("optuna", reason="needs the sweep extra")
    (path := tmp_path / "config.yaml").write_text(
        yaml.safe_dump({"common": {"target_device": "esp32"}, "dataset": {"input_data_path": str(small_dataset)}})
    )
    with pytest.raises(modelzoo.UserError, match=r"Set dataset\.validation_anomalies"):
        modelzoo.sweep(path, tmp_path / "sweep", quiet=True)
    sweep = modelzoo.sweep(
        path, tmp_path / "sweep", {"dataset.validation_anomalies": 0.5, "sweep.trials": 3}, quiet=True
    )
    assert sweep.best.results["data"]["channels"] == ["Vibx", "Viby", "Vibz"] and sweep.best.results["threshold"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"common.target_device": ["pico", "esp32"]}, "flash_bytes cannot be counted for esp32"),
        ({"common.target_device": "cortex-m4", "sweep.limits": {"microjoules": 9}}, "microjoules cannot be counted"),
        ({"sweep.limits": {"flash": 9}}, "sweep.limits.flash: there is no such key"),
        ({"sweep.space": {"dataset.split_seed": [1, 2]}}, "dataset.split_seed cannot vary"),
        ({"sweep.space": {"training.epochs": [1, 2]}}, "training.epochs: there is no such key"),
        ({"sweep.space": {"training.model_name": ["MLP", "CNNN"]}}, "there is no model 'CNNN'"),
        ({"sweep.space": {"training.learning_rate.min": 1}}, "List each value"),
        ({"sweep.limits.flash_bytes": 0}, "sweep.limits: the value should be greater than 0"),
        ({"sweep.space": {"units": [1, 2]}}, "units needs its section"),
        (
            {"sweep.space": {"training.seed": list(range(200)), "training.batch_size": list(range(2, 99))}},
            "19,400 points",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_any_trial(config, keys, message, tmp_path):
    with pytest.raises(modelzoo.UserError, match=message):
        modelzoo.sweep(config, tmp_path / "sweep", SETTINGS | keys, quiet=True)
    assert not (tmp_path / "sweep").exists()


@pytest.mark.slow
def test_a_model_that_cannot_keep_up_is_dropped(config, tmp_path):
    (board := tmp_path / "slow.yaml").write_text("{title: Slow, core: cortex-m4, clock_hz: 10000}")
    keys = {"common.target_device": str(board), "sweep.space": {"training.seed": 1}}
    with pytest.raises(modelzoo.UserError, match="dropped: slow cannot keep up"):
        modelzoo.sweep(config, tmp_path / "sweep", keys, quiet=True)
