"""The head as it trains: on chosen cells, and with last layers of their own for mirrored views.

A mirrored left arrow is a right arrow, so a mirrored view must not teach the model's own objectness
or labels. It still teaches the boxes, and all layers below, which is where its worth lies.
"""

import copy

import torch
from torch import Tensor, nn

from gridbox.model.network.head import Branch, Head


class MirroredBranch(nn.Module):
    """A branch, and a twin that shares its hidden layer. The twin is dropped after training."""

    def __init__(self, branch: Branch) -> None:
        super().__init__()
        self.own, self.twin = branch, Branch(branch.hidden, copy.deepcopy(branch.output))

    def forward(self, cells: Tensor, mirrored: Tensor) -> Tensor:
        """Return the (N, outputs) logits of (N, C) cells, of which (N,) are from mirrored views."""
        return torch.where(mirrored[:, None], self.twin(cells), self.own(cells))


class TrainingHead(nn.Module):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self.objectness = MirroredBranch(head.objectness)
        self.box = head.box
        self.label = MirroredBranch(head.label) if head.label else None

    def output_layers(self) -> list[nn.Module]:
        return [module.output for module in self.modules() if isinstance(module, Branch)]
