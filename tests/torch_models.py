"""Small networks, as users write them."""

import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU6(), nn.Conv2d(8, 8, 1))
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Sigmoid())
        self.head = nn.Linear(8 * 3 * 3, 5)

    def forward(self, x):
        x = self.stem(x)
        x = functional.relu(x + self.block(x))
        x = functional.avg_pool2d(x * self.gate(x), 2)
        return self.head(x.view(x.size(0), -1)).softmax(dim=1)


class Signal(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv1d(2, 6, 5, stride=2, padding=2)
        self.wide = nn.Conv1d(6, 6, 3, dilation=2, padding=2, groups=2)
        self.up = nn.ConvTranspose1d(12, 4, 4, stride=2, padding=1)
        self.head = nn.Linear(4, 3)

    def forward(self, x):
        x = functional.leaky_relu(self.first(functional.pad(x, (1, 1))), 0.1)
        x = self.up(torch.cat([x, functional.hardswish(self.wide(x))], dim=1))
        x = functional.max_pool1d(functional.interpolate(x, scale_factor=2.0, mode="linear"), 3, 2, 1)
        return self.head(x[:, :, 1:-1].mean(dim=2)), x


class Periodic(nn.Module):
    def __init__(self):
        super().__init__()
        self.wave, self.plain, self.head = nn.Linear(20, 8, bias=False), nn.Linear(24, 16), nn.Linear(32, 4)

    def forward(self, x, extra):
        phase = self.wave(x)
        gated, other = self.plain(torch.cat([x, extra], dim=1)).chunk(2, dim=1)
        return self.head(
            torch.cat([phase.cos(), phase.sin(), functional.gelu(gated), functional.silu(other)], dim=1)
        ).tanh()


MODELS = {Residual: [(3, 12, 12)], Signal: [(2, 30)], Periodic: [(20,), (4,)]}


def export(kind, path, dynamo):
    """With a symbolic batch size. Returns the module."""
    torch.manual_seed(0)
    module, names = kind(), [f"in{index}" for index in range(len(MODELS[kind]))]
    inputs = tuple(torch.randn(2, *shape) for shape in MODELS[kind])
    module(*inputs)  # gives batch normalisation statistics of its own
    batch = (
        {"dynamic_shapes": [{0: "batch"}] * len(names)}
        if dynamo
        else {"dynamic_axes": {name: {0: "batch"} for name in names}}
    )
    torch.onnx.export(module.eval(), inputs, path, input_names=names, dynamo=dynamo, verbose=False, **batch)
    return module
