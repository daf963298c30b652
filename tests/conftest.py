import pytest
import yaml

from modelzoo.data.fan_simulator import write_fan_dataset
from modelzoo.reporter import Reporter


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MODELZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fans")
    write_fan_dataset(folder, Reporter(quiet=True), {"normal": 10, "imbalance": 3, "damage": 3}, rows=4096)
    return folder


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
