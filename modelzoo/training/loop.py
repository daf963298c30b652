"""One training stage: epochs, the best of them by validation, and a checkpoint to resume from."""

import copy
import math
import time
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from modelzoo.config.schema import Training
from modelzoo.errors import UserError
from modelzoo.reporter import Reporter
from modelzoo.training.augmentation import Augmentation
from modelzoo.training.factored import Factored
from modelzoo.training.optimizer import Optimizer

CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 1.0
FEATURES_AT_ONCE = 1 << 18  # in evaluation; more would only cost memory
WARMUP_SHARE = 0.01
PLATEAU_EPOCHS = 3
DIVERGED_LOSS = 100  # standardised features have a variance of 1


@dataclass(frozen=True, eq=False)
class Examples:
    windows: Tensor
    labels: Tensor | None = None  # without them, a window is its own target
    groups: Tensor | None = None
    class_weights: Tensor | None = None
    label_smoothing: float = 0
    augmentation: Augmentation | None = None

    def loss(self, network: nn.Module, chosen: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """With `generator`, the network sees augmented windows."""
        x = seen = _channels_last(self.windows[chosen])
        if generator and self.augmentation:
            x = seen = self.augmentation.vary(x, generator)
            if self.labels is not None and self.groups is not None:
                seen = self.augmentation.mix_styles(seen, self.labels[chosen], self.groups[chosen], generator)
            seen = _channels_last(self.augmentation.corrupt(seen, generator))
        if self.labels is None:
            return functional.mse_loss(network(seen), x)
        labels = self.labels[chosen]
        logits, auxiliary = network(seen, labels) if isinstance(network, Factored) else (network(seen), 0)
        losses = functional.cross_entropy(logits, labels, reduction="none", label_smoothing=self.label_smoothing)
        losses = losses + auxiliary * network.training
        return (losses if self.class_weights is None else losses * self.class_weights[labels]).mean()


@dataclass(frozen=True)
class Stage:
    title: str
    epochs: int
    learning_rate: float
    warmup_epochs: int
    checkpoint: Path
    starts_untrained: bool = False


def fit(
    network: nn.Module, train: Examples, val: Examples, stage: Stage, settings: Training, reporter: Reporter
) -> dict[str, Any]:
    """Leaves the best weights in `network`, and returns the losses. Epoch 0 is the network as it came."""
    optimizer = Optimizer(network, settings)
    if stage.checkpoint.exists():
        state = torch.load(stage.checkpoint, map_location=train.windows.device, weights_only=True)
        network.load_state_dict(state["last"])
        optimizer.state = state["optimizer"]
        reporter.say(f"{stage.title} resumes after epoch {len(state['val_loss']) - 1}.")
    else:
        state = {"format": CHECKPOINT_FORMAT, "train_loss": [_loss(network, train)], "val_loss": [_loss(network, val)]}
        state |= {"best_epoch": 0, "best": copy.deepcopy(network.state_dict())}

    def save() -> None:
        partial = stage.checkpoint.with_suffix(".partial")
        torch.save(state | {"last": network.state_dict(), "optimizer": optimizer.state}, content := BytesIO())
        partial.write_bytes(content.getvalue())  # torch would hide a full disk behind an error of its own
        partial.replace(stage.checkpoint)

    saved = started = time.monotonic()
    with reporter.progress(stage.title, stage.epochs) as advance:
        for epoch in range(len(state["val_loss"]), stage.epochs + 1):
            if epoch - state["best_epoch"] > (settings.early_stopping_patience or math.inf):
                break
            if epoch > 1 and time.monotonic() - started > (settings.time_budget_seconds or math.inf):
                reporter.say(f"{stage.title} stops after epoch {epoch - 1}, at its time budget.")
                break
            rate = learning_rate(stage, settings.lr_scheduler, state["val_loss"])
            # Seeded by epoch, so that a resumed run sees the same batches.
            generator = torch.Generator().manual_seed(settings.seed * 1_000_003 + epoch)
            train_loss = _train_epoch(network, train, settings.batch_size, generator, optimizer, rate)
            val_loss = _loss(network, val)
            if not (train_loss < DIVERGED_LOSS and math.isfinite(val_loss)):
                raise UserError(
                    f"{stage.title.lower()} diverged in epoch {epoch} (loss {train_loss:.3g}). "
                    f"Lower training.learning_rate from {settings.learning_rate:g}."
                )
            state["train_loss"].append(train_loss)
            state["val_loss"].append(val_loss)
            if val_loss < state["val_loss"][state["best_epoch"]] or (epoch == 1 and stage.starts_untrained):
                state |= {"best_epoch": epoch, "best": copy.deepcopy(network.state_dict())}
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                save()
                saved = time.monotonic()
            advance(completed=epoch, note=f"validation loss {val_loss:.4f}")
        advance(
            completed=stage.epochs,
            note=f"best epoch {state['best_epoch']}, loss {state['val_loss'][state['best_epoch']]:.4f}",
        )
    save()
    network.load_state_dict(state["best"])
    return {key: state[key] for key in ("best_epoch", "train_loss", "val_loss")}


def learning_rate(stage: Stage, schedule: str, val_losses: list[float]) -> float:
    """Of the epoch that follows those losses."""
    epoch, warmup = len(val_losses), min(stage.warmup_epochs, stage.epochs - 1)
    if epoch <= warmup:
        return stage.learning_rate * WARMUP_SHARE
    if schedule == "cosine":
        return stage.learning_rate * (1 + math.cos(math.pi * (epoch - warmup - 1) / (stage.epochs - warmup))) / 2
    rate, best, waited = stage.learning_rate, math.inf, 0
    for loss in val_losses[warmup:]:
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
        if waited == PLATEAU_EPOCHS:
            rate, waited = rate / 2, 0
    return rate


def _train_epoch(
    network: nn.Module, train: Examples, batch_size: int, generator: torch.Generator, optimizer: Optimizer, rate: float
) -> float:
    network.train()
    losses = []
    for batch in torch.randperm(len(train.windows), generator=generator).to(train.windows.device).split(batch_size):
        if len(batch) > 1:  # batch normalisation needs two
            loss = train.loss(network, batch, generator)
            optimizer.descend(loss, rate)
            losses.append(loss.detach())
    return torch.stack(losses).mean().item()


def _channels_last(x: Tensor) -> Tensor:
    """Nearly halves the time of these narrow convolutions."""
    return x.contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def _loss(network: nn.Module, examples: Examples) -> float:
    network.eval()
    every = torch.arange(len(examples.windows), device=examples.windows.device)
    batches = every.split(math.ceil(FEATURES_AT_ONCE / examples.windows[0].numel()))
    return sum(examples.loss(network, batch).item() * len(batch) for batch in batches) / len(every)
