"""Times the audio front ends: on three cores, and on this computer beside librosa.

python benchmarks/audio.py
"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import librosa
import numpy as np
import soundfile
import yaml
from tables import header, row

import modelzoo
from feature_extraction.frames import extract
from feature_extraction.spec import FeatureSpec
from modelzoo.catalogue import feature_presets

CORES = ["cortex-m4", "cortex-m3", "cortex-m0plus"]


def noise(seconds, seed=0):
    return np.rint(np.random.default_rng(seed).normal(0, 2000, (int(16000 * seconds), 1)))


def with_librosa(name, spec, samples):
    """All frames in one call, which is its fastest way, and without peak normalisation."""
    sizes = {"n_fft": spec.mel_bank.fft_size, "win_length": spec.frame_size, "hop_length": spec.hop}
    power = librosa.feature.melspectrogram(y=samples, sr=16000, n_mels=spec.mel_filters, center=False, **sizes)
    values = librosa.power_to_db(power, top_db=None)
    if name == "MFCC":
        values = librosa.feature.mfcc(S=values, n_mfcc=spec.features_per_frame)
    if name == "LogMel_64x126":
        return values
    view = np.lib.stride_tricks.sliding_window_view
    series = [
        view(each, 47, axis=1)[:, :: spec.window_step] for each in (values, librosa.feature.delta(values, width=5))
    ]
    return [statistic(each, axis=2) for each in series for statistic in (np.mean, np.std)]


def host():
    header("Preset", "Audio s", "Ours ms", "librosa ms", "Speed-up")
    for name in ("MFCC", "MFE", "LogMel_64x126"):
        for seconds in (3, 120):
            spec, samples = FeatureSpec(**feature_presets()[name]), noise(seconds).astype("f4")
            calls = (
                partial(extract, spec, samples),
                partial(with_librosa, name, spec, samples[:, 0]),
            )
            ours, theirs = 1000 * np.min([[timeit.timeit(call, number=1) for call in calls] for _ in range(30)], axis=0)
            row(name, seconds, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}")


def device(folder):
    (folder / "Normal").mkdir()
    for seed in range(10):
        soundfile.write(folder / "Normal" / f"{seed}.wav", noise(3, seed) / 32768, 16000)
    header("Preset", "Core", "Cycles per frame", "Cycles to close a window")
    for name in ("MFCC", "MFE"):
        config = {
            "common": {"task_type": "generic_timeseries_anomalydetection", "target_device": CORES},
            "dataset": {"input_data_path": str(folder)},
            "data_processing_feature_extraction": {"feature_extraction_name": name},
            "training": {"model_name": "Mahalanobis"},
            "testing": {"enable": False},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        with tempfile.TemporaryDirectory() as output:
            for core, cost in modelzoo.run(folder / "config.yaml", output, quiet=True).results["targets"].items():
                row(name, core, cost["cycles"]["features"], cost["cycles"]["statistics"])


if __name__ == "__main__":
    host()
    with tempfile.TemporaryDirectory() as scratch:
        device(Path(scratch))
