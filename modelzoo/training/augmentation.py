"""Random changes to training windows. Validation and test never see them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

MIXSTYLE_ALPHA = 0.1  # of the beta distribution: most mixtures are nearly all of one side


@dataclass(frozen=True, eq=False)
class Augmentation:
    parts: tuple[int, int, int]  # a window as (channels, frames, features)
    noise: float  # in deviations of each feature
    time_mask: float  # the largest share of the frames that one run of zeros covers
    frequency_mask: float  # likewise, of the features
    time_shift: bool = False  # rotates the frames
    mixstyle_probability: float = 0
    gain: Tensor | None = None  # what the largest gain adds to a window

    def vary(self, windows: Tensor, generator: torch.Generator) -> Tensor:
        """To other windows that the machine could have given."""
        if self.gain is not None:
            shares = 2 * torch.rand(len(windows), 1, 1, 1, generator=generator) - 1
            windows = windows + (shares * self.gain).to(windows.device)
        if not self.time_shift:
            return windows
        x = windows.reshape(-1, *self.parts)
        frames = torch.arange(x.shape[2]) + torch.randint(x.shape[2], (len(x), 1, 1), generator=generator)
        return x.take_along_dim((frames % x.shape[2])[..., None].to(x.device), dim=2).reshape(windows.shape)

    def corrupt(self, windows: Tensor, generator: torch.Generator) -> Tensor:
        """An autoencoder has to undo these."""
        if not (self.noise or self.time_mask or self.frequency_mask):
            return windows
        x = windows.reshape(-1, *self.parts)
        if self.noise:
            x = x + self.noise * torch.randn(x.shape, generator=generator).to(x.device)
        for axis, share in ((2, self.time_mask), (3, self.frequency_mask)):
            if longest := int(share * x.shape[axis]):
                lengths = torch.randint(longest + 1, (len(x), 1), generator=generator)
                starts = (torch.rand(len(x), 1, generator=generator) * (x.shape[axis] - lengths + 1)).long()
                places = torch.arange(x.shape[axis]) - starts
                kept = ((places < 0) | (places >= lengths)).to(x.device)
                x = x * kept[:, None, :, None].movedim(2, axis)  # zero is a standardised feature's mean
        return x.reshape(windows.shape)

    def mix_styles(self, windows: Tensor, labels: Tensor, groups: Tensor, generator: torch.Generator) -> Tensor:
        """Frequency-MixStyle: each feature's mean and deviation over time move towards those of a partner, which is a
        window of the same class from another group."""
        if not self.mixstyle_probability:
            return windows
        x, rng = (
            windows.reshape(-1, *self.parts),
            np.random.default_rng(torch.randint(2**31, (2,), generator=generator).numpy()),
        )
        allowed = (labels[:, None] == labels) & (groups[:, None] != groups)
        partners = (allowed * x.new_tensor(1 + rng.random(allowed.shape))).argmax(dim=1)
        shares = rng.beta(MIXSTYLE_ALPHA, MIXSTYLE_ALPHA, len(x)) * (rng.random(len(x)) < self.mixstyle_probability)
        share = (x.new_tensor(shares) * allowed.any(dim=1)).reshape(-1, 1, 1, 1)
        mean, deviation = x.mean(dim=2, keepdim=True), (x.var(dim=2, keepdim=True, correction=0) + 1e-6).sqrt()
        mixed = (x - mean) / deviation * deviation.lerp(deviation[partners], share) + mean.lerp(mean[partners], share)
        return mixed.reshape(windows.shape)
