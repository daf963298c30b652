"""Float training, then quantization."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from codegen.calibration import calibrate
from codegen.detector import Scoring
from codegen.ir import Array, Graph
from feature_extraction.frames import gain_response
from modelzoo.config.schema import Training
from modelzoo.models.graph import Entry
from modelzoo.models.model import Lesson
from modelzoo.models.neural import NeuralModel
from modelzoo.models.onnx_writer import export_network
from modelzoo.reporter import Reporter
from modelzoo.training.augmentation import Augmentation
from modelzoo.training.factored import Factored, machines_of
from modelzoo.training.graph_network import GraphNetwork
from modelzoo.training.loop import Examples, Stage, fit
from modelzoo.training.networks import build_network, to_graph

History = dict[str, Any]
CALIBRATION_WINDOWS = 500
QAT_RATE_SHARE = 0.01
THREADED_MACS = 100_000_000  # per batch; below it, a second thread costs more than it gives


def train_network(model: NeuralModel, lesson: Lesson, reporter: Reporter) -> list[tuple[Graph, History]]:
    """The graph and losses of the float stage and, with a second folder, of the quantized one."""
    with _repeatable(lesson.settings, model.macs) as device:
        network = build_network(model)
        # What cannot be deployed should not cost a training.
        export_network(to_graph(network, model), lesson.entry, model.scoring)
        taught = Factored(network, machines_of(lesson.labels.classes)) if model.factored and lesson.labels else network
        data = _examples(lesson, device)
        history = _fit_float(taught.to(device), data, lesson, reporter)
        stages = [(to_graph(network, model), history)]
        if len(lesson.folders) > 1:
            quantized = GraphNetwork(calibrated(stages[0][0], lesson.train, lesson.entry, model.scoring)).to(device)
            history = _fit_quantized(quantized, data, lesson, reporter)
            stages.append((quantized.trained_graph(), history))
    return stages


def calibrated(graph: Graph, windows: Array, entry: Entry, scoring: Scoring) -> Graph:
    """A reconstruction shares its window's scale, so that their difference is one of integers."""
    samples = [[window[None]] for window in windows[:: math.ceil(len(windows) / CALIBRATION_WINDOWS)]]
    result = entry.quant if scoring is Scoring.RECONSTRUCTION else None
    return calibrate(graph, samples, entry.quant, result, entry.powers_of_two)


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
