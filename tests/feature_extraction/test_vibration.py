"""The vibration features against SciPy, and their fixed-point form against them."""

import numpy as np
import pytest
from scipy import signal, stats

from feature_extraction.frames import extract
from tests.codegen.test_detector import fixed_and_float
from tests.detectors import preset


def bearing(rng, rows, offset, swing):
    """A resonance at 3 kHz, struck 125 times a second, under a strong hum."""
    time = np.arange(rows)[:, None] / 12000
    ringing = np.exp(-700 * (time % 0.008)) * np.sin(2 * np.pi * 3000 * time)
    return np.rint(offset + swing * (ringing + np.sin(2 * np.pi * 47 * time) + rng.normal(0, 0.02, (rows, 2))))


def test_moments_are_scipys():
    frame = bearing(np.random.default_rng(0), 256, 63000, 500)
    rms, peak = frame.std(axis=0), np.abs(frame - frame.mean(axis=0)).max(axis=0)
    expected = np.transpose([rms, peak, peak / rms, stats.kurtosis(frame, fisher=False)])
    np.testing.assert_allclose(extract(preset("Vibration", variables=2), frame)[0, :, -4:, 0], 20 * np.log10(expected))


def test_the_envelope_spectrum_shows_the_strikes_as_the_analytic_signal_does():
    spec = preset(
        "Envelope",
        variables=2,
        sampling_rate=12000,
        frame_size=2048,
        envelope_band=[2000, 4000],
        feature_size_per_frame=256,
    )
    frame = bearing(np.random.default_rng(0), 2048, 63000, 500)
    ours = extract(spec, frame)[0, 0, :, 0]
    passed = signal.sosfiltfilt(signal.butter(4, [2000, 4000], "bandpass", fs=12000, output="sos"), frame[:, 0])
    lines = np.abs(np.fft.rfft(np.abs(signal.hilbert(passed))))[1:257]
    assert ours.argmax() == lines.argmax() == round(125 * 2048 / 12000) - 1
    assert ours.max() == pytest.approx(20 * np.log10(2 / np.pi * lines.max()), abs=2.5)  # a rectified sine's mean


@pytest.mark.parametrize("name", ["Vibration", "Envelope"])
@pytest.mark.parametrize(("offset", "swing"), [(63000, 500), (0, 30), (0, 2**23), (5, 0)])
@pytest.mark.parametrize("size", [256, 200])
def test_fixed_point_is_within_a_tenth_of_a_decibel(name, offset, swing, size):
    spec = preset(
        name, variables=2, frame_size=size, feature_size_per_frame=16, analysis_bandwidth=1, log_threshold=1e-6
    )
    got, wanted = fixed_and_float(spec, bearing(np.random.default_rng(0), size, offset, swing).astype(np.int32))
    checked = wanted > wanted[:, :16].max(axis=1, keepdims=True) - 60
    checked[:, 16:] = True
    assert np.abs(got - wanted)[checked].max() < 0.1


@pytest.mark.parametrize("name", ["Vibration", "Envelope"])
def test_samples_that_are_stored_narrow_give_the_same_features(name):
    spec, rows = preset(name, variables=2), bearing(np.random.default_rng(0), 2048, 63000, 500)
    np.testing.assert_array_equal(extract(spec, rows.astype(np.float32)), extract(spec, rows))
