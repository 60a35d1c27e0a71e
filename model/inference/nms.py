"""From a box and scores for every cell to a short list of objects."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms, nms


class Candidates(NamedTuple):
    """Normalised xyxy boxes (N, 4), scores (N,) and label indices (N,)."""

    boxes: Tensor
    scores: Tensor
    classes: Tensor

    def take(self, index: Tensor) -> "Candidates":
        return Candidates(self.boxes[index], self.scores[index], self.classes[index])


def candidates(boxes: Tensor, scores: Tensor, threshold: float) -> Candidates:
    """Keep each pair of cell and label that reaches the threshold, clipped to the photo.

    `boxes` is (S*S, 4) and `scores` (S*S, K), as `Network.decode` gives them for one photo.
    """
    clipped, table = boxes.numpy().clip(0, 1), scores.numpy()  # on so few numbers, NumPy is quicker
    cells, classes = np.divmod(np.flatnonzero(table >= threshold), table.shape[1])
    has_area = (clipped[cells, 2:] > clipped[cells, :2]).all(axis=1)
    cells, classes = cells[has_area], classes[has_area]
    return Candidates(*map(torch.from_numpy, (clipped[cells], table[cells, classes], classes)))


def survivors(found: Candidates, overlap: float, across_labels: bool) -> Tensor:
    """Return, best first, the index of each box whose IoU with every better one is at most `overlap`."""
    if across_labels or len(set(found.classes.tolist())) == 1:
        return nms(found.boxes, found.scores, overlap)
    return batched_nms(found.boxes, found.scores, found.classes, overlap)


def joined(parts: list[Candidates]) -> Candidates:
    return Candidates(*(torch.cat(column) for column in zip(*parts, strict=True)))
