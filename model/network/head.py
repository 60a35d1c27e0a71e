"""The head: parallel branches of 1 x 1 convolutions, shared by all cells."""

import math

from torch import Tensor, nn

OBJECT_PRIOR = 0.01  # nearly every cell is background, so training starts from that answer


class Branch(nn.Module):
    def __init__(self, channels: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.hidden = nn.Conv2d(channels, hidden, 1)
        self.output = nn.Conv2d(hidden, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.output(self.hidden(features).relu_())


class Head(nn.Module):
    def __init__(self, channels: int, label_count: int) -> None:
        super().__init__()
        self.objectness = Branch(channels, 32, 1)
        self.box = Branch(channels, 96, 4)
        self.label = Branch(channels, 96, label_count) if label_count > 1 else None
        nn.init.constant_(self.objectness.get_parameter("output.bias"), math.log(OBJECT_PRIOR))

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        """Return objectness (B, 1, S, S), box (B, 4, S, S) and, with K > 1, label (B, K, S, S)."""
        branches = (self.objectness, self.box, self.label)
        return tuple(branch(features) for branch in branches if branch is not None)
