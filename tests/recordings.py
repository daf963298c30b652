"""Small datasets of noisy tones, for tests that plant something in them, and a reader of loose files."""

import time

import numpy as np
import yaml
from scipy.signal import lfilter

from feature_extraction.spec import FeatureSpec
from modelzoo.config.schema import Dataset
from modelzoo.data.layout import Recording
from modelzoo.data.samples import load_samples
from modelzoo.reporter import Reporter

RATE = 1000


def hum(rng, hertz, rows=2000, colour=0.0):
    noise = lfilter([1], [1, -colour], rng.normal(0, 30, rows))
    return np.round(200 * np.sin(2 * np.pi * hertz * np.arange(rows) / RATE + rng.uniform(0, 6)) + noise, 2)


def save(path, values, times=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    times = np.arange(len(values)) if times is None else times
    np.savetxt(path, np.c_[times, values], "%.10g", ",", header="time (ms),x", comments="")


def tone_config(folder, **dataset):
    sections = {
        "common": {"task_type": "generic_timeseries_classification", "target_device": "host"},
        "dataset": {"input_data_path": "data", "split_factor": [0.6, 0.2], **dataset},
        "data_processing_feature_extraction": {"feature_extraction_name": "Vibration", "sampling_rate": RATE},
        "training": {"model_name": "MLP", "optimizer": "adam", "learning_rate": 0.01, "quantization_method": "ptq"},
        "compilation": {"enable": False},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(sections))
    return folder / "config.yaml"


def read_files(*paths, keys=None, reporter=None, **spec):
    recordings = [Recording(path, path.name, "Normal") for path in paths]
    settings = Dataset(input_data_path=".", **keys or {})
    return list(load_samples(recordings, FeatureSpec(**spec), settings, reporter or Reporter(True)).of.values())


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
