"""What the ONNX form of every model shares: features in, a score out, and the QDQ form for int8."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from codegen import ir
from codegen.detector import Scoring
from codegen.importers.onnx import import_onnx
from codegen.ir import Array, Quant
from codegen.passes import simplify
from codegen.passes.rewrite import rebuild

OPSET, IR_VERSION = 17, 8
NETWORK_INPUT = "standardised"


@dataclass(frozen=True, eq=False)
class Entry:
    """How features enter a model. `mean` and `deviation` have the window's shape."""

    mean: Array
    deviation: Array
    limit: float
    powers_of_two: bool = False  # whether every int8 scale is one, as TI's NPU needs

    @property
    def quant(self) -> Quant:
        return Quant(float(np.float32(self.limit / 127)), 0)


class Builder:
    def __init__(self, entry: Entry, quantized: bool) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._window = entry.mean.shape
        scaled = self.add("Div", "scaled", self.add("Sub", "centred", "features", entry.mean), entry.deviation)
        clipped = self.add("Clip", NETWORK_INPUT, scaled, np.float32(-entry.limit), np.float32(entry.limit))
        self.input_quant = entry.quant if quantized else None
        self.input = self.rounded(clipped, self.input_quant)

    def add(self, op: str, name: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else f"{name}.{index}" for index, value in enumerate(inputs)]
        for value, input_name in zip(inputs, names, strict=True):
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(np.asarray(value), input_name))
        self._nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def rounded(self, value: str, quant: Quant | None) -> str:
        if quant is None:
            return value
        parameters = np.float32(quant.scale), np.int8(quant.zero_point)
        stored = self.add("QuantizeLinear", f"{value}.int8", value, *parameters)
        return self.add("DequantizeLinear", f"{value}.real", stored, *parameters)

    def operands(self, layer: str, weight: Array, bias: Array, scales: Array | None, before: Quant | None) -> list[Any]:
        """A layer's weight and bias: as integers where it has `scales`, and its input is quantized."""
        if scales is None or before is None:
            return [weight, bias]
        return [
            self._dequantized(f"{layer}.weight", weight, scales, np.int8),
            self._dequantized(f"{layer}.bias", bias, np.float32(before.scale) * scales, np.int32),
        ]

    def _dequantized(self, name: str, real: Array, scales: Array, dtype: type[np.signedinteger[Any]]) -> str:
        integers = np.rint(real / scales.reshape(-1, *[1] * (real.ndim - 1))).astype(dtype)
        return self.add("DequantizeLinear", name, integers, scales, np.zeros(len(scales), dtype), axis=0)

    def model(
        self, scoring: Scoring, shape: tuple[int, ...], windows: tuple[str, ...] = (), batch: int | str = "batch"
    ) -> onnx.ModelProto:
        """The tensor that `scoring` names has `shape`. The outputs are the tensors in `windows`, then the score."""

        def batch_of(name: str, each: tuple[int, ...]) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, *each])

        whole = helper.make_graph(
            self._nodes,
            "detector",
            [batch_of("features", self._window)],
            [
                *(batch_of(name, self._window) for name in windows),
                batch_of("score", shape if scoring is Scoring.CLASSES else ()),
            ],
            self._constants,
            value_info=[batch_of(NETWORK_INPUT, self._window), batch_of(scoring.value, shape)],
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(whole, opset_imports=opsets, ir_version=IR_VERSION, producer_name="mcu-modelzoo")


def network_of(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Scoring]:
    """The part between standardisation and score, which the device's front end and decision enclose."""
    scoring = Scoring(model.graph.value_info[-1].name)
    return onnx.utils.Extractor(model).extract_model([NETWORK_INPUT], [scoring.value]), scoring


def unrounded(network: onnx.ModelProto) -> ir.Graph:
    """A float graph with the network's own weights, in which no activation is quantized."""

    def skip_rounding(node: ir.Node, _: ir.Node) -> ir.Node:
        rounded = isinstance(node.op, ir.Dequantize) and isinstance(node.source.op, ir.Quantize)
        return node.source.source if rounded else node

    return simplify(rebuild(import_onnx(network), skip_rounding))
