"""A feature spec as a graph of fixed-point operators: frames of samples to standardised features."""

import math
from dataclasses import dataclass

import numpy as np

from codegen import build, fixed_mel, fixed_moments, fixed_pcen, fixed_point, ir
from codegen.fixed_statistics import statistic_gains
from codegen.ir import Array, Graph, Node, Tensor
from feature_extraction.frames import level_response
from feature_extraction.spec import MOMENT_FEATURES, FeatureSpec, Step
from feature_extraction.vibration import envelope_taps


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


@dataclass(frozen=True, eq=False)
class FrontEnd:
    """The graph of each frame and, with STATISTICS, that of each window's.

    The last of them standardises. It takes `offsets` as its second input, and a frame's gives its raw features as its
    second output. With PCEN, a frame's last input and output are the smoothed levels, which pass from frame to frame.
    """

    frame: Graph
    statistics: Graph | None
    offsets: Array
    deviations: Array  # what one raw unit of each feature is worth in its standard deviations
    carried: tuple[Node, ...]


def build_front_end(spec: FeatureSpec, sample_scale: Array, scaling: Standardisation, output: Tensor) -> FrontEnd:
    frame = build.graph_input(Tensor((spec.frame_size, spec.channels), ir.INT32), "frame")
    reach = (np.abs(scaling.mean) + scaling.limit * scaling.deviation).max(axis=1, keepdims=True)
    features, unit, zero = fixed_features(spec, frame, sample_scale, reach)
    carried = features.inputs[1:] if spec.has(Step.PCEN) else ()
    previous, raw = tuple(node.inputs[1] for node in carried), features
    if spec.has(Step.PEAK_NORMALIZE):
        counts = spec.scale * sample_scale[:, None]
        peak = next(node for node in Graph((frame,), (features,)).nodes if isinstance(node.op, ir.Peak))
        peak = peak.then(ir.Log2(math.sqrt(spec.log_threshold) * counts), "PEAK_NORMALIZE", shape=(spec.channels, 1))
        both = Tensor((spec.channels, spec.features_per_frame + 1), ir.INT32)
        features = Node(ir.Concat(1), (features, peak), both, "features and peak")
        zero = zero + 2 * spec.units_per_octave * np.log2(counts) * level_response(spec)
    if spec.has(Step.STATISTICS):
        raw = build.graph_input(Tensor(output.shape, ir.INT32), "statistics")
        unit, zero = np.kron(statistic_gains(spec), unit), np.kron([1, 0, 0, 0], zero)  # only a mean has a zero
    offsets, deviations = np.rint((scaling.mean - zero) / unit).astype(np.int32), unit / scaling.deviation
    standardised = _standardise(raw, deviations, scaling.limit, output)
    if spec.has(Step.STATISTICS):
        graphs = Graph((frame, *previous), (features, *carried)), Graph(standardised.inputs, (standardised,))
        return FrontEnd(*graphs, offsets, deviations, carried)
    whole = Graph((frame, standardised.inputs[1], *previous), (standardised, raw, *carried))
    return FrontEnd(whole, None, offsets, deviations, carried)


def _standardise(raw: Node, deviations: Array, limit: float, output: Tensor) -> Node:
    step = output.quant.scale if output.quant else 1.0
    op = ir.Standardise(deviations / step, round(limit / step) if output.quant else limit)
    if output.quant and fixed_point.gain_parts(op)[1] < 1:
        raise ir.CompileError("a feature varies too little for the fixed-point front end to resolve")
    offsets = build.graph_input(Tensor(deviations.shape, ir.INT32), "offsets")
    return Node(op, (raw, offsets), output, "standardisation")


def fixed_features(spec: FeatureSpec, frame: Node, sample_scale: Array, reach: Array) -> tuple[Node, Array, Array]:
    """Returns (node, unit, zero), where a feature is node * unit + zero. Linear features saturate past `reach`."""
    if spec.has(Step.MEL):
        return _mel_features(spec, frame, sample_scale)
    op = ir.Bands(
        windowed=spec.has(Step.WINDOWING),
        centred=spec.centred,
        spectrum=spec.has(Step.FFT_FE),
        absolute=spec.has(Step.ABS),
        first=spec.first_value,
        width=spec.band_width,
        count=spec.band_count,
        end=spec.value_count,
        envelope=envelope_taps(spec) if spec.has(Step.ENVELOPE) else None,
    )
    bands = frame.then(op, "bands", shape=(spec.channels, op.count + 1))
    unit = fixed_point.bands_gain(op, spec.frame_size) * spec.band_gain / sample_scale[:, None]
    shape = (spec.channels, op.count)
    if spec.has(Step.LOG_DB):
        levels = bands.then(ir.Log2(spec.log_threshold / unit), "LOG_DB", shape=shape)
        zero = np.log2(unit)
        if spec.has(Step.MOMENTS):
            shapes, shape_zero = _shape_levels(spec, frame, sample_scale)
            both = Tensor((spec.channels, spec.features_per_frame), ir.INT32)
            levels = Node(ir.Concat(1), (levels, shapes), both, "bands and moments")
            zero = np.hstack([np.broadcast_to(zero, shape), shape_zero])
        step = spec.units_per_octave / 2**fixed_point.LOG_BITS
        return levels, np.array(step), spec.units_per_octave * zero
    bits = np.floor(np.log2(fixed_point.FIX_LIMIT * unit / reach)).astype(np.int64)
    return bands.then(ir.Fix(bits), "linear features", shape=shape), unit / 2.0**bits, np.zeros(1)


def _mel_features(spec: FeatureSpec, frame: Node, sample_scale: Array) -> tuple[Node, Array, Array]:
    filters, rows = spec.mel_filters, spec.channels * spec.mel_filters
    power_unit = fixed_mel.mel_gain(spec.mel_bank) / (spec.scale * sample_scale[:, None]) ** 2
    peak = frame.then(ir.Peak(), "peak", shape=(spec.channels, 2))
    powers = Node(ir.Mel(spec.mel_bank), (frame, peak), Tensor((rows, 2), ir.INT32), "MEL")
    levels = powers.then(ir.Log2((spec.log_threshold / power_unit).repeat(filters, 0)), "LOG_DB", shape=(rows, 1))
    levels = build.reshape(levels, (spec.channels, filters))
    if spec.has(Step.PCEN):
        previous = build.graph_input(levels.tensor, "smoothed")
        smoothed = Node(ir.Smooth(spec.pcen_weight), (levels, previous), levels.tensor, "PCEN smoothing")
        compress = ir.Compress(spec.pcen_gain, spec.pcen_bias, spec.pcen_power, np.log2(power_unit))
        features = Node(compress, (levels, smoothed), levels.tensor, "PCEN")
        return features, np.full(filters, 2.0**-fixed_pcen.OUTPUT_BITS), np.zeros(filters)
    unit = np.full(spec.features_per_frame, spec.units_per_octave / 2**fixed_point.LOG_BITS)
    if spec.has(Step.DCT):
        op = ir.Cepstrum(spec.features_per_frame)
        levels = levels.then(op, "DCT", shape=(spec.channels, op.count))
        unit = unit * fixed_mel.cepstrum_gains(op, filters)
    return levels, unit, spec.units_per_octave * np.log2(power_unit) * level_response(spec)


def _shape_levels(spec: FeatureSpec, frame: Node, sample_scale: Array) -> tuple[Node, Array]:
    """With the logarithm that level 0 of each stands for."""
    orders = fixed_moments.ORDERS
    units, rows = (
        fixed_moments.moment_gains(spec.frame_size) / (spec.scale * sample_scale[:, None]) ** orders,
        spec.channels * len(orders),
    )
    moments = frame.then(ir.Moments(), "MOMENTS", shape=(rows, 2))
    levels = moments.then(ir.Log2((spec.moment_floor**orders / units).reshape(-1, 1)), shape=(rows, 1))
    shapes = build.reshape(levels, units.shape).then(ir.ShapeLevels(), shape=(spec.channels, MOMENT_FEATURES))
    zero = fixed_moments.shape_levels(fixed_point.fixed(np.log2(units), fixed_point.LOG_BITS))
    return shapes, zero / 2**fixed_point.LOG_BITS
