"""Our presets and steps against the outputs of TI's own code."""

import json
import re

import numpy as np
import pytest

from codegen.ti_interface import ti_settings
from feature_extraction.frames import extract, frame_features
from tests.detectors import PRESETS, preset, random_detector
from tests.machines import SHARED, needs_shared

ORACLE = SHARED / "reference" / "ti-oracle"
pytestmark = needs_shared


def cases(kind):
    return pytest.mark.parametrize("path", sorted((ORACLE / kind).glob("*.json")), ids=lambda path: path.stem)


def read_csv(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


@cases("loader")
def test_windows_equal_those_of_the_loaders(path):
    case = json.loads(path.read_text())
    spec = preset(case["preset"], **case["overrides"])
    windows = extract(spec, read_csv(path.parent / case["input"])[:, 1 : 1 + spec.channels])
    np.testing.assert_allclose(windows, np.load(path.parent / case["features"]), rtol=1e-9, atol=1e-7)


@cases("loader")
def test_the_header_has_the_macros_of_ti(path):
    case, rng = json.loads(path.read_text()), np.random.default_rng(0)
    spec = preset(case["preset"], **case["overrides"])
    detector = random_detector(rng, spec)
    macros = dict(re.findall(r"#define (FE_\w+) ?(.*)", ti_settings(detector)["user_input_config.h"]))
    assert {name for name, value in macros.items() if not value} == set(case["header_flags"])
    for name, value in case["header_values"].items():
        if value is not None and (name != "FE_NN_OUT_SIZE" or "DatasetAD" in case["source"]):
            assert float(macros[name]) == value, name


@cases("device")
def test_features_equal_the_vectors_of_the_device_project(path):
    case = json.loads(path.read_text())
    spec = preset(case["preset"], min_bin=case["params"]["min_bin"])
    newest = frame_features(spec, read_csv(path.parent / case["raw"]).T[None])[0]
    expected = read_csv(path.parent / case["features"]).T[:, -newest.shape[1] :]
    np.testing.assert_allclose(newest, expected, rtol=0, atol=1 if case.get("floor_mean") else case["tolerance"])


def test_every_preset_is_valid_and_has_the_size_in_its_name():
    for name in PRESETS:
        if size := re.search(r"_(\d+)Feature_(\d+)Frame", name):
            assert (preset(name).features_per_frame, preset(name).frames_per_window) == tuple(map(int, size.groups()))
