from pathlib import Path

import pytest
import torch

import modelzoo
from modelzoo.training.augmentation import Augmentation
from modelzoo.training.loop import Examples, Stage, learning_rate


def test_a_plateau_halves_the_rate_after_three_epochs_without_gain():
    losses = [9, 5, 4, 4, 4, 4, 3, 4, 4, 4, 4]
    rates = [learning_rate(Stage("", 20, 8.0, 1, Path()), "plateau", losses[:epoch]) for epoch in range(1, 12)]
    assert rates == [0.08, 8, 8, 8, 8, 4, 4, 4, 4, 2, 2]


@pytest.mark.parametrize(("shares", "axis", "longest"), [((0.5, 0), 2, 4), ((0, 0.25), 3, 5)])
def test_a_mask_is_one_run_of_whole_frames_or_features(shares, axis, longest):
    masked = Augmentation((2, 8, 20), 0, *shares).apply(torch.ones(300, 2, 160, 1), torch.Generator().manual_seed(0))
    lines = masked.reshape(300, 2, 8, 20).movedim(axis, 1).flatten(2)
    kept = lines.mean(dim=2)
    assert set(kept.unique().tolist()) == {0, 1} and (kept == 0).any(dim=0).all()
    assert set((kept == 0).sum(dim=1).tolist()) == set(range(longest + 1))
    assert (kept.diff(dim=1) < 0).sum(dim=1).max() == 1


def test_only_training_sees_noise_and_the_target_stays_clean():
    examples = Examples(torch.ones(500, 1, 20, 1), augmentation=Augmentation((1, 1, 20), 0.5, 0, 0))
    assert examples.loss(torch.nn.Identity(), torch.arange(500)) == 0
    noisy = examples.loss(torch.nn.Identity(), torch.arange(500), torch.Generator().manual_seed(0))
    assert noisy.item() == pytest.approx(0.25, rel=0.05)


def test_a_spent_time_budget_ends_each_stage_after_one_epoch(small_config, tmp_path):
    settings = {"training.time_budget_seconds": 1e-9, "compilation.enable": False}
    stages = modelzoo.run(small_config, tmp_path, settings, quiet=True).results["training"]
    assert [len(each["val_loss"]) for each in stages.values()] == [2, 2]
