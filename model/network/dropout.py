"""Noise that keeps a run from overfitting. It is off until training gives it a rate."""

import numpy as np
from torch import Tensor, nn


class Dropout(nn.Module):
    """Zeroes whole channels of (B, C, H, W) features.

    It draws from a generator of its own, so that a run neither depends on PyTorch's global one nor moves it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rate = 0.0
        self.random = np.random.default_rng(0)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return x
        kept = self.random.random(self.mask_shape(x)) >= self.rate
        return x * x.new_tensor(kept / (1 - self.rate))

    def mask_shape(self, x: Tensor) -> tuple[int, ...]:
        return (x.shape[0], x.shape[1], 1, 1)


class DropPath(Dropout):
    """Zeroes the whole of a block's residual for some photos (stochastic depth: Huang et al., 2016)."""

    def mask_shape(self, x: Tensor) -> tuple[int, ...]:
        return (x.shape[0], 1, 1, 1)
