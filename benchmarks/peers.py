"""Compiles the same models with us, emx-onnx-cgen and emlearn, and counts each on the emulator.

    pip install ".[peers]" && python benchmarks/peers.py

It needs arm-none-eabi-gcc, for the C library that the peers' code includes.
"""

import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import emlearn
import numpy as np
import onnx
import torch
from onnxruntime import quantization
from sklearn.neural_network import MLPRegressor
from tables import header, row
from torch import nn

import modelzoo
from modelzoo.evaluation.scores import onnx_outputs
from targets.cores import CORES
from targets.machine import Builder

TARGETS = ("cortex-m4", "cortex-m3", "cortex-m0plus")
MODELS = {
    "MLP 120-64-12": (lambda: nn.Sequential(nn.Linear(120, 64), nn.ReLU(), nn.Linear(64, 12)), (120,)),
    "CNN 3x16x16": (
        lambda: nn.Sequential(
            *(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 16, 3), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(16 * 6 * 6, 10)),
        ),
        (3, 16, 16),
    ),
}


def with_us(model, module, target, folder):
    return modelzoo.compile_model(model, target, folder)["files"], "model_run(input, output)", '#include "model.h"'


def with_emx(model, module, target, folder):
    command = [
        Path(sys.executable).with_name("emx-onnx-cgen"),
        "compile",
        model,
        folder / "peer.h",
        "--model-name",
        "peer",
    ]
    options = ["--large-temp-threshold", "0", "--large-weight-threshold", "0"]
    subprocess.run([*command, *options], check=True, capture_output=True)
    return [], "peer(input, output)", '#include "peer.h"'


def with_emlearn(model, module, target, folder):
    first, _, last = module
    fitted = MLPRegressor(hidden_layer_sizes=[first.out_features], max_iter=1)
    fitted.fit(np.zeros((2, first.in_features)), np.zeros((2, last.out_features)))
    fitted.coefs_ = [layer.weight.detach().numpy().T for layer in (first, last)]
    fitted.intercepts_ = [layer.bias.detach().numpy() for layer in (first, last)]
    with chdir(folder):  # emlearn leaves a trial build in the working directory
        emlearn.convert(fitted, method="loadable").save(name="peer", file=folder / "peer.h")
    call = f"eml_net_regress(&peer, input, {first.in_features}, output, {last.out_features})"
    return [Path(emlearn.includedir) / "eml_net.h"], call, '#include "peer.h"'


def cycles(generate, model, module, target, sample):
    """Every result is held against onnxruntime's."""
    expected = onnx_outputs(loaded := onnx.load(model), "x", loaded.graph.output[0].name)(sample).astype(np.float32)
    with tempfile.TemporaryDirectory() as name:
        files, call, include = generate(model, module, target, Path(name))
        (Path(name) / "main.c").write_text(f"{include}\nvoid entry(void *input, void *output) {{ {call}; }}\n")
        emulator = Builder(CORES[target], "gcc").emulate([*files, Path(name) / "main.c"], ["entry"], Path(name))
        output = emulator.place(bytes(expected.nbytes))
        cost = emulator.measure("entry", emulator.place(sample.tobytes()), output)
        got = np.frombuffer(emulator.read(output, expected.nbytes), np.float32)
    np.testing.assert_allclose(got, expected.ravel(), atol=0.02 * np.abs(expected).max())
    return cost.cycles


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.remaining = iter(samples)

    def get_next(self):
        return next(({"x": sample} for sample in self.remaining), None)


def main():
    warnings.simplefilter("ignore")
    header("Model", "Form", "Core", "Ours", "emx-onnx-cgen", "emlearn")
    with tempfile.TemporaryDirectory() as name:
        for title, (build, shape) in MODELS.items():
            torch.manual_seed(0)
            module, samples = build().eval(), torch.randn(20, 1, *shape).numpy()
            models = {"float32": Path(name) / "float.onnx", "int8": Path(name) / "int8.onnx"}
            torch.onnx.export(
                module, (torch.from_numpy(samples[0]),), models["float32"], input_names=["x"], dynamo=False
            )
            quantization.quantize_static(*models.values(), Samples(samples), quantization.QuantFormat.QOperator)
            for form, model in models.items():
                makers = [with_us, with_emx] + [with_emlearn] * (form == "float32" and title.startswith("MLP"))
                for target in TARGETS:
                    counts = [cycles(generate, model, module, target, samples[0]) for generate in makers]
                    row(title, form, target, *counts, *["-"] * (3 - len(counts)))


if __name__ == "__main__":
    main()
