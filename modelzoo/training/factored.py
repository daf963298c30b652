"""Heads for the machine and for its health, which shape a classifier's features in training and are never exported."""

import math
import re

import torch
from torch import Tensor, nn
from torch.nn import functional

from modelzoo.errors import UserError

AUXILIARY_WEIGHT = 0.3


def machines_of(classes: tuple[str, ...]) -> list[int]:
    names = []
    for label in classes:
        if not (parts := re.fullmatch(r"(.+)[ _-].+", label)):
            raise UserError(
                f"a factored model needs classes named like pump_normal, as machine and health, but one is {label!r}. "
                "Rename it with dataset.labels."
            )
        names.append(parts[1].lower())
    return [sorted(set(names)).index(name) for name in names]


class Factored(nn.Module):
    def __init__(self, network: nn.Sequential, machines: list[int]) -> None:
        super().__init__()
        last = network[-1]
        assert isinstance(last, nn.Linear)
        self.network, self.machines = network, nn.Buffer(torch.tensor(machines))
        self.machine, self.health = (
            nn.Linear(last.in_features, max(machines) + 1),
            nn.Linear(last.in_features, len(machines)),
        )

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and each window's auxiliary loss."""
        features, machines = self.network[:-1](x), self.machines[labels]
        # Health is judged only among the classes of the true machine.
        health = self.health(features).masked_fill(self.machines != machines[:, None], -math.inf)
        losses = functional.cross_entropy(self.machine(features), machines, reduction="none")
        losses = losses + functional.cross_entropy(health, labels, reduction="none")
        return self.network[-1](features), AUXILIARY_WEIGHT * losses
