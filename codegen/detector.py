"""The whole chain of an anomaly detector or a classifier: samples, front end, network, score, decision."""

import math
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from codegen import build, fixed_pcen, fixed_point, fixed_statistics, ir
from codegen.fixed_mel import COARSE_SHIFT
from codegen.front_end import FrontEnd, Standardisation, build_front_end
from codegen.interpreter import interpret
from codegen.ir import Array, CompileError, Graph, Node, Tensor
from codegen.kernels.elementwise import squared_terms
from codegen.kernels.finish import has_ties
from codegen.kernels.moves import copy_routine
from codegen.kernels.spectrum import take_routine
from codegen.memory import aligned
from codegen.passes import optimise, simplify
from codegen.passes.rewrite import rebuild
from codegen.printer import Printer
from codegen.program import Program, plan_program
from codegen.watch import BLOB_FORMAT, COMMISSIONING_WINDOWS, Status, Watch, state_tables
from feature_extraction.frames import join_windows, split_frames, window_frames
from feature_extraction.spec import FeatureSpec
from targets.cores import Isa

PREFIX = "model"
CHANNELS_LAST = (0, 2, 3, 1)


class Scoring(Enum):
    """How a network's output becomes a score. Each value names that output."""

    RECONSTRUCTION = "reconstructed"  # a window, whose squared difference from the input counts
    NEAREST = "residuals"  # rows, of which the one with the least sum of squares counts
    CLASSES = "logits"  # one for each class, which are the scores themselves


@dataclass(frozen=True, eq=False)
class Detector:
    spec: FeatureSpec
    sample_scale: Array  # samples per sensor unit, for each channel
    front_end: FrontEnd
    scorer: Graph  # a standardised window to its sum of squared errors, or to its logits
    source: str  # what generated files say that they come from
    watch: Watch
    run_hash: str = "00000000"  # tells one run's firmware and commissioning from another's
    threshold: float = 0.0  # on the mean squared error
    classes: tuple[str, ...] = ()  # of a classifier

    @property
    def window(self) -> Tensor:
        return self.scorer.inputs[0].tensor

    @property
    def score_unit(self) -> float:
        """The mean squared error, or the logit, that one unit of the device's score stands for."""
        (score,) = self.scorer.outputs
        if self.classes:
            return score.tensor.quant.scale if score.tensor.quant else 1.0
        return (quant.scale if (quant := score.source.tensor.quant) else 1.0) ** 2 / squared_terms(score)

    @property
    def device_threshold(self) -> float:
        """An integer score is above the threshold exactly where it is above this."""
        units = self.threshold / self.score_unit
        return min(math.floor(units), 2**31 - 1) if self.window.quant else float(np.float32(units))

    def real_scores(self, scores: Array) -> Array:
        """The device's scores as mean squared errors, or as logits."""
        return np.asarray(scores.astype(np.float64) * self.score_unit)

    def decide(self, score: Array) -> int:
        """The first of the likeliest classes, or whether the window is an anomaly."""
        return int(score.argmax() if self.classes else score > self.device_threshold)

    def frames(self, samples: Array) -> Array:
        """(rows, channels) to the front end's inputs."""
        limit = 2 ** (fixed_point.SAMPLE_BITS - 1)
        return split_frames(self.spec, np.clip(samples, -limit, limit - 1)).swapaxes(1, 2)

    def calls(self, samples: Array) -> dict[str, list[list[Array]]]:
        """(rows, channels) to the inputs of each call of each graph, under the names of `graphs`."""
        front_end = self.front_end
        carried = [np.full(node.tensor.shape, fixed_pcen.UNSET) for node in front_end.carried]
        calls: dict[str, list[list[Array]]] = {"front_end": []}
        features = []
        for frame in self.frames(samples):
            calls["front_end"].append([frame, *([] if front_end.statistics else [front_end.offsets]), *carried])
            newest, *others = interpret(front_end.frame, calls["front_end"][-1])
            carried = others[len(others) - len(carried) :]
            features.append(newest)
        if not front_end.statistics:
            return calls | {"scorer": [[each[None]] for each in join_windows(self.spec, np.stack(features))]}
        statistics = fixed_statistics.summarise(self.spec, window_frames(self.spec, np.stack(features)))
        calls["standardiser"] = [[each, front_end.offsets] for each in statistics]
        windows = (interpret(front_end.statistics, inputs)[0] for inputs in calls["standardiser"])
        return calls | {"scorer": [[each.reshape(self.window.shape)] for each in windows]}

    @property
    def graphs(self) -> dict[str, Graph]:
        stages = {"front_end": self.front_end.frame, "standardiser": self.front_end.statistics, "scorer": self.scorer}
        return {name: graph for name, graph in stages.items() if graph}

    def interpret(self, samples: Array) -> tuple[Array, Array]:
        """The features, in the device's memory order, and the device's score of each window."""
        windows = [window for (window,) in self.calls(samples)["scorer"]]
        scores = np.concatenate([interpret(self.scorer, [window])[0] for window in windows])
        return np.stack([window.transpose(self.window.order).ravel() for window in windows]), scores


def build_detector(
    spec: FeatureSpec,
    sample_scale: Array,
    scaling: Standardisation,
    network: Graph,
    scoring: Scoring,
    watch: Watch,
    source: str,
) -> Detector:
    """`network` takes a standardised float window."""
    network = rebuild(simplify(network), lambda node, _: _with_fast_rounding(node))
    candidates = [_scorer(network, scoring, layout) for layout in (CHANNELS_LAST, None)]
    scorer = min(candidates, key=lambda graph: sum(isinstance(node.op, ir.Copy) for node in graph.nodes))
    window = scorer.inputs[0].tensor
    interleaved = window.layout == CHANNELS_LAST and spec.stacking == "2D1"
    frame = replace(window, shape=spec.window_parts[::2], layout=(1, 0) if interleaved else None)
    return Detector(spec, sample_scale, build_front_end(spec, sample_scale, scaling, frame), scorer, source, watch)


def _with_fast_rounding(node: Node) -> Node:
    """Power-of-two scales make many ties, which the assembly cannot round to even."""
    if isinstance(op := node.op, ir.Conv) and op.requant and has_ties(op.requant):
        return replace(node, op=replace(op, requant=replace(op.requant, rounding=ir.Rounding.TFLITE)))
    return node


def _scorer(network: Graph, scoring: Scoring, layout: tuple[int, ...] | None) -> Graph:
    """The front end quantizes, so a quantized network is entered and left on its integer side."""
    (entry,), (result,) = network.inputs, network.outputs
    if isinstance(result.op, ir.Dequantize):
        entry = next(node for node in network.nodes if node.inputs == (entry,))
        result = result.source
    if entry.tensor.shape != network.inputs[0].tensor.shape or (entry.tensor.quant is None) != (
        result.tensor.quant is None
    ):
        raise CompileError(f"the network does not start by quantizing its window: {entry}")
    total = Tensor((1,), ir.INT32 if entry.tensor.quant else ir.FLOAT32)
    if scoring is Scoring.CLASSES:
        score = result
    elif scoring is Scoring.NEAREST:
        score = Node(ir.Nearest(), (result,), total, "score")
    elif entry.tensor == result.tensor:
        score = Node(ir.SquaredError(), (entry, result), total, "score")
    else:
        raise CompileError(f"the reconstruction {result} does not match the input {entry}")
    window = build.graph_input(replace(entry.tensor, layout=layout), "window")
    whole = Graph(network.inputs, (score,))
    return optimise(Graph((window,), rebuild(whole, lambda node, _: window if node is entry else node).outputs))


def detector_programs(detector: Detector, isa: Isa) -> dict[str, Program]:
    """By the name of their function."""
    return {
        f"{PREFIX}_{name}": plan_program(graph, isa, aligned_inputs=True) for name, graph in detector.graphs.items()
    }


def detector_library(detector: Detector, isa: Isa) -> dict[str, str]:
    """Returns the text of each file by its name."""
    spec = detector.spec
    programs = detector_programs(detector, isa)
    front_end, *standardiser, scorer = programs.values()
    frame_bytes, features = front_end.graph.inputs[0].tensor.nbytes, front_end.graph.outputs[0].tensor
    # Where frames do not overlap, the network may use the frame's memory too.
    scorer_offset = frame_bytes if spec.hop < spec.frame_size else 0
    # Features that a channel's row cannot take directly wait at the end.
    history_rows = 1 if features.layout or spec.frames_per_window == 1 else spec.channels
    features_offset = frame_bytes + front_end.arena_bytes
    raw_offset = features_offset + (aligned(features.nbytes) if history_rows > 1 else 0)
    front_end_bytes = raw_offset + 4 * features.size
    calls = {"take": take_routine(isa)}
    if standardiser:  # the statistics are four times a frame's features, and take their place
        front_end_bytes = features_offset + 4 * detector.window.size + standardiser[0].arena_bytes
    elif spec.frames_per_window > 1:
        calls["copy"] = copy_routine(features.dtype, isa)
    printer = Printer(PREFIX, isa, detector.source)
    for function, program in programs.items():
        printer.add_program(function.removeprefix(f"{PREFIX}_"), program)
    return printer.files(
        "detector",
        detector=detector,
        spec=spec,
        frame_bytes=frame_bytes,
        scorer_offset=scorer_offset,
        work_bytes=max(front_end_bytes, scorer_offset + scorer.arena_bytes),
        history_rows=history_rows,
        peak=fixed_statistics.peak_offset(spec),
        statistic_factor=fixed_statistics.statistic_factor(spec),
        coarse_shift=COARSE_SHIFT,
        features_offset=features_offset,
        raw_offset=raw_offset,
        watch=detector.watch,
        Status=Status,
        blob_format=BLOB_FORMAT,
        commissioning=COMMISSIONING_WINDOWS,
        state_tables={} if detector.classes else state_tables(detector.watch, detector.front_end.deviations),
        call=printer.add_routines(calls),
    )
