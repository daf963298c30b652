"""Float training, then quantization."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from modelzoo.models.layers import Layer, LayerWeights, count_macs
from modelzoo.models.model import Lesson
from modelzoo.reporter import Reporter
from modelzoo.training.loop import EVALUATION_BATCH, Stage, fit
from modelzoo.training.networks import exported, float_network, quantized_network

QAT_RATE_SHARE = 0.01
THREADED_MACS = 100_000_000  # per batch; below it, a second thread costs more than it gives


def train_stages(
    layers: list[Layer], lesson: Lesson, reporter: Reporter
) -> list[tuple[list[LayerWeights], dict[str, Any]]]:
    """The weights and losses of the float stage and, with a second folder, of the quantized one."""
    settings, folders, edge = lesson.settings, lesson.folders, lesson.entry.quant
    device = torch.device("cuda" if settings.num_gpus and torch.cuda.is_available() else "cpu")
    with _repeatable(settings.seed, threaded=count_macs(layers) * settings.batch_size > THREADED_MACS):
        data = [torch.from_numpy(windows).to(device) for windows in (lesson.train, lesson.val)]
        network = float_network(layers).to(device)
        checkpoints = [folder / "checkpoint.pth" for folder in folders]
        stage = Stage(
            "Float training",
            settings.training_epochs,
            settings.learning_rate,
            settings.warmup_epochs,
            checkpoints[0],
            starts_untrained=True,
        )
        history = fit(network, data[0], data[1], stage, settings, reporter)
        stages = [(exported(network), history)]
        if len(folders) > 1:
            data = [torch.fake_quantize_per_tensor_affine(x, edge.scale, edge.zero_point, -128, 127) for x in data]
            network = quantized_network(network, list(data[0].split(EVALUATION_BATCH)), edge).to(device)
            epochs = max(10, settings.training_epochs // 5) if settings.quantization_method == "qat" else 0
            stage = Stage("Quantized training", epochs, settings.learning_rate * QAT_RATE_SHARE, 0, checkpoints[1])
            history = fit(network, data[0], data[1], stage, settings, reporter)
            stages.append((exported(network), history))
    return stages


@contextmanager
def _repeatable(seed: int, threaded: bool) -> Iterator[None]:
    """Leaves torch's global state as the caller had it."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]), torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.default_generator.manual_seed(seed)
        torch.set_num_threads(threads if threaded else 1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
