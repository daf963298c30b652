import copy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import modelzoo
from feature_extraction.frames import gain_response
from modelzoo.catalogue import example_folders
from modelzoo.config.schema import Training
from modelzoo.training.augmentation import Augmentation
from modelzoo.training.factored import Factored, machines_of
from modelzoo.training.loop import Examples, Stage, learning_rate
from modelzoo.training.optimizer import Optimizer
from tests.detectors import preset


@pytest.mark.parametrize(
    ("name", "kind"),
    [("sgd", partial(torch.optim.SGD, momentum=0.9)), ("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)],
)
def test_steps_are_those_of_torchs_own_optimizers(name, kind):
    torch.manual_seed(0)
    network, x = torch.nn.ModuleList([torch.nn.Linear(5, 3), torch.nn.Linear(1, 1)]), torch.randn(8, 5)
    ours = Optimizer(network, Training(model_name="MLP", optimizer=name, weight_decay=0.1))
    theirs = kind((twin := copy.deepcopy(network)).parameters(), lr=0.05, weight_decay=0.1)
    for _ in range(5):
        ours.descend(network[0](x).square().mean(), 0.05)
        theirs.zero_grad()
        twin[0](x).square().mean().backward()
        theirs.step()
    torch.testing.assert_close(network.state_dict(), twin.state_dict())


def test_a_plateau_halves_the_rate_after_three_epochs_without_gain():
    losses = [9, 5, 4, 4, 4, 4, 3, 4, 4, 4, 4]
    rates = [learning_rate(Stage("", 20, 8.0, 1, Path()), "plateau", losses[:epoch]) for epoch in range(1, 12)]
    assert rates == [0.08, 8, 8, 8, 8, 4, 4, 4, 4, 2, 2]


@pytest.mark.parametrize(("shares", "axis", "longest"), [((0.5, 0), 2, 4), ((0, 0.25), 3, 5)])
def test_a_mask_is_one_run_of_whole_frames_or_features(shares, axis, longest):
    masked = Augmentation((2, 8, 20), 0, *shares).corrupt(torch.ones(300, 2, 160, 1), torch.Generator().manual_seed(0))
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
    settings = {"training.time_budget_seconds": 1e-9, "training.gain_db": 3, "compilation.enable": False}
    stages = modelzoo.run(small_config, tmp_path, settings, quiet=True).results["training"]
    assert [len(each["val_loss"]) for each in stages.values()] == [2, 2]


def test_a_shift_rotates_whole_frames():
    ramp = torch.arange(6.0).repeat_interleave(4).reshape(1, 1, 24, 1).repeat(99, 1, 1, 1)
    shifted = Augmentation((1, 6, 4), 0, 0, 0, True).vary(ramp, torch.Generator().manual_seed(0)).reshape(99, 24)
    assert set(map(tuple, shifted.tolist())) == {tuple(ramp[0].roll(4 * by).ravel().tolist()) for by in range(6)}


def test_styles_mix_only_within_a_class_and_across_groups():
    labels, groups = torch.tensor([0, 0, 1, 1]).repeat(50), torch.tensor([0, 1, 2, 2]).repeat(50)
    wave = torch.tensor([1.0, -1]).repeat(3).repeat_interleave(4).reshape(1, 1, 24, 1)
    x = (1 + groups).reshape(-1, 1, 1, 1) * wave + 10 * groups.reshape(-1, 1, 1, 1)
    mixed = Augmentation((1, 6, 4), 0, 0, 0, False, 1).mix_styles(x, labels, groups, torch.Generator().manual_seed(0))
    torch.testing.assert_close(mixed[labels == 1], x[labels == 1])
    means = mixed[labels == 0].mean(dim=2, keepdim=True)
    torch.testing.assert_close(mixed[labels == 0], means + (1 + means / 10) * wave)
    assert 20 < ((means.ravel() - 10 * groups[labels == 0]).abs() > 5).sum() < 80


def test_health_is_judged_among_the_true_machines_classes():
    assert machines_of(("Fan_bad", "fan-ok", "oil_pump_bad", "oil_pump_ok", "oil_pump_worn")) == [0, 0, 1, 1, 1]
    network = Factored(torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(3, 5)), [0, 0, 1, 1, 1])
    for parameter in network.parameters():
        parameter.data.zero_()
    assert network(torch.ones(2, 3), torch.tensor([1, 4]))[1].tolist() == pytest.approx(0.3 * np.log([2 * 2, 2 * 3]))
    with pytest.raises(modelzoo.UserError, match="named like pump_normal"):
        machines_of(("pump",))


@pytest.mark.slow
def test_the_machine_sound_example_runs_on_stand_in_sounds(tmp_path):
    rng, time = np.random.default_rng(0), np.arange(12000) / 16000
    for machine, hertz in (("fan", 400), ("pump", 3000)):
        for health, knock in (("normal", 0), ("abnormal", 0.2)):
            for section in range(5):
                noise = rng.normal(size=len(time)) * (0.002 + knock * (time % 0.06 < 0.004))
                sound = (0.1 * np.sin(2 * np.pi * hertz * time) * (time % 0.1 < 0.05) + noise) / (1 + section)
                (folder := tmp_path / "data" / f"{machine}_{health}" / str(section)).mkdir(parents=True)
                soundfile.write(folder / "a.wav", sound, 16000)
    settings = {
        "dataset.input_data_path": tmp_path / "data",
        "data_processing_feature_extraction.num_frame_concat": 8,
        "data_processing_feature_extraction.frame_skip": 4,
        "training.model_parameters": {"filters": 4, "second_filters": 8, "last_filters": 16},
        "training.learning_rate": 0.01,
    }
    run = modelzoo.run(example_folders()["machine_sound"] / "config.yaml", tmp_path / "run", settings, quiet=True)
    assert (
        run.results["metrics"]["deployed"]["accuracy"] > 0.5 and run.results["targets"]["portenta-h7"]["golden_match"]
    )
    assert len({each["name"].split("/")[1] for each in run.results["recordings"]}) == 1
    assert modelzoo.bench(run.folder)["portenta-h7"]["layers"][-1]["shape"][-1] == 4


def test_gain_moves_levels_and_nothing_else():
    np.testing.assert_allclose(gain_response(preset("Vibration")).ravel(), [1] * 18 + [0, 0], atol=1e-6)
    np.testing.assert_allclose(gain_response(preset("MFCC")), 0, atol=1e-4)
    plain = preset("MFCC", feat_ext_transform=["MEL", "LOG_DB", "DCT", "STATISTICS"])
    np.testing.assert_allclose(gain_response(plain).ravel(), [40**0.5] + [0] * 119, atol=1e-4)


def test_an_autoencoders_target_follows_gain_and_shift():
    augmentation, generator = Augmentation((1, 4, 5), 0, 0, 0, True, 0, torch.ones(1, 20, 1)), torch.Generator()
    examples = Examples(torch.arange(200.0).reshape(10, 1, 20, 1), augmentation=augmentation)
    assert examples.loss(torch.nn.Identity(), torch.arange(10), generator) == 0
    assert 0 < augmentation.vary(torch.zeros(10, 1, 20, 1), generator).abs().max() <= 1
