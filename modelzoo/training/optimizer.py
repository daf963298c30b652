"""SGD, Adam and AdamW through torch's functional forms, because its classes import its whole compiler."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from modelzoo.config.schema import Training

SGD: dict[str, Any] = {"momentum": 0.9, "dampening": 0, "nesterov": False}
ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}


class Optimizer:
    def __init__(self, network: nn.Module, settings: Training) -> None:
        self._parameters, self._settings = list(network.parameters()), settings
        # For each parameter: its mean gradient, its mean square and its count of steps.
        self.state: list[tuple[Tensor, Tensor, Tensor]] = [
            (torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(())) for each in self._parameters
        ]

    def descend(self, loss: Tensor, rate: float) -> None:
        loss.backward()
        reached = [
            (each, each.grad, *state)
            for each, state in zip(self._parameters, self.state, strict=True)
            if each.grad is not None
        ]
        weights, gradients, means, squares, steps = map(list, zip(*reached, strict=True))
        kind, decay = self._settings.optimizer, self._settings.weight_decay
        shared: dict[str, Any] = {"lr": rate, "weight_decay": decay, "maximize": False, "fused": True}
        with torch.no_grad():
            if kind == "sgd":
                sgd(weights, gradients, means, **SGD, **shared)
            else:
                adam(
                    weights,
                    gradients,
                    means,
                    squares,
                    [],
                    steps,
                    decoupled_weight_decay=kind == "adamw",
                    **ADAM,
                    **shared,
                )
        for each in weights:
            each.grad = None
