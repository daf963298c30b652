"""Random changes to training windows. Validation and test never see them."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Augmentation:
    parts: tuple[int, int, int]  # a window as (channels, frames, features)
    noise: float  # in deviations of each feature
    time_mask: float  # the largest share of the frames that one run of zeros covers
    frequency_mask: float  # likewise, of the features

    def apply(self, windows: Tensor, generator: torch.Generator) -> Tensor:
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
