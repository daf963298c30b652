"""A model's definition as a torch module, and that module as the compiler's IR."""

import io
import math
import runpy
import warnings
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.utils import fuse_conv_bn_eval

from codegen.detector import Scoring
from codegen.importers.onnx import import_onnx
from codegen.ir import Graph
from codegen.passes import simplify
from codegen.program import count_macs
from modelzoo.errors import UserError
from modelzoo.models.neural import NeuralModel
from modelzoo.training.modules import Fourier, RadialBases, Reshape, Resize, Splines

MOST_PARAMETERS = 1 << 24
UPCONV = ((1, 3), (1, 2), (0, 1))  # kernel, stride and padding: along an axis of length 1, and along a longer one


def _modules(entry: dict[str, Any], shapes: list[torch.Size], model: NeuralModel) -> list[nn.Module]:
    """`shapes` entered each layer so far. They are (channels, length, width) up to the first that flattens."""
    (kind, size), shape, like = next(iter(entry.items())), shapes[-1], shapes[entry.get("like", 0)]
    inputs, plain = math.prod(shape), entry.get("plain", False)
    if size == "input":
        size = like[0]
    elif isinstance(size, float) and not (size := int(size * math.prod(model.window))):
        raise UserError(
            f"a window of {math.prod(model.window)} features is too small for {model.name}. Raise frame_size."
        )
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
            return [conv] if plain else [conv, nn.BatchNorm2d(size), nn.ReLU()]
        case "upconv":
            # It undoes the geometry of a convolution with a kernel of 3 and a stride of 2.
            kernels, strides, pads = ([one if length == 1 else other for length in like[1:]] for one, other in UPCONV)
            extra = [(length - 1) % 2 for length in like[1:]]
            upconv = nn.ConvTranspose2d(shape[0], size, kernels, strides, pads, extra)  # type: ignore[arg-type]
            return [upconv] if plain else [upconv, nn.BatchNorm2d(size), nn.ReLU()]
        case "resize":
            return [Resize(shape[1], like[1], size == "linear")]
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


def build_network(model: NeuralModel) -> nn.Sequential:
    network, x, shapes = nn.Sequential(), _one_window(model), []
    if "module" not in model.layers[0]:
        x = x[:0]  # gives our layers' shapes without memory
    for entry in model.layers:
        shapes.append(x.shape[1:])
        try:
            modules = nn.Sequential(*_modules(entry, shapes, model))
            x = modules.eval()(x)
        except RuntimeError as error:
            raise UserError(
                f"{model.name}'s layer {entry} does not fit what reaches it: {list(x.shape[1:])}. "
                "Change training.model_parameters, or the size of a window."
            ) from error
        network.extend(modules)
    if model.scoring is Scoring.RECONSTRUCTION and x.shape[1:] != shapes[0]:
        network.append(Reshape(tuple(shapes[0])))
    return network


def _one_window(model: NeuralModel) -> Tensor:
    return torch.zeros(1, model.rows, math.prod(model.window) // model.rows, 1)


def network_sizes(model: NeuralModel) -> tuple[int, int]:
    """Its parameters, and its MACs as the compiler counts them."""
    sizes = []

    def refuse_before_filling(_module: nn.Module, _name: str, parameter: nn.Parameter) -> None:
        sizes.append(parameter.numel())
        if sum(sizes) > MOST_PARAMETERS:
            raise UserError(
                f"{model.name} would have {sum(sizes):,} parameters or more, and may have {MOST_PARAMETERS:,}."
            )

    with torch.random.fork_rng(devices=[]), register_module_parameter_registration_hook(refuse_before_filling):
        network = build_network(model)
    return sum(each.numel() for each in network.parameters()), sum(map(count_macs, _imported(network, model).nodes))


def _fused(network: nn.Module) -> nn.Module:
    """The compiler folds a normalisation into a convolution, but cannot see through a transposed one's phases."""
    layers = list(network.children())
    for at, (first, second) in enumerate(pairwise(layers[:])):
        if isinstance(first, nn.ConvTranspose2d) and isinstance(second, nn.BatchNorm2d):
            layers[at : at + 2] = fuse_conv_bn_eval(first, second, transpose=True), nn.Identity()
    return nn.Sequential(*layers).eval()


def to_graph(network: nn.Module, model: NeuralModel) -> Graph:
    return simplify(_imported(network, model))


def _imported(network: nn.Module, model: NeuralModel) -> Graph:
    stored, fused = io.BytesIO(), _fused(network.cpu().eval())
    try:
        with warnings.catch_warnings(action="ignore"):  # the newer exporter takes seconds, and another package
            torch.onnx.export(fused, (_one_window(model),), stored, dynamo=False, opset_version=17)  # type: ignore[arg-type]
    except RuntimeError as error:
        raise UserError(f"torch cannot export the model: {str(error).splitlines()[0][:200]}") from error
    return import_onnx(onnx.load_from_string(stored.getvalue()))
