"""The torch modules of the classifiers. Each is spelt in operators that the compiler runs in int8."""

import io
import math
import runpy
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from codegen.importers.onnx import import_onnx
from codegen.ir import Graph
from codegen.passes import simplify
from modelzoo.errors import UserError
from modelzoo.models.classifier import Classifier

MOST_PARAMETERS = 1 << 24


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
        self.centres = nn.Parameter(0.5 * torch.randn(units, inputs))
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


def _modules(entry: dict[str, Any], shape: torch.Size, model: Classifier) -> list[nn.Module]:
    """`shape` is (channels, length, width) up to the first layer that flattens it."""
    (kind, size), inputs = next(iter(entry.items())), math.prod(shape)
    kernel, stride = entry.get("kernel", size if kind == "max_pool" else 3), entry.get("stride")

    def spread(length: int, otherwise: int = 1) -> tuple[int, int]:
        """Over the axes that are longer than 1."""
        return length if shape[1] > 1 else otherwise, length if shape[2] > 1 else otherwise

    match kind:
        case "picture":
            return [Reshape(model.window)]
        case "normalise":
            return [nn.BatchNorm2d(shape[0])]
        case "conv":
            conv = nn.Conv2d(shape[0], size, spread(kernel), spread(stride or 1), spread(kernel // 2, 0))
            return [conv, nn.BatchNorm2d(size), nn.ReLU()]
        case "max_pool":
            return [nn.MaxPool2d(spread(kernel), spread(stride or kernel), spread((kernel - 1) // 2, 0))]
        case "mean":
            return [nn.AdaptiveAvgPool2d(1)]
        case "relu":
            return [nn.ReLU()]
        case "module":
            return [_users_module(Path(entry["file"]), tuple(shape), size)]
        case "dense":
            return [nn.Flatten(), nn.Linear(inputs, size), nn.BatchNorm1d(size), nn.ReLU()]
        case "fourier":
            return [nn.Flatten(), Fourier(inputs, size, size // entry["periodic_divisor"])]
        case "splines":
            return [nn.Flatten(), Splines(inputs, size, entry["grid"])]
        case "radial":
            return [nn.Flatten(), RadialBases(inputs, size)]
    assert kind == "linear", kind
    return [nn.Flatten(), nn.Linear(inputs, size)]


def _users_module(file: Path, window: tuple[int, ...], classes: int) -> nn.Module:
    try:
        module: nn.Module = runpy.run_path(str(file))["build"](window, classes)
        shape = tuple(module.eval()(torch.zeros(2, *window)).shape)
    except Exception as error:  # it is the user's code
        raise UserError(
            f"{file} must define build(window_shape, classes), which returns a module that takes such "
            f"windows. It raised {error!r}."
        ) from error
    if shape != (2, classes):
        raise UserError(
            f"the module of {file} must give {classes} logits for each window, but gives {list(shape[1:])}."
        )
    return module


def classifier_network(model: Classifier) -> nn.Sequential:
    network, x = nn.Sequential(), _one_window(model)
    for entry in model.layers:
        try:
            modules = nn.Sequential(*_modules(entry, x.shape[1:], model))
            x = modules.eval()(x)
        except RuntimeError as error:
            raise UserError(
                f"{model.name}'s layer {entry} does not fit what reaches it: {list(x.shape[1:])}. "
                "Change training.model_parameters, or the size of a window."
            ) from error
        network.extend(modules)
    return network


def _one_window(model: Classifier) -> Tensor:
    return torch.zeros(1, model.rows, math.prod(model.window) // model.rows, 1)


def classifier_sizes(model: Classifier) -> tuple[int, int]:
    """Its parameters and MACs. Ours are counted without memory, so that a huge one is refused quickly."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu" if "module" in model.layers[0] else "meta"):
        network = classifier_network(model)
        with FlopCounterMode(display=False) as counter:
            network.eval()(_one_window(model))
    if (parameters := sum(each.numel() for each in network.parameters())) > MOST_PARAMETERS:
        raise UserError(f"{model.name} would have {parameters:,} parameters, and may have {MOST_PARAMETERS:,}.")
    return parameters, counter.get_total_flops() // 2


def to_graph(network: nn.Module, model: Classifier) -> Graph:
    stored = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):  # the newer exporter takes seconds, and another package
            torch.onnx.export(network.cpu().eval(), (_one_window(model),), stored, dynamo=False, opset_version=17)  # type: ignore[arg-type]
    except RuntimeError as error:
        raise UserError(f"torch cannot export the model: {str(error).splitlines()[0][:200]}") from error
    return simplify(import_onnx(onnx.load_from_string(stored.getvalue())))
