"""The head: parallel branches of 1 x 1 convolutions, shared by all cells."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

OBJECT_PRIOR = 0.01  # nearly every cell is background, so training starts from that answer


class Pointwise(nn.Conv2d):
    """A 1 x 1 convolution over (B, C, S, S) maps, or over (N, C) chosen cells."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        # As a convolution, each new number of cells would compile a new kernel.
        return F.linear(x, self.weight.flatten(1), self.bias) if x.ndim == 2 else super().forward(x)


class Branch(nn.Module):
    def __init__(self, hidden: Pointwise, output: Pointwise) -> None:
        super().__init__()
        self.hidden, self.output = hidden, output

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.hidden(features).relu_()
        if hidden.dtype == self.output.weight.dtype:
            return self.output(hidden)
        with torch.autocast(hidden.device.type, enabled=False):  # bf16 is too coarse for a box's sides
            return self.output(hidden.float())


class Head(nn.Module):
    def __init__(self, channels: int, label_count: int) -> None:
        super().__init__()

        def branch(width: int, outputs: int) -> Branch:
            return Branch(Pointwise(channels, width), Pointwise(width, outputs))

        self.objectness = branch(32, 1)
        self.box = branch(96, 4)
        self.label = branch(96, label_count) if label_count > 1 else None
        nn.init.constant_(self.objectness.get_parameter("output.bias"), math.log(OBJECT_PRIOR))

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        """Return objectness (B, 1, S, S), box (B, 4, S, S) and, with K > 1, label (B, K, S, S)."""
        branches = (self.objectness, self.box, self.label)
        return tuple(branch(features) for branch in branches if branch is not None)
