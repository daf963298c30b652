"""A feature spec as a graph of fixed-point operators: one frame of samples to standardised features."""

from dataclasses import dataclass

import numpy as np

from codegen import build, fixed_point, ir
from codegen.ir import Array, Graph, Node, Tensor
from feature_extraction.spec import FeatureSpec, Step


@dataclass(frozen=True, eq=False)
class Standardisation:
    """clip((feature - mean) / deviation, -limit, limit), by channel and, where there is a second axis, feature."""

    mean: Array
    deviation: Array
    limit: float


def choose_sample_scale(peaks: Array, whole_numbers: Array) -> Array:
    """For each channel, the power of two that turns sensor units into samples, with room for eight times its peak."""
    room = 2.0 ** (fixed_point.SAMPLE_BITS - 4 - np.frexp(peaks)[1])
    return np.asarray(np.where(whole_numbers, np.minimum(room, 1.0), room))


def to_samples(values: Array, sample_scale: Array) -> Array:
    return np.asarray(np.clip(np.rint(values * sample_scale), -(2**31), 2**31 - 1), np.int32)


def front_end_graph(spec: FeatureSpec, sample_scale: Array, scaling: Standardisation, output: Tensor) -> Graph:
    frame = build.graph_input(Tensor((spec.frame_size, spec.channels), ir.INT32), "frame")
    reach = (np.abs(scaling.mean) + scaling.limit * scaling.deviation).max(axis=1, keepdims=True)
    features, unit, zero = fixed_features(spec, frame, sample_scale, reach)
    step = output.quant.scale if output.quant else 1.0
    op = ir.Standardise(
        offset=np.rint((scaling.mean - zero) / unit).astype(np.int64),
        gain=unit / (scaling.deviation * step),
        limit=round(scaling.limit / step) if output.quant else scaling.limit,
    )
    if output.quant and fixed_point.gain_parts(op)[1] < 1:
        raise ir.CompileError("a feature varies too little for the fixed-point front end to resolve")
    return Graph((frame,), (Node(op, (features,), output, "standardisation"),))


def fixed_features(spec: FeatureSpec, frame: Node, sample_scale: Array, reach: Array) -> tuple[Node, Array, Array]:
    """Returns (node, unit, zero), where a feature is node * unit + zero. Linear features saturate past `reach`."""
    op = ir.Bands(
        windowed=spec.has(Step.WINDOWING),
        centred=spec.centred,
        spectrum=spec.has(Step.FFT_FE),
        absolute=spec.has(Step.ABS),
        first=spec.first_value,
        width=spec.band_width,
        count=spec.features_per_frame,
        end=spec.value_count,
    )
    bands = frame.then(op, "bands", shape=(spec.channels, op.count + 1))
    unit = fixed_point.bands_gain(op, spec.frame_size) * spec.band_gain / sample_scale[:, None]
    shape = (spec.channels, op.count)
    if spec.has(Step.LOG_DB):
        levels = bands.then(ir.Log2(spec.log_threshold / unit), "LOG_DB", shape=shape)
        return levels, np.array(spec.units_per_octave / 2**fixed_point.LOG_BITS), spec.units_per_octave * np.log2(unit)
    bits = np.floor(np.log2(fixed_point.FIX_LIMIT * unit / reach)).astype(np.int64)
    return bands.then(ir.Fix(bits), "linear features", shape=shape), unit / 2.0**bits, np.zeros(1)
