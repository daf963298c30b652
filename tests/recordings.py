"""Small datasets of noisy tones, for tests that plant something in them, and a reader of loose files."""

import time

import numpy as np
import soundfile
import yaml
from scipy.signal import lfilter

from feature_extraction.spec import FeatureSpec
from modelzoo.config.schema import Dataset
from modelzoo.data.layout import Recording
from modelzoo.data.samples import load_samples
from modelzoo.reporter import Reporter

RATE, SOUND_RATE = 1000, 8000
WHINES = {"normal": 0, "buzz": 700, "whine": 2200}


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


def sound(path, seed, hertz=0, seconds=2, during=(0, np.inf), level=0.05):
    """A healthy machine's hum and hiss, with a tone planted in it."""
    rng, time = np.random.default_rng(seed), np.arange(int(seconds * SOUND_RATE)) / SOUND_RATE
    healthy = 0.05 * np.sin(2 * np.pi * 150 * time) + rng.normal(0, 0.02, len(time))
    tone = level * np.sin(2 * np.pi * hertz * time) * ((during[0] <= time) & (time < during[1]))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, rng.uniform(0.9, 1.1) * (healthy + tone), SOUND_RATE)
    return path


def write_whines(folder):
    for name, hertz in WHINES.items():
        for index in range(15):
            sound(folder / "data" / name / f"{index}.wav", hertz + index, hertz * (1 + (index - 7) / 700))
    features = {"frame_size": 256, "hop_size": 125, "mel_filters": 24, "num_frame_concat": 15, "frame_skip": 16}
    training = {"optimizer": "adam", "learning_rate": 0.01, "batch_size": 16, "quantization_method": "ptq"}
    sections = {
        "common": {"task_type": "diagnosis", "target_device": "nucleo-f401re"},
        "dataset": {"input_data_path": "data", "split_factor": [0.6, 0.2]},
        "data_processing_feature_extraction": {"feature_extraction_name": "MFE", "sampling_rate": SOUND_RATE}
        | features,
        "training": {"model_name": "MLP"} | training,
        "testing": {"threshold_k": 8},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(sections))


def read_files(*paths, keys=None, reporter=None, **spec):
    recordings = [Recording(path, path.name, "Normal") for path in paths]
    settings = Dataset(input_data_path=".", **keys or {})
    return list(load_samples(recordings, FeatureSpec(**spec), settings, reporter or Reporter(True)).of.values())


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
