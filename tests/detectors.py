"""Detectors with random weights, and signals for them."""

from dataclasses import replace

import numpy as np

from codegen import build, ir
from codegen.detector import Scoring, build_detector
from codegen.front_end import Standardisation
from codegen.watch import Watch
from feature_extraction.frames import extract
from feature_extraction.spec import FeatureSpec
from modelzoo.catalogue import feature_presets
from tests.graphs import random_conv

PRESETS = feature_presets()
FAN = "Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1"


def preset(name, **changes):
    return FeatureSpec(**PRESETS[name] | changes)


def vibration(rng, rows, channels, offset=63000, swing=500):
    time = np.arange(rows)[:, None]
    tones = sum(np.sin(rng.uniform(0, np.pi, channels) * time + rng.uniform(0, 6)) / k for k in (1, 3, 10))
    return np.rint(offset + swing * (tones + rng.normal(0, 0.05, (rows, channels)))).astype(np.int32)


def plain_watch(spec):
    """Alarms at 3 of 5, and finds a sensor of `vibration` silent below a span of 10."""
    limits = ([value] * spec.channels for value in (10, 100, 6))
    return Watch(3, 5, 1, 32, *limits, [], 20, 8, [[0.0] * spec.channels * spec.window_parts[2]])


def random_detector(rng, spec, integer=True, dense=False, signal=None):
    signal = vibration(rng, spec.rows_for(20), spec.channels) if signal is None else signal
    features = extract(spec, signal).reshape(-1, *spec.window_parts)
    scaling = Standardisation(features.mean(axis=(0, 2)), features.std(axis=(0, 2)) + 0.1, 8.0)
    source = build.graph_input(ir.Tensor((1, *spec.window_shape), ir.FLOAT32), "window")
    quant = ir.Quant(8 / 127, 0)
    node = source.then(ir.Quantize(ir.Rounding.ONNX), dtype=ir.INT8, quant=quant) if integer else source
    node = build.reshape(node, (1, 1, 1, source.tensor.size)) if dense else build.transpose(node, (0, 2, 3, 1))
    node = random_conv(rng, random_conv(rng, node, 4), node.tensor.shape[3])
    node = replace(node, tensor=replace(node.tensor, quant=quant if integer else None))
    node = build.reshape(node, source.tensor.shape) if dense else build.transpose(node, (0, 3, 1, 2))
    output = node.then(ir.Dequantize(), dtype=ir.FLOAT32, quant=None) if integer else node
    return build_detector(
        spec,
        np.ones(spec.channels),
        scaling,
        {Scoring.RECONSTRUCTION: ir.Graph((source,), (output,))},
        plain_watch(spec),
        "a test",
    )
