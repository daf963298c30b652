"""The audio features against librosa, and their fixed-point form against them."""

from dataclasses import replace

import librosa
import numpy as np
import pytest

from codegen import ir
from codegen.front_end import Standardisation, build_front_end
from feature_extraction.frames import extract
from tests.codegen.test_detector import fixed_and_float
from tests.detectors import preset, random_detector

LOG_MEL = ["MEL", "LOG_DB"]


def sound(seed, rows):
    """A gliding tone and coloured noise that swell, in 16-bit counts."""
    rng, time = np.random.default_rng(seed), np.arange(rows) / 16000
    noise = np.convolve(rng.normal(size=rows), 0.9 ** np.arange(40), "same")
    return np.rint((3000 * np.sin(2000 * time + 900 * time**2) + 100 * noise) * (1.2 + np.sin(9 * time)))[:, None]


def librosa_levels(spec, samples):
    size = 1 << (spec.frame_size - 1).bit_length()
    padded = np.pad(samples, (size - spec.frame_size) // 2)  # it centres the window in the FFT
    options = {"n_mels": spec.mel_filters, "fmin": spec.mel_fmin, "fmax": spec.mel_fmax, "center": False}
    power = librosa.feature.melspectrogram(
        y=padded, sr=spec.sampling_rate, n_fft=size, win_length=spec.frame_size, hop_length=spec.hop_size, **options
    )
    return librosa.power_to_db(power, top_db=None)


@pytest.mark.parametrize("name", ["MFCC", "MFE"])
def test_clip_statistics_are_librosas_on_a_peak_normalised_clip(name):
    spec, samples = preset(name), sound(0, 16000)
    windows = extract(spec, samples)
    assert windows.shape == (2, 1, 120, 1)
    for window, start in zip(windows, (0, 8000), strict=True):
        values = librosa_levels(spec, librosa.util.normalize(samples[start : start + 7920, 0]))
        values = librosa.feature.mfcc(S=values, n_mfcc=30) if name == "MFCC" else values
        deltas = librosa.feature.delta(values, width=5)[:, 2:-2]
        expected = [statistic(each, axis=1) for each in (values, deltas) for statistic in (np.mean, np.std)]
        np.testing.assert_allclose(window.reshape(4, 30), expected, atol=0.01)


@pytest.mark.parametrize("changes", [{}, {"sampling_rate": 48000, "mel_fmax": 900, "mel_filters": 10}])
def test_the_spectrogram_is_librosas(changes):
    spec, samples = preset("LogMel_64x126", **changes), sound(1, 33024)
    expected = librosa_levels(spec, samples[:, 0] / 32768)
    np.testing.assert_allclose(extract(spec, samples).reshape(126, -1).T, expected, atol=0.01)


@pytest.mark.parametrize(
    "spec",
    [
        *(preset(name, feat_ext_transform=LOG_MEL) for name in ("MFCC", "MFE", "LogMel_64x126")),
        preset("MFCC", feat_ext_transform=LOG_MEL, frame_size=2048, mel_filters=36),
    ],
)
@pytest.mark.parametrize(("offset", "swing"), [(0, 300), (2000, 30000), (0, 2**24)])
def test_fixed_point_levels_are_within_a_tenth_of_a_decibel(spec, offset, swing):
    rng = np.random.default_rng(0)
    for _ in range(40):
        tone = np.sin(rng.uniform(0.01, 3.1) * np.arange(spec.frame_size))
        frame = offset + swing * (tone + rng.normal(0, 0.005, spec.frame_size))
        got, wanted = fixed_and_float(spec, np.rint(frame[:, None]).astype(np.int32))
        assert np.abs(got - wanted)[wanted > wanted.max() - 60].max() < 0.1


def fixed_windows(spec, samples, sample_scale):
    shape = spec.window_parts[::2]
    unscaled, output = Standardisation(np.zeros(shape), np.ones(shape), 1e4), ir.Tensor(shape, ir.FLOAT32)
    front_end = build_front_end(spec, np.array([sample_scale]), unscaled, output)
    detector = random_detector(np.random.default_rng(0), spec, integer=False)
    detector = replace(detector, front_end=front_end)
    return np.concatenate([window for (window,) in detector.calls((samples * sample_scale).astype(np.int32))["scorer"]])


@pytest.mark.parametrize(
    "changes", [{}, {"pcen_gain": 0.9, "pcen_bias": 10, "pcen_power": 0.25, "pcen_time_constant": 3}]
)
def test_pcen_is_librosas_in_float_and_in_fixed_point(changes):
    spec, samples = preset("PCEN_64x126", **changes), sound(3, 33024)
    power = 10 ** (librosa_levels(spec, samples[:, 0] / 32768) / 10) + 1e-10
    frames = spec.pcen_time_constant * 16000 / 256
    start = (1 - (np.sqrt(1 + 4 * frames**2) - 1) / (2 * frames**2)) * power[:, :1]
    settings = {key: getattr(spec, f"pcen_{key}") for key in ("gain", "bias", "power", "time_constant")}
    expected = librosa.pcen(power, sr=16000, hop_length=256, eps=1e-30, zi=start, **settings)
    np.testing.assert_allclose(extract(spec, samples).reshape(126, 64).T, expected, rtol=2e-3, atol=1e-5)
    # 0.1 dB is 2.3% of a power.
    np.testing.assert_allclose(fixed_windows(spec, samples, 4).reshape(126, 64).T, expected, rtol=0.023, atol=2e-5)


@pytest.mark.parametrize("name", ["MFCC", "MFE"])
@pytest.mark.parametrize(("loudness", "sample_scale"), [(1, 1), (0.02, 64), (0, 1)])
def test_fixed_point_statistics_are_within_a_tenth_of_a_decibel(name, loudness, sample_scale):
    spec, samples = preset(name, frame_skip=20), np.rint(sound(2, 16000) * loudness)
    errors = (fixed_windows(spec, samples, sample_scale) - extract(spec, samples)).reshape(-1, 120)
    errors[:, 0] /= np.sqrt(40) if name == "MFCC" else 1  # the first coefficient is that many times the mean level
    assert np.abs(errors).max() < 0.1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mel_fmax": 9000}, "at most half the rate: 8000 Hz"),
        ({"mel_filters": 250}, "between two FFT lines"),
        ({"frame_size": 8192}, "spans too many"),
        ({"feature_size_per_frame": 41}, "DCT needs"),
        ({"frame_skip": 1}, "frame_skip of at least"),
        ({"num_frame_concat": 4}, "from 5 to 2048"),
        ({"feat_ext_transform": [*LOG_MEL, "WINDOWING"]}, "cannot be combined with WINDOWING"),
        ({"feat_ext_transform": [*LOG_MEL, "PEAK_NORMALIZE"]}, "needs STATISTICS"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        preset("MFCC", **changes)
