"""The layers that torch lacks. Each is spelt in operators that the compiler runs in int8."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class Fourier(nn.Module):
    """[cos(Wx), sin(Wx), gelu(Vx + b)]"""

    def __init__(self, inputs: int, units: int, periodic: int) -> None:
        super().__init__()
        self.phase, self.plain = nn.Linear(inputs, periodic, bias=False), nn.Linear(inputs, units - 2 * periodic)

    def forward(self, x: Tensor) -> Tensor:
        phase = self.phase(x)
        return torch.cat([phase.cos(), phase.sin(), functional.gelu(self.plain(x), approximate="tanh")], dim=1)


class Splines(nn.Module):
    """Each edge is a learned cubic B-spline plus a learned share of SiLU.

    Each basis function becomes one table, shared by all inputs, and the coefficients one dense layer.
    """

    REACH = 3  # the grid spans this many deviations on either side

    def __init__(self, inputs: int, units: int, grid: int) -> None:
        super().__init__()
        self.grid, self.edges = grid, nn.Linear(inputs * (grid + 4), units)

    def forward(self, x: Tensor) -> Tensor:
        knots, bases = (x + self.REACH) * (self.grid / (2 * self.REACH)), []
        for centre in range(-1, self.grid + 2):
            distance = (knots - centre).abs()
            outer, inner = (2 - distance).relu(), (1 - distance).relu()
            bases.append((outer * outer * outer - 4 * inner * inner * inner) / 6)
        # SiLU is brought to the splines' size, because all of them share one int8 scale.
        plain = functional.silu(x.clamp(max=2 * self.REACH)) / (2 * self.REACH)
        return self.edges.forward(torch.cat([*bases, plain], dim=1))


class RadialBases(nn.Module):
    """exp(-sharpness * |x - centre|^2), as one dense layer on x and on the mean squares of its groups."""

    REACH = 4  # deviations; x is clipped there, so that its square has a useful int8 scale
    LOWEST_EXPONENT = -8

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.group = max(size for size in range(1, 9) if inputs % size == 0)
        self.centres = nn.Parameter(torch.empty(units, inputs))
        nn.init.normal_(self.centres, std=0.5)
        self.log_sharpness = nn.Parameter(torch.full((units, 1), -math.log(inputs)))

    def forward(self, x: Tensor) -> Tensor:
        x, sharpness, groups = x.clamp(-self.REACH, self.REACH), self.log_sharpness.exp(), x.shape[1] // self.group
        energies = (x * x / self.REACH).reshape(-1, groups, self.group).mean(dim=2)
        weight = sharpness * torch.cat(
            [2 * self.centres, x.new_full((len(sharpness), groups), -self.group * self.REACH)], 1
        )
        bias = -(sharpness * self.centres * self.centres).sum(dim=1)
        return functional.linear(torch.cat([x, energies], dim=1), weight, bias).clamp(min=self.LOWEST_EXPONENT).exp()


class Reshape(nn.Module):
    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(-1, *self.shape)


class Resize(nn.Module):
    """Along the length of (channels, length, 1)."""

    def __init__(self, before: int, after: int, linear: bool) -> None:
        super().__init__()
        self.length, self.mode = after, "bilinear" if linear else "nearest"
        self.matrix = nn.Buffer(
            self._resize(torch.eye(before)[None, ..., None])[0, ..., 0].T.contiguous(), persistent=False
        )

    def _resize(self, x: Tensor) -> Tensor:
        return functional.interpolate(x, (self.length, 1), mode=self.mode)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self._resize(x)
        # As a matrix, it trains faster than torch's own resize, and repeats exactly on a GPU too.
        return (self.matrix @ x.squeeze(3).transpose(1, 2)).unsqueeze(2).permute(0, 3, 1, 2)
