"""Float training, then quantization."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from codegen.calibration import calibrate
from codegen.ir import Array, Graph
from feature_extraction.frames import gain_response
from modelzoo.config.schema import Training
from modelzoo.models.classifier import Classifier
from modelzoo.models.layers import Layer, LayerWeights, count_macs
from modelzoo.models.model import Lesson
from modelzoo.models.onnx_writer import export_classifier
from modelzoo.reporter import Reporter
from modelzoo.training.augmentation import Augmentation
from modelzoo.training.classifiers import classifier_network, to_graph
from modelzoo.training.factored import Factored, machines_of
from modelzoo.training.graph_network import GraphNetwork
from modelzoo.training.loop import EVALUATION_BATCH, Examples, Stage, fit
from modelzoo.training.networks import exported, float_network, quantized_network

History = dict[str, Any]
CALIBRATION_WINDOWS = 500
QAT_RATE_SHARE = 0.01
THREADED_MACS = 100_000_000  # per batch; below it, a second thread costs more than it gives


def train_autoencoder(
    layers: list[Layer], lesson: Lesson, reporter: Reporter
) -> list[tuple[list[LayerWeights], History]]:
    """The weights and losses of the float stage and, with a second folder, of the quantized one."""
    edge = lesson.entry.quant
    with _repeatable(lesson.settings, count_macs(layers)) as device:
        data, network = _examples(lesson, device), float_network(layers).to(device)
        history = _fit_float(network, data, lesson, reporter)
        stages = [(exported(network), history)]
        if len(lesson.folders) > 1:
            rounded = (torch.fake_quantize_per_tensor_affine(each.windows, edge.scale, 0, -128, 127) for each in data)
            data = [replace(each, windows=windows) for each, windows in zip(data, rounded, strict=True)]
            network = quantized_network(network, list(data[0].windows.split(EVALUATION_BATCH)), edge).to(device)
            history = _fit_quantized(network, data, lesson, reporter)
            stages.append((exported(network), history))
    return stages


def train_classifier(model: Classifier, lesson: Lesson, reporter: Reporter) -> list[tuple[Graph, History]]:
    """Likewise, as graphs."""
    with _repeatable(lesson.settings, model.macs) as device:
        network = classifier_network(model)
        export_classifier(to_graph(network, model), lesson.entry)  # what cannot be deployed should not cost a training
        taught = Factored(network, machines_of(lesson.labels.classes)) if model.factored and lesson.labels else network
        data = _examples(lesson, device)
        history = _fit_float(taught.to(device), data, lesson, reporter)
        stages = [(to_graph(network, model), history)]
        if len(lesson.folders) > 1:
            samples = [[window] for window in lesson.train[:: math.ceil(len(lesson.train) / CALIBRATION_WINDOWS)]]
            quantized = GraphNetwork(calibrate(stages[0][0], samples, lesson.entry.quant)).to(device)
            history = _fit_quantized(quantized, data, lesson, reporter)
            stages.append((quantized.trained_graph(), history))
    return stages


def _examples(lesson: Lesson, device: torch.device) -> list[Examples]:
    """For training and validation. Balanced, each class weighs the same in the loss."""
    settings, labels = lesson.settings, lesson.labels
    gain = None
    if settings.gain_db:
        gain = torch.tensor(settings.gain_db * gain_response(lesson.spec) / lesson.entry.deviation, dtype=torch.float32)
    masks = settings.time_mask, settings.frequency_mask
    augmentation = Augmentation(
        lesson.spec.window_parts,
        settings.feature_noise,
        *masks,
        settings.time_shift,
        settings.mixstyle_probability,
        gain,
    )

    def examples(windows: Array, classes: Array | None = None, groups: Array | None = None) -> Examples:
        x, y, sections = (
            None if each is None else torch.from_numpy(each).to(device) for each in (windows, classes, groups)
        )
        assert x is not None
        weights = len(y) / (len(counts := y.bincount()) * counts) if y is not None and settings.class_balance else None
        return Examples(x, y, sections, weights, settings.label_smoothing, augmentation)

    if not labels:
        return [examples(lesson.train), examples(lesson.val)]
    return [examples(lesson.train, labels.train, labels.groups), examples(lesson.val, labels.val)]


def _fit_float(network: nn.Module, data: list[Examples], lesson: Lesson, reporter: Reporter) -> History:
    settings = lesson.settings
    schedule = settings.training_epochs, settings.learning_rate, settings.warmup_epochs
    stage = Stage("Float training", *schedule, lesson.folders[0] / "checkpoint.pth", starts_untrained=True)
    return fit(network, data[0], data[1], stage, settings, reporter)


def _fit_quantized(network: nn.Module, data: list[Examples], lesson: Lesson, reporter: Reporter) -> History:
    settings = lesson.settings
    epochs = max(10, settings.training_epochs // 5) if settings.quantization_method == "qat" else 0
    rate = settings.learning_rate * QAT_RATE_SHARE
    stage = Stage("Quantized training", epochs, rate, 0, lesson.folders[1] / "checkpoint.pth")
    return fit(network, data[0], data[1], stage, settings, reporter)


@contextmanager
def _repeatable(settings: Training, macs: int) -> Iterator[torch.device]:
    """Leaves torch's global state as the caller had it."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.default_generator.manual_seed(settings.seed)
        torch.set_num_threads(threads if macs * settings.batch_size > THREADED_MACS else 1)
        try:
            yield torch.device("cuda" if settings.num_gpus and torch.cuda.is_available() else "cpu")
        finally:
            torch.set_num_threads(threads)
