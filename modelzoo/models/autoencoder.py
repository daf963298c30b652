"""Autoencoders. A score is the mean squared error of a window's reconstruction."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from codegen.detector import Scoring
from modelzoo.config.schema import Training
from modelzoo.models.graph import Builder, Entry
from modelzoo.models.layers import Conv, Layer, LayerWeights, Resize, count_macs, count_parameters
from modelzoo.models.model import Fitted, Lesson
from modelzoo.reporter import Reporter


@dataclass(frozen=True)
class Autoencoder:
    layers: list[Layer]

    @property
    def parameters(self) -> int:
        return count_parameters(self.layers)

    @property
    def macs(self) -> int:
        return count_macs(self.layers)

    def quantization_method(self, settings: Training) -> str:
        return settings.quantization_method

    def fit(self, lesson: Lesson, reporter: Reporter) -> list[Fitted]:
        from modelzoo.training.stages import train_autoencoder

        return [
            (export_autoencoder(self.layers, weights, lesson.entry, stage > 0), history)
            for stage, (weights, history) in enumerate(train_autoencoder(self.layers, lesson, reporter))
        ]


def export_autoencoder(
    layers: list[Layer], weights: list[LayerWeights], entry: Entry, quantized: bool
) -> onnx.ModelProto:
    graph, remaining = Builder(entry, quantized), iter(weights)
    value, quant = graph.input, graph.input_quant
    for index, layer in enumerate(layers):
        name = f"{type(layer).__name__.lower()}{index}"
        if isinstance(layer, Resize):
            value = graph.rounded(_resize(graph, name, value, layer), quant if layer.rounded else None)
            continue
        trained = next(remaining)
        operands = graph.operands(name, trained.weight, trained.bias, trained.weight_scales, quant)
        if isinstance(layer, Conv):
            pad = layer.kernel // 2
            value = graph.add("Conv", name, value, *operands, strides=[layer.stride, 1], pads=[pad, 0, pad, 0])
        else:
            if len(layer.input) > 1:
                value = graph.rounded(graph.add("Reshape", f"{name}.flat", value, np.array([0, -1])), quant)
            value = graph.add("Gemm", name, value, *operands, transB=1)
        quant = trained.output_quant
        value = graph.rounded(graph.add("Relu", f"{name}.relu", value) if layer.hidden else value, quant)
        if not isinstance(layer, Conv) and len(layer.output) > 1:
            value = graph.add("Reshape", f"{name}.window", value, np.array([0, *layer.output]))
    value = graph.add("Identity", Scoring.RECONSTRUCTION.value, value)
    graph.add("Add", "reconstruction", graph.add("Mul", "unscaled", value, entry.deviation), entry.mean)
    error = graph.add("Sub", "error", value, graph.input)
    graph.add("ReduceMean", "score", graph.add("Mul", "squared_error", error, error), axes=[1, 2, 3], keepdims=0)
    return graph.model(Scoring.RECONSTRUCTION, entry.mean.shape, ("reconstruction",))


def _resize(graph: Builder, name: str, value: str, layer: Resize) -> str:
    # A fractional scale could round the length down, so those are given as sizes.
    ratio = layer.output[1] / layer.input[1]
    sizes: list[Any] = ["", np.array([1, 1, ratio, 1], np.float32)]
    if ratio % 1:
        batch = graph.add("Shape", f"{name}.batch", value, end=1)
        sizes = ["", "", graph.add("Concat", f"{name}.sizes", batch, np.array(layer.output), axis=0)]
    if layer.linear:
        return graph.add("Resize", name, value, *sizes, mode="linear", coordinate_transformation_mode="half_pixel")
    return graph.add(
        "Resize", name, value, *sizes, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )
