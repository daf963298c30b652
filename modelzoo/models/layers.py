"""A model definition, sized for one window shape."""

import math
from dataclasses import dataclass, replace
from typing import Any

from codegen.ir import Array, Quant
from modelzoo.catalogue import model_definitions
from modelzoo.errors import UserError

Shape = tuple[int, ...]  # (channels, length, 1), or (units,) after a dense layer
EXACT_FACTORS = (2, 4, 8, 16)


@dataclass(frozen=True)
class Conv:
    input: Shape
    output: Shape
    kernel: int
    stride: int
    hidden: bool = True  # followed by batch normalisation and a ReLU

    @property
    def weight_shape(self) -> Shape:
        return (self.output[0], self.input[0], self.kernel, 1)


@dataclass(frozen=True)
class Dense:
    input: Shape
    output: Shape
    hidden: bool = True

    @property
    def weight_shape(self) -> Shape:
        return (math.prod(self.output), math.prod(self.input))


@dataclass(frozen=True)
class Resize:
    input: Shape
    output: Shape
    linear: bool
    rounded: bool = True  # to int8; not where the compiler can fold it, exactly, into the convolution after it


Layer = Conv | Dense | Resize


@dataclass(frozen=True, eq=False)
class LayerWeights:
    """With batch normalisation folded in."""

    weight: Array
    bias: Array
    weight_scales: Array | None = None
    output_quant: Quant | None = None


def size_layers(name: str, window: Shape) -> list[Layer]:
    entries: list[dict[str, Any]] = model_definitions()[name]["layers"]
    layers: list[Layer] = []
    for entry, following in zip(entries, [*entries[1:], {}], strict=True):
        shape = layers[-1].output if layers else window
        if "conv" in entry:
            filters, stride = window[0] if entry["conv"] == "input" else entry["conv"], entry.get("stride", 1)
            layers.append(Conv(shape, (filters, -(-shape[1] // stride), 1), entry.get("kernel", 3), stride))
        elif "dense" in entry:
            if not (units := int(entry["dense"] * math.prod(window))):
                raise UserError(f"a window of {math.prod(window)} features is too small for {name}. Raise frame_size.")
            layers.append(Dense(shape, (units,) if following else window))
        else:
            length = layers[entry["like"]].input[1]
            folds = "conv" in following and following.get("stride", 1) == 1 and length / shape[1] in EXACT_FACTORS
            layers.append(Resize(shape, (shape[0], length, 1), entry["resize"] == "linear", rounded=not folds))
    last = max(index for index, layer in enumerate(layers) if not isinstance(layer, Resize))
    return [
        replace(layer, hidden=False) if index == last and not isinstance(layer, Resize) else layer
        for index, layer in enumerate(layers)
    ]


def count_parameters(layers: list[Layer]) -> int:
    weighted = [layer for layer in layers if not isinstance(layer, Resize)]
    return sum(math.prod(layer.weight_shape) + layer.weight_shape[0] * (3 if layer.hidden else 1) for layer in weighted)


def count_macs(layers: list[Layer]) -> int:
    weighted = [layer for layer in layers if not isinstance(layer, Resize)]
    return sum(math.prod(layer.weight_shape[1:]) * math.prod(layer.output) for layer in weighted)
