"""The whole chain: samples, front end, networks, scores, decision."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

import numpy as np

from codegen import build, fixed_pcen, fixed_point, fixed_statistics, ir
from codegen.diagnosis import Rules
from codegen.front_end import FrontEnd, Standardisation, build_front_end
from codegen.interpreter import interpret
from codegen.ir import Array, CompileError, Graph, Node, Tensor
from codegen.kernels.elementwise import squared_terms
from codegen.kernels.finish import has_ties
from codegen.passes import optimise, simplify
from codegen.passes.rewrite import rebuild
from codegen.watch import Watch
from feature_extraction.frames import join_windows, split_frames, window_frames
from feature_extraction.spec import FeatureSpec

CHANNELS_LAST = (0, 2, 3, 1)


class Scoring(Enum):
    """How a network's output becomes a score. Each value names that output."""

    RECONSTRUCTION = "reconstructed"  # a window, whose squared difference from the input counts
    NEAREST = "residuals"  # rows, of which the one with the least sum of squares counts
    CLASSES = "logits"  # one for each class, which are the scores themselves


@dataclass(frozen=True, eq=False)
class Detector:
    """It has a classifier, a scorer of anomalies, or for a diagnosis both."""

    spec: FeatureSpec
    sample_scale: Array  # samples per sensor unit, for each channel
    front_end: FrontEnd
    classifier: Graph | None  # a standardised window to its logits
    scorer: Graph | None  # the same window to its sum of squared errors
    source: str  # what generated files say that they come from
    watch: Watch
    run_hash: str = "00000000"  # tells one run's firmware and commissioning from another's
    threshold: float = 0.0  # on the mean squared error
    classes: tuple[str, ...] = ()
    rules: Rules = field(default_factory=Rules)

    @property
    def networks(self) -> dict[str, Graph]:
        return {name: graph for name, graph in (("classifier", self.classifier), ("scorer", self.scorer)) if graph}

    @property
    def diagnoses(self) -> bool:
        return len(self.networks) == 2

    @property
    def window(self) -> Tensor:
        return next(iter(self.networks.values())).inputs[0].tensor

    @property
    def logit_unit(self) -> float:
        assert self.classifier
        return quant.scale if (quant := self.classifier.outputs[0].tensor.quant) else 1.0

    @property
    def score_unit(self) -> float:
        """The mean squared error that one unit of the device's score stands for."""
        assert self.scorer
        (score,) = self.scorer.outputs
        return (quant.scale if (quant := score.source.tensor.quant) else 1.0) ** 2 / squared_terms(score)

    @property
    def device_threshold(self) -> float:
        """An integer score is above the threshold exactly where it is above this."""
        units = self.threshold / self.score_unit
        return min(math.floor(units), 2**31 - 1) if self.window.quant else float(np.float32(units))

    @property
    def measures(self) -> list[str]:
        """The fields of `model_result_t` that the networks give."""
        return ["scores"] * bool(self.classifier) + ["score"] * bool(self.scorer)

    @property
    def decisions(self) -> list[str]:
        """Those that follow from them."""
        plain = ["label"] * bool(self.classifier) + ["anomaly"] * bool(self.scorer)
        return plain + ["verdict", "confidence", "severity"] * self.diagnoses

    @cached_property
    def result_type(self) -> np.dtype[np.void]:
        """`model_result_t`"""
        score, shapes = np.int32 if self.window.quant else np.float32, {"scores": (len(self.classes),), "score": ()}
        fields = [(name, score, shapes[name]) for name in self.measures]
        return np.dtype(fields + [(name, np.int32, ()) for name in ("ready", *self.decisions)])

    def logits(self, results: Array) -> Array:
        return np.asarray(results["scores"].astype(np.float64) * self.logit_unit)

    def errors(self, results: Array) -> Array:
        """The device's scores as mean squared errors."""
        return np.asarray(results["score"].astype(np.float64) * self.score_unit)

    def decided(self, results: Array) -> Array:
        """With the first of the likeliest classes, and whether each is an anomaly. Only the C gives a verdict."""
        results = np.array(results)
        if self.classifier:
            results["label"] = results["scores"].argmax(axis=-1)
        if self.scorer:
            results["anomaly"] = results["score"] > self.device_threshold
        return results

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
        if front_end.statistics:
            statistics = fixed_statistics.summarise(self.spec, window_frames(self.spec, np.stack(features)))
            calls["standardiser"] = [[each, front_end.offsets] for each in statistics]
            windows = [interpret(front_end.statistics, inputs)[0] for inputs in calls["standardiser"]]
        else:
            windows = list(join_windows(self.spec, np.stack(features)))
        return calls | {name: [[each.reshape(self.window.shape)] for each in windows] for name in self.networks}

    @property
    def graphs(self) -> dict[str, Graph]:
        stages = {"front_end": self.front_end.frame, "standardiser": self.front_end.statistics}
        return {name: graph for name, graph in stages.items() if graph} | self.networks

    def interpret_windows(self, windows: list[Array]) -> Array:
        results = np.ones(len(windows), self.result_type)
        for name, graph in zip(self.measures, self.networks.values(), strict=True):
            results[name] = np.concatenate([interpret(graph, [window])[0] for window in windows])
        return self.decided(results)

    def interpret(self, samples: Array) -> tuple[Array, Array]:
        """The features, in the device's memory order, and the result of each window."""
        windows = [window for (window,) in self.calls(samples)[next(iter(self.networks))]]
        features = np.stack([window.transpose(self.window.order).ravel() for window in windows])
        return features, self.interpret_windows(windows)


def build_detector(
    spec: FeatureSpec,
    sample_scale: Array,
    scaling: Standardisation,
    networks: Mapping[Scoring, Graph],
    watch: Watch,
    source: str,
) -> Detector:
    """Each network takes the same standardised float window."""
    rounded = {
        key: rebuild(simplify(each), lambda node, _: _with_fast_rounding(node)) for key, each in networks.items()
    }
    candidates = [
        {key: _scorer(each, key, layout) for key, each in rounded.items()} for layout in (CHANNELS_LAST, None)
    ]
    graphs = min(
        candidates,
        key=lambda each: sum(isinstance(node.op, ir.Copy) for graph in each.values() for node in graph.nodes),
    )
    (window,) = {graph.inputs[0].tensor for graph in graphs.values()}
    interleaved = window.layout == CHANNELS_LAST and spec.stacking == "2D1"
    frame = replace(window, shape=spec.window_parts[::2], layout=(1, 0) if interleaved else None)
    front_end, classifier = build_front_end(spec, sample_scale, scaling, frame), graphs.pop(Scoring.CLASSES, None)
    return Detector(spec, sample_scale, front_end, classifier, next(iter(graphs.values()), None), source, watch)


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
