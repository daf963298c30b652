import numpy as np
import pytest
import soundfile

import modelzoo
from tests.recordings import read_files


def tone(rate, seconds=0.5, hertz=440):
    return 0.25 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


def read(path, **changes):
    (samples,) = read_files(path, sampling_rate=16000, **changes)
    return samples


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.wav", "PCM_16", 16000, 1),
        ("a.WAV", "PCM_24", 44100, 2),
        ("a.wav", "PCM_U8", 8000, 1),
        ("é.wav", "FLOAT", 48000, 8),
        ("a.flac", "PCM_24", 22050, 2),
    ],
)
def test_every_saved_form_gives_the_same_counts(name, subtype, rate, channels, tmp_path):
    gains = np.linspace(0.5, 1.5, channels) if channels > 1 else [1]
    soundfile.write(tmp_path / name, np.outer(tone(rate), gains), rate, subtype)
    tolerance = 400 if subtype == "PCM_U8" else 2
    np.testing.assert_allclose(read(tmp_path / name)[200:-200, 0], 32768 * tone(16000)[200:-200], atol=tolerance)


def test_channels_that_are_picked_are_not_mixed(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.outer(tone(16000), [0, 1]), 16000)
    assert np.abs(read(tmp_path / "a.wav", variables=[1])).max(axis=0) == pytest.approx([8192], abs=1)


def test_bad_files_are_named(tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    soundfile.write(tmp_path / "empty.wav", [], 16000)
    soundfile.write(tmp_path / "slow.wav", np.zeros(20000), 1)
    for name, message in (("text", "cannot be read as audio"), ("empty", "holds no samples"), ("slow", "has over")):
        with pytest.raises(modelzoo.UserError, match=f"{name}.wav {message}"):
            read(tmp_path / f"{name}.wav")


def test_silent_clips_do_not_reach_a_detectors_scales(small_config, tmp_path):
    (tmp_path / "Normal").mkdir()
    for index in range(10):
        sound = np.random.default_rng(index).normal(0, 0.1, 16000) * (index != 2)
        soundfile.write(tmp_path / "Normal" / f"{index}.wav", sound, 16000)
    features = {"feature_extraction_name": "MFE", "variables": 1, "sampling_rate": 16000, "num_frame_concat": 48}
    settings = {f"data_processing_feature_extraction.{key}": value for key, value in features.items()}
    settings |= {"dataset.input_data_path": tmp_path, "dataset.split_order": "name"}
    settings |= {"training.model_name": "Mahalanobis", "testing.enable": False, "compilation.enable": False}
    results = modelzoo.run(small_config, tmp_path.with_name(f"{tmp_path.name}-run"), settings, quiet=True).results
    assert "flat in 2 training windows, now left out: Normal/2.wav" in results["warnings"][0]
    assert np.max(results["model"]["input"]["deviation"]) < 3  # decibels
