"""Box voting (Gidaris and Komodakis, 2015), on the grid.

Several cells see each object, and their mean is closer to it than any one of them. The vote comes
before the threshold, so it is part of the exported graph.
"""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry import iou

AGREE_FROM = 0.6  # IoU


def vote(boxes: Tensor, objectness: Tensor) -> Tensor:
    """Replace each of the (B, S*S, 4) xyxy boxes by the mean of those in its 3 x 3 cells that agree with it.

    Each counts as much as its cell's (B, S, S) objectness.
    """
    side = objectness.shape[1]
    maps = torch.cat([boxes.transpose(1, 2).reshape(-1, 4, side, side), objectness[:, None]], dim=1)
    padded = F.pad(maps, [1, 1, 1, 1])
    shifts = product(range(3), repeat=2)
    near = torch.stack([padded[:, :, y : y + side, x : x + side] for y, x in shifts], dim=2).flatten(3)
    own = maps.flatten(2)[:, :, None]  # (B, 5, 1, cells) against the neighbours' (B, 5, 9, cells)
    agreement = iou(own[:, :4].split(1, dim=1), near[:, :4].split(1, dim=1))
    # A vote fades in from AGREE_FROM, so that a rounding error never moves a box by a jump.
    weights = near[:, 4:] * (agreement - AGREE_FROM).relu()
    shift = (weights * (near[:, :4] - own[:, :4])).sum(dim=2) / (weights.sum(dim=2) + 1e-12)
    return boxes + shift.transpose(1, 2)
