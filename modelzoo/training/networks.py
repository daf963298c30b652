"""The torch modules of a sized model: float, and with simulated int8 rounding."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from codegen.calibration import quant_for, weight_scales
from codegen.ir import Quant
from modelzoo.models.layers import Conv, Dense, Layer, LayerWeights, Resize


def _apply(layer: Conv | Dense, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if isinstance(layer, Conv):
        return functional.conv2d(x, weight, bias, (layer.stride, 1), (layer.kernel // 2, 0))
    return functional.linear(x.flatten(1), weight, bias)


def _rounded(x: Tensor, quant: Quant | None) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(x, quant.scale, quant.zero_point, -128, 127) if quant else x


class FloatLayer(nn.Module):
    def __init__(self, layer: Conv | Dense) -> None:
        super().__init__()
        self.layer = layer
        filters, bound = layer.weight_shape[0], 1 / math.sqrt(math.prod(layer.weight_shape[1:]))
        self.weight = nn.Parameter(torch.empty(layer.weight_shape).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(filters).uniform_(-bound, bound))
        self.norm = (nn.BatchNorm2d if isinstance(layer, Conv) else nn.BatchNorm1d)(filters) if layer.hidden else None

    def forward(self, x: Tensor) -> Tensor:
        x = _apply(self.layer, x, self.weight, self.bias)
        return self.norm(x).relu_() if self.norm else x.reshape(-1, *self.layer.output)

    def folded(self) -> tuple[Tensor, Tensor]:
        if not (norm := self.norm):
            return self.weight.detach(), self.bias.detach()
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        weight = self.weight * gain.reshape(-1, *[1] * (self.weight.ndim - 1))
        return weight.detach(), ((self.bias - norm.running_mean) * gain + norm.bias).detach()

    def exported(self) -> LayerWeights:
        weight, bias = self.folded()
        return LayerWeights(weight.cpu().numpy(), bias.cpu().numpy())


class QuantizedLayer(nn.Module):
    def __init__(self, trained: FloatLayer, before: Quant, after: Quant) -> None:
        super().__init__()
        self.layer, self.before, self.after = trained.layer, before, after
        self.weight, self.bias = (nn.Parameter(values.clone()) for values in trained.folded())

    def weight_scales(self) -> Tensor:
        weight, bias = self.weight.detach().cpu().numpy(), self.bias.detach().cpu().numpy()
        return torch.from_numpy(weight_scales(weight, bias, self.before.scale, self.after.scale)).to(self.weight.device)

    def forward(self, x: Tensor) -> Tensor:
        scales = self.weight_scales().reshape(-1, *[1] * (self.weight.ndim - 1))
        weight = self.weight + ((self.weight / scales).round() * scales - self.weight).detach()
        # A hidden layer's zero point is -128, so its quantizer is its ReLU.
        return _rounded(_apply(self.layer, x, weight, self.bias), self.after).reshape(-1, *self.layer.output)

    def exported(self) -> LayerWeights:
        weight, bias, scales = (
            values.detach().cpu().numpy() for values in (self.weight, self.bias, self.weight_scales())
        )
        return LayerWeights(weight, bias, scales, self.after)


class ResizeLayer(nn.Module):
    def __init__(self, layer: Resize, quant: Quant | None = None) -> None:
        super().__init__()
        self.layer, self.quant = layer, quant if layer.rounded else None
        # As a matrix, it trains faster than torch's own resize, and repeats exactly on a GPU too.
        identity = torch.eye(layer.input[1])[None]
        matrix = functional.interpolate(identity, layer.output[1], mode="linear" if layer.linear else "nearest")
        self.matrix = nn.Buffer(matrix[0].T.contiguous(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        resized = self.matrix @ x.squeeze(3).transpose(1, 2)
        return _rounded(resized.unsqueeze(2).permute(0, 3, 1, 2), self.quant)


def float_network(layers: list[Layer]) -> nn.Sequential:
    return nn.Sequential(*(ResizeLayer(layer) if isinstance(layer, Resize) else FloatLayer(layer) for layer in layers))


@torch.no_grad()
def quantized_network(trained: nn.Sequential, batches: list[Tensor], edge: Quant) -> nn.Sequential:
    """Hidden activations get the range that `batches` give them. Input and output share `edge`."""
    peaks = torch.zeros(len(trained))
    for x in batches:
        for index, module in enumerate(trained.eval()):
            x = module(x)
            peaks[index] = max(peaks[index].item(), x.max().item())
    modules: list[nn.Module] = []
    quant = edge
    for module, peak in zip(trained, peaks, strict=True):
        if isinstance(module, FloatLayer):
            before, quant = quant, quant_for(0, max(peak.item(), 1e-3)) if module.layer.hidden else edge
            modules.append(QuantizedLayer(module, before, quant))
        elif isinstance(module, ResizeLayer):
            modules.append(ResizeLayer(module.layer, quant))
    return nn.Sequential(*modules)


def exported(network: nn.Sequential) -> list[LayerWeights]:
    return [module.exported() for module in network if isinstance(module, FloatLayer | QuantizedLayer)]
