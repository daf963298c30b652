"""The whole chain, from raw samples, on every core."""

from dataclasses import replace

import numpy as np
import pytest

from codegen import build, ir
from codegen.execution import PROBE_ENTRIES, probe_source, stream
from codegen.fixed_dft import dft
from codegen.front_end import fixed_features
from codegen.interpreter import interpret
from codegen.library import detector_library
from feature_extraction.frames import frame_features
from feature_extraction.spec import FeatureSpec
from targets.cores import CORES
from tests.detectors import FAN, PRESETS, preset, random_detector, vibration
from tests.machines import TUNED_CORES, load

SPECTRUM = ["FFT_FE", "FFT_POS_HALF", "ABS"]
CHAINS = {
    "fan": preset(FAN, num_frame_concat=4, min_bin=0),
    "fan with a short last band": preset(FAN, num_frame_concat=2, stacking="1D", frame_skip=3),
    "overlapping": preset(FAN, num_frame_concat=3, data_proc_transforms=["SimpleWindow"], stride_size=0.3),
    "single lines": preset("Generic_512Input_FFT_256Feature_1Frame"),
    "windowed": preset("FFT1024Input_256Feature_1Frame_Half_Bandwidth"),
    "raw": preset("Input128_RAW_128Feature_1Frame_3InputChannel_removeDC_2D1"),
    "logarithm of samples": preset("Generic_8Input_ABS_8Feature_1Frame", log_threshold=1000),
    "shortest FFT": FeatureSpec(feat_ext_transform=["FFT_FE", "ABS"], frame_size=8, variables=2),
    "long FFT": preset("Generic_1024Input_FFTBIN_64Feature_8Frame", frame_size=4096, num_frame_concat=1),
    "mixed FFT": FeatureSpec(feat_ext_transform=[*SPECTRUM, "DC_REMOVE"], frame_size=140),
    "odd FFT": FeatureSpec(feat_ext_transform=["RAW_FE", *SPECTRUM], frame_size=25),
    "FFT of a prime": FeatureSpec(feat_ext_transform=SPECTRUM, frame_size=67),
    "MFCC": preset("MFCC", num_frame_concat=7, frame_skip=3),
    "MFCC of odd sizes": preset(
        "MFCC",
        frame_size=251,
        mel_filters=21,
        feature_size_per_frame=21,
        variables=2,
        num_frame_concat=5,
        frame_skip=6,
        mel_fmin=300,
        mel_fmax=5000,
    ),
    "MFE": preset(
        "MFE",
        feat_ext_transform=["MEL", "LOG_DB", "STATISTICS"],
        num_frame_concat=6,
        frame_skip=6,
        variables=2,
        stacking="1D",
    ),
    "PCEN": preset("PCEN_64x126", num_frame_concat=3, frame_skip=2, variables=2, stacking="1D"),
    "PCEN statistics": preset(
        "MFE", feat_ext_transform=["MEL", "PCEN", "STATISTICS"], num_frame_concat=6, frame_skip=4
    ),
    "moments": preset("Vibration", variables=3, frame_size=100, feature_size_per_frame=5),
    "envelope": preset("Envelope", variables=2, frame_size=128, feature_size_per_frame=8),
    "windowed envelope": FeatureSpec(feat_ext_transform=["ENVELOPE", "WINDOWING", "RAW_FE"], frame_size=20),
    "log-mel": preset("LogMel_64x126", num_frame_concat=3, frame_skip=2),
    "decimated with gaps": FeatureSpec(
        data_proc_transforms=["SimpleWindow", "Downsample"], frame_size=10, stride_size=1.5, sampling_rate=3, scale=4
    ),
}


def signals(rng, spec):
    shape = (spec.rows_for(3) + 1, spec.channels)
    extremes = rng.choice([-(2**31), 2**31 - 1], shape).astype(np.int32)
    return [vibration(rng, *shape), vibration(rng, *shape, offset=0, swing=2), np.full(shape, -7, np.int32), extremes]


def run_detector(detector, core, recordings, folder, **options):
    files = detector_library(detector, CORES[core].isa) | probe_source()
    machine = load(files, folder, core, PROBE_ENTRIES, **options)
    return [stream(machine, detector, samples) for samples in recordings]


def check_chain(spec, core, folder, integer=True, dense=False, **options):
    rng = np.random.default_rng(0)
    detector, recordings = random_detector(rng, spec, integer, dense), signals(rng, spec)
    expected = [detector.interpret(samples)[1]["score"] for samples in recordings]
    detector = replace(detector, threshold=float(np.mean(np.sort(expected[0])[:2])) * detector.score_unit)
    for results, scores in zip(run_detector(detector, core, recordings, folder, **options), expected, strict=True):
        np.testing.assert_allclose(results["score"], scores, rtol=0 if integer else 1e-4)
        np.testing.assert_array_equal(results["anomaly"], scores * detector.score_unit > detector.threshold)


@pytest.mark.parametrize("core", ["host", *TUNED_CORES])
@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.sampled
def test_the_c_equals_the_interpreter(chain, core, tmp_path):
    check_chain(CHAINS[chain], core, tmp_path)


@pytest.mark.parametrize("core", ["host", "cortex-m0plus", "cortex-m4"])
@pytest.mark.parametrize(("integer", "dense"), [(False, False), (True, True), (False, True)])
def test_float_and_dense_networks(core, integer, dense, tmp_path):
    check_chain(CHAINS["fan"], core, tmp_path, integer, dense)


@pytest.mark.parametrize("core", [*TUNED_CORES, "cortex-m7", "cortex-m33"])
@pytest.mark.parametrize(
    ("toolchain", "optimisation"), [("zig", "-O0"), ("zig", "-O2"), ("zig", "-Os"), ("auto", "-O0"), ("auto", "-Os")]
)
@pytest.mark.sampled
def test_other_compilers_and_settings(core, toolchain, optimisation, tmp_path):
    check_chain(CHAINS["fan"], core, tmp_path, toolchain=toolchain, optimisation=optimisation)


def fixed_and_float(spec, frame, reach=1e9):
    source = build.graph_input(ir.Tensor(frame.shape, ir.INT32), "frame")
    node, unit, zero = fixed_features(spec, source, np.ones(spec.channels), np.full((spec.channels, 1), reach))
    return interpret(ir.Graph((source,), (node,)), [frame])[0] * unit + zero, frame_features(spec, frame.T[None])[0]


@pytest.mark.parametrize("name", [name for name in PRESETS if "FFT" in name and not name.startswith("ArcFault")])
@pytest.mark.parametrize(("offset", "swing"), [(63000, 500), (0, 30), (0, 2**23), (2**24, 3000)])
def test_the_front_end_is_within_a_tenth_of_a_decibel(name, offset, swing):
    spec, rng = preset(name), np.random.default_rng(0)
    per_decibel = spec.units_per_octave / (20 * np.log10(2))
    for _ in range(5):
        # One strong tone over a floor near the limit of 60 dB.
        tone = np.sin(rng.uniform(0.1, 3) * np.arange(spec.frame_size))[:, None]
        frame = offset + swing * (tone + rng.normal(0, 0.004, (spec.frame_size, spec.channels)))
        got, wanted = fixed_and_float(spec, np.rint(frame).astype(np.int32))
        whole_spectrum = spec.model_copy(
            update={"min_bin": 1, "feature_size_per_frame": 512 // spec.band_width, "analysis_bandwidth": 1}
        )
        levels = frame_features(whole_spectrum, frame.T[None])[0] if spec.analysis_bandwidth > 1 else wanted
        audible = wanted > levels.max(axis=1, keepdims=True) - 60 * per_decibel
        assert np.abs(got - wanted)[audible].max(initial=0) < 0.1 * per_decibel


@pytest.mark.parametrize("chain", ["raw", "shortest FFT", "mixed FFT", "odd FFT", "decimated with gaps"])
def test_linear_features_match_their_definition(chain):
    spec = CHAINS[chain]
    got, wanted = fixed_and_float(spec, vibration(np.random.default_rng(0), spec.frame_size, spec.channels), 1e6)
    np.testing.assert_allclose(got, wanted, rtol=2e-3, atol=0.02)


@pytest.mark.parametrize("size", [1, 2, 6, 45, 134, 200, 1000, 1155, 2039, 3072])
def test_the_mixed_fft_is_numpys_and_stays_in_range(size):
    loud = np.random.default_rng(size).choice([-(2**27), 2**27 - 1], (2, size))
    loud[0] = 2**27 - 1
    slots, lines = dft(loud), np.fft.rfft(loud) / 2 ** (size - 1).bit_length()
    expected = np.hstack([lines.real, -lines.imag[:, (size - 1) // 2 : 0 : -1]])
    assert np.abs(slots - expected).max() < 2**27 * 1e-5
