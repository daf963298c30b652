"""A classifier's evidence for one class, from the gradients of its deployed weights. Activations are not rounded."""

import math

import numpy as np
import onnx
import torch
from torch import Tensor

from codegen import ir
from codegen.ir import Array, Node
from feature_extraction.spec import FeatureSpec
from modelzoo.explaining.attribution import Attribution
from modelzoo.models.graph import network_of, unrounded
from modelzoo.standardisation import by_frame
from modelzoo.training.graph_network import GraphNetwork

PATH_STEPS = 8


def _slides(node: Node) -> bool:
    return isinstance(node.op, ir.Conv) and node.op.kernel != (1, 1) and math.prod(node.tensor.shape[1:3]) > 1


def _upsampling(layer: Node) -> list[Array]:
    """For each axis, the matrix that spreads a layer's outputs over the first layer's inputs, about their centres."""
    centres, node, lengths = [np.arange(length, dtype=float) for length in layer.tensor.shape[1:3]], layer, (1, 1)
    while node.inputs:
        if isinstance(op := node.op, ir.Conv | ir.Pool):
            lengths = node.source.tensor.shape[1], node.source.tensor.shape[2]
            for axis in (0, 1):
                reach = (op.kernel[axis] - 1) * op.dilations[axis] / 2
                centres[axis] = centres[axis] * op.strides[axis] - op.pads[axis] + reach
        node = node.source
    return [
        np.transpose([np.interp(np.arange(length), places, alone) for alone in np.eye(len(places))])
        for length, places in zip(lengths, centres, strict=True)
    ]


class Gradients:
    def __init__(self, model: onnx.ModelProto, spec: FeatureSpec, has_bands: bool) -> None:
        """`has_bands` says that the window is itself a spectrogram."""
        graph = unrounded(network_of(model)[0])
        self._network, self._spec = GraphNetwork(graph).requires_grad_(False), spec
        self._layer = next(filter(_slides, reversed(graph.nodes)), None)
        self._upsampling = _upsampling(self._layer) if self._layer else []
        lengths = [len(each) for each in self._upsampling]
        if math.prod(lengths) not in (math.prod(spec.window_parts), math.prod(spec.window_parts[1:])):
            self._layer = None  # its places are not the window's
        # A coarse map alone cannot tell channels apart, nor frequencies where one axis holds time too.
        self._coarse = bool(self._layer) and has_bands and spec.channels == 1 and min(lengths) > 1
        self._averages = any(
            isinstance(node.op, ir.Pool) and node.op.counts is not None and node.tensor.shape[1:3] == (1, 1)
            for node in graph.nodes
        )
        self.method = "Grad-CAM" if self._coarse else "Guided Grad-CAM" if self._layer else "Integrated gradients"

    def attribute(self, windows: Array, label: int, usual: Array) -> Attribution:
        changes = by_frame(windows - usual, self._spec)
        if not self._layer:
            shares = ((np.arange(PATH_STEPS) + 0.5) / PATH_STEPS).reshape(-1, 1, 1, 1, 1)
            path = (usual + shares * (windows - usual)).reshape(-1, *windows.shape[1:])
            x, _, evidence = self._run(path, label)
            along = torch.autograd.grad(evidence, x)[0].numpy()
            return Attribution(along.reshape(PATH_STEPS, *changes.shape).mean(axis=0), changes)
        x, values, evidence = self._run(windows, label)
        activations = values[self._layer]
        slopes, *fine = torch.autograd.grad(evidence, [activations] if self._coarse else [activations, x])
        # Without a mean over places after it, each place has weights of its own, which must not be averaged.
        weights = slopes.mean(dim=(2, 3), keepdim=True) if self._averages else slopes
        coarse = (weights * activations.detach()).sum(dim=4).relu()[:, 0].numpy()
        heat = (self._upsampling[0] @ coarse @ self._upsampling[1].T).reshape(len(x), -1, *changes.shape[2:])
        if self._coarse:
            return Attribution(heat, np.ones_like(changes))
        return Attribution(heat * by_frame(fine[0].numpy(), self._spec), changes)

    def _run(self, windows: Array, label: int) -> tuple[Tensor, dict[Node, Tensor], Tensor]:
        """The evidence is the class's log odds, which do not saturate as its probability does."""
        values = self._network.values(x := torch.tensor(windows, dtype=torch.float32, requires_grad=True))
        logits = values[self._network.graph.outputs[0]].flatten(1)
        others = torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1)
        return x, values, (logits[:, label] - others.logsumexp(dim=1)).sum()
