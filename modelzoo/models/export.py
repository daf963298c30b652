"""Trained layers as ONNX: features in, reconstruction and score out. Quantized models take the QDQ form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from codegen.ir import Array, Quant
from modelzoo.models.layers import Conv, Layer, Resize

OPSET, IR_VERSION = 17, 8
NETWORK_INPUT, NETWORK_OUTPUT = "standardised", "reconstructed"


@dataclass(frozen=True, eq=False)
class LayerWeights:
    """With batch normalisation folded in."""

    weight: Array
    bias: Array
    weight_scales: Array | None = None
    output_quant: Quant | None = None


class Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, op: str, name: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else f"{name}.{index}" for index, value in enumerate(inputs)]
        for value, input_name in zip(inputs, names, strict=True):
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), input_name))
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def rounded(self, value: str, quant: Quant | None) -> str:
        if quant is None:
            return value
        parameters = np.float32(quant.scale), np.int8(quant.zero_point)
        return self.add(
            "DequantizeLinear",
            f"{value}.real",
            self.add("QuantizeLinear", f"{value}.int8", value, *parameters),
            *parameters,
        )

    def dequantized(self, name: str, real: Array, scales: Array, dtype: type[np.signedinteger[Any]]) -> str:
        integers = np.rint(real / scales.reshape(-1, *[1] * (real.ndim - 1))).astype(dtype)
        return self.add("DequantizeLinear", name, integers, scales, np.zeros(len(scales), dtype), axis=0)


def export_autoencoder(
    layers: list[Layer], weights: list[LayerWeights], mean: Array, deviation: Array, limit: float, quant: Quant | None
) -> onnx.ModelProto:
    """`mean` and `deviation` have the window's shape, and `quant` is that of the network's input."""
    graph, remaining = Builder(), iter(weights)
    value = graph.add("Div", "scaled", graph.add("Sub", "centred", "features", mean), deviation)
    value = target = graph.rounded(
        graph.add("Clip", NETWORK_INPUT, value, np.float32(-limit), np.float32(limit)), quant
    )
    for index, layer in enumerate(layers):
        name = f"{type(layer).__name__.lower()}{index}"
        if isinstance(layer, Resize):
            value = graph.rounded(_resize(graph, name, value, layer), quant if layer.rounded else None)
            continue
        trained = next(remaining)
        operands: list[Any] = [trained.weight, trained.bias]
        if quant and trained.weight_scales is not None:
            bias_scales = np.float32(quant.scale) * trained.weight_scales
            operands = [
                graph.dequantized(f"{name}.weight", trained.weight, trained.weight_scales, np.int8),
                graph.dequantized(f"{name}.bias", trained.bias, bias_scales, np.int32),
            ]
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
    value = graph.add("Identity", NETWORK_OUTPUT, value)
    graph.add("Add", "reconstruction", graph.add("Mul", "unscaled", value, deviation), mean)
    error = graph.add("Sub", "error", value, target)
    graph.add("ReduceMean", "score", graph.add("Mul", "squared_error", error, error), axes=[1, 2, 3], keepdims=0)

    def windows(*names: str) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *mean.shape]) for name in names]

    outputs = [*windows("reconstruction"), helper.make_tensor_value_info("score", TensorProto.FLOAT, ["batch"])]
    inner = windows(NETWORK_INPUT, NETWORK_OUTPUT)
    whole = helper.make_graph(
        graph.nodes, "autoencoder", windows("features"), outputs, graph.constants, value_info=inner
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(whole, opset_imports=opsets, ir_version=IR_VERSION, producer_name="mcu-modelzoo")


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


def network_of(model: onnx.ModelProto) -> onnx.ModelProto:
    """The part between standardisation and score, which the device's front end and decision enclose."""
    return onnx.utils.Extractor(model).extract_model([NETWORK_INPUT], [NETWORK_OUTPUT])
