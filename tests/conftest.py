import gc
import os
import shutil
from collections import Counter

import pytest
import yaml
from filelock import FileLock

import modelzoo
from modelzoo.catalogue import example_folders
from modelzoo.data.fan_simulator import write_fan_dataset
from modelzoo.reporter import Reporter
from tests.machines import SHARED
from tests.recordings import write_whines

gc.set_threshold(100_000)  # as the command does
os.environ.setdefault("OMP_NUM_THREADS", "1")  # each core has a worker already


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Run the slow tests too, and every case of the sampled ones.")


def pytest_collection_modifyitems(config, items):
    def is_kept(item):
        if not item.get_closest_marker("sampled"):
            return not item.get_closest_marker("slow")
        seen[item.function] += 1
        return seen[item.function] % 5 == 1  # 5 shares no factor with the number of cores

    seen = Counter()
    if not config.getoption("--all"):
        kept = set(filter(is_kept, items))
        config.hook.pytest_deselected(items=[each for each in items if each not in kept])
        items[:] = [each for each in items if each in kept]


@pytest.fixture(scope="session", autouse=True)
def private_cache(common_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MODELZOO_CACHE", str(common_folder / "cache"))
        yield


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory, worker_id):
    """Of all workers."""
    return tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent


@pytest.fixture(scope="session")
def small_dataset(made_once):
    files = {"normal": 10, "imbalance": 3, "damage": 3}
    return made_once("fans", lambda folder: write_fan_dataset(folder, Reporter(quiet=True), files, rows=4096))


@pytest.fixture(scope="session")
def small_config(small_dataset, tmp_path_factory):
    sections = {
        "common": {"task_type": "generic_timeseries_anomalydetection", "target_device": "host"},
        "dataset": {"input_data_path": str(small_dataset), "split_factor": [0.6, 0.2, 0.2]},
        "data_processing_feature_extraction": {
            "feature_extraction_name": "Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1",
            "num_frame_concat": 4,
            "min_bin": 0,
            "sampling_rate": 4000,
        },
        "training": {"model_name": "AD_17k", "training_epochs": 6, "optimizer": "adam", "batch_size": 16},
        "testing": {"false_alarm_rate": 0.05},
    }
    path = tmp_path_factory.mktemp("config") / "config.yaml"
    path.write_text(yaml.safe_dump(sections))
    return path


@pytest.fixture(scope="session")
def made_once(common_folder):
    """Gives a folder that `fill` has made, once for all workers."""

    def folder(name, fill):
        place = common_folder / name
        with FileLock(f"{place}.lock"):
            if not place.exists():
                fill(place)
        return place

    return folder


@pytest.fixture(scope="session")
def whines(made_once):
    return made_once("whines", write_whines) / "config.yaml"


@pytest.fixture(scope="session")
def diagnosis(made_once, whines):
    return modelzoo.load_run(made_once("diagnosis é", lambda folder: modelzoo.run(whines, folder, quiet=True)))


@pytest.fixture(scope="session")
def uav(made_once):
    """The example's diagnosis of real flights, and the files that it was tested on."""
    archive, config = SHARED / "data" / "uav_propeller_excerpts.tar.xz", example_folders()["uav_propeller"]

    def fill(folder):
        shutil.unpack_archive(archive, folder / "data", filter="data")
        settings = {"dataset.input_data_path": folder / "data", "diagnosis.leave_out": False}
        modelzoo.run(config / "diagnosis.yaml", folder / "run", settings, quiet=True)

    run = modelzoo.load_run((folder := made_once("uav", fill)) / "run")
    return run, {folder / "data" / each["name"]: each["label"] for each in run.results["recordings"]}
