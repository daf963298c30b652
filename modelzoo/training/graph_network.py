"""An IR graph as a torch module, so that any network gets quantization-aware training and gradients from one place."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from codegen import ir
from codegen.ir import CompileError, Graph, Node
from codegen.passes.rewrite import rebuild
from modelzoo.models.onnx_writer import PLAIN_FUNCTIONS

OPERATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "max": torch.max,
    "min": torch.min,
}


@lru_cache
def _resize_matrix(rows: ir.Sampling, length: int, device: torch.device) -> Tensor:
    distances = np.abs((rows.low + rows.fraction)[:, None] - np.arange(length))
    return torch.tensor((1 - distances).clip(0), dtype=torch.float32, device=device)


def _resized(x: Tensor, rows: ir.Sampling) -> Tensor:
    """Along the length of (..., length, 1, channels)."""
    return (_resize_matrix(rows, x.shape[-3], x.device) @ x.squeeze(-2)).unsqueeze(-2)


def _clamped(x: Tensor, bounds: tuple[float, float]) -> Tensor:
    return x if bounds == ir.UNBOUNDED else x.relu() if bounds == (0, np.inf) else x.clamp(*bounds)


class GraphNetwork(nn.Module):
    """Every value has a batch axis ahead of its node's shape. Scales stay as calibrated."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph, self.places = graph, dict[Node, int]()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for node in graph.nodes:
            if isinstance(op := node.op, ir.Conv):
                self.places[node] = len(self.weights)
                scales = 1 if op.weight_scales is None else op.weight_scales.reshape(-1, 1, 1, 1)
                self.weights.append(torch.tensor(op.weights * scales).float())
                self.biases.append(torch.tensor(op.bias).float())

    def forward(self, x: Tensor) -> Tensor:
        return self.values(x)[self.graph.outputs[0]][:, 0]

    def values(self, x: Tensor) -> dict[Node, Tensor]:
        values = {self.graph.inputs[0]: x[:, None]}
        for node in self.graph.nodes[1:]:
            if isinstance(node.op, ir.Constant):
                values[node] = x.new_tensor(node.op.values)[None]
            else:
                values[node] = self._apply_node(node, *(values[source] for source in node.inputs))
        return values

    def _apply_node(self, node: Node, x: Tensor, *others: Tensor) -> Tensor:
        match op := node.op:
            case ir.Quantize() if quant := node.tensor.quant:  # with the dequantizer that calibration puts after it
                return torch.fake_quantize_per_tensor_affine(x, quant.scale, quant.zero_point, -128, 127)
            case ir.Dequantize() if quant := node.source.tensor.quant:
                return x if isinstance(node.source.op, ir.Quantize) else (x - quant.zero_point) * quant.scale
            case ir.Reshape():
                return x.reshape(-1, *node.tensor.shape)
            case ir.Transpose():
                return x.permute(0, *(axis + 1 for axis in op.axes))
            case ir.Concat():
                return torch.cat([x, *others], op.axis + 1)
            case ir.Gather():
                return x.index_select(op.axis + 1, torch.tensor(op.indices, device=x.device))
            case ir.Resize():
                return _resized(x, op.rows)
            case ir.Clip():
                return _clamped(x, op.bounds)
            case ir.Unary() if op.function in PLAIN_FUNCTIONS:
                if op.function in ("log", "sqrt"):  # rounding gives exact zeros, where their slope is infinite
                    x = x.clamp(min=1e-20)
                result: Tensor = getattr(torch, op.function)(x)
                return result
            case ir.Binary() if op.kind in OPERATORS:
                return _clamped(OPERATORS[op.kind](x, *others), op.bounds)
            case ir.Conv() | ir.Pool():
                if isinstance(op, ir.Conv) and op.upsampling:
                    x = _resized(x, op.upsampling)
                planes = self._slide(node, op, x.flatten(0, 1).permute(0, 3, 1, 2))
                return _clamped(planes.permute(0, 2, 3, 1), op.bounds).reshape(-1, *node.tensor.shape)
        raise CompileError(f"{node.origin} cannot be trained in int8")

    def _slide(self, node: Node, op: ir.Conv | ir.Pool, planes: Tensor) -> Tensor:
        top, left, bottom, right = op.pads
        own_padding = (top, left) if isinstance(op, ir.Conv) and (top, left) == (bottom, right) else (0, 0)
        if any(op.pads) and not any(own_padding):
            is_maximum = isinstance(op, ir.Pool) and op.counts is None
            planes = functional.pad(planes, (left, right, top, bottom), value=-np.inf if is_maximum else 0)
        if isinstance(op, ir.Conv):
            weight, bias = self.weights[self.places[node]], self.biases[self.places[node]]
            if op.weight_scales is not None:
                weight = self._integers(node, op) * self._scales(op)
            if (
                planes.shape[2:] == op.kernel == (1, 1) and op.groups == 1 and not any(own_padding)
            ):  # several times faster than conv2d
                return functional.linear(planes.flatten(1), weight.flatten(1), bias)[..., None, None]
            return functional.conv2d(
                planes, weight.permute(0, 3, 1, 2), bias, op.strides, own_padding, op.dilations, op.groups
            )
        if op.counts is None:
            return functional.max_pool2d(planes, op.kernel, op.strides)
        return functional.avg_pool2d(planes, op.kernel, op.strides, divisor_override=1) / planes.new_tensor(
            op.counts[..., 0]
        )

    def _scales(self, op: ir.Conv) -> Tensor:
        scales: Tensor = self.biases[0].new_tensor(op.weight_scales)
        return scales.reshape(-1, 1, 1, 1)

    def _integers(self, node: Node, op: ir.Conv) -> Tensor:
        """The gradient passes straight through the rounding."""
        steps = self.weights[self.places[node]] / self._scales(op)
        return torch.fake_quantize_per_tensor_affine(steps, 1.0, 0, -127, 127)

    @torch.no_grad()
    def trained_graph(self) -> Graph:
        def with_weights(node: Node, original: Node) -> Node:
            if not isinstance(op := original.op, ir.Conv):
                return node
            weights, bias = (
                self._integers(original, op).round().cpu().numpy(),
                self.biases[self.places[original]].cpu().numpy(),
            )
            return replace(node, op=replace(op, weights=weights.astype(np.int8), bias=bias))

        return rebuild(self.graph, with_weights)
