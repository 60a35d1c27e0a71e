"""The detection loss. Quality focal loss: Li et al., 2020. GIoU: Rezatofighi et al., 2019."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from gridbox.model.network.codecs import BoxCodec

from ..recipe import Recipe
from .matcher import Targets

GIOU_WEIGHT = 2.0
L1_WEIGHT = 0.5
LABEL_WEIGHT = 0.5


class Predictions(NamedTuple):
    objectness: Tensor  # (B*S*S,) logits
    values: Tensor  # (P, 4) the positive cells' encoded boxes
    labels: Tensor | None  # (P, K) their logits, if there are several labels


@dataclass(frozen=True)
class DetectionLoss:
    codec: BoxCodec
    anchors: Tensor  # (S*S, 4)
    recipe: Recipe
    label_smoothing: float = 0.0

    def __call__(self, predicted: Predictions, targets: Targets) -> Tensor:
        objectness = self._objectness_loss(predicted.objectness, targets)
        if not len(targets.cells):
            views = len(predicted.objectness) // len(self.anchors)
            return objectness / views
        per_cell = self._box_loss(predicted.values, targets)
        if predicted.labels is not None:
            per_cell = per_cell + LABEL_WEIGHT * F.cross_entropy(
                predicted.labels, targets.classes, reduction="none", label_smoothing=self.label_smoothing
            )
        return (objectness + (per_cell * targets.quality).sum()) / targets.quality.sum().clamp(min=1)

    def decode(self, values: Tensor, cells: Tensor) -> Tensor:
        """Return the normalised xyxy boxes that these cells of a batch predict."""
        return self.codec.decode(values, self.anchors[cells % len(self.anchors)])

    def _objectness_loss(self, logits: Tensor, targets: Targets) -> Tensor:
        quality = torch.zeros_like(logits).index_put_((targets.cells,), targets.quality)
        loss = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        if self.recipe.assignment == "quality":
            loss = loss * (logits.sigmoid() - quality).square()
        return (loss * targets.counted).sum()

    def _box_loss(self, values: Tensor, targets: Targets) -> Tensor:
        if self.recipe.loss == "smooth-l1":
            encoded = self.codec.encode(targets.boxes, self.anchors[targets.cells % len(self.anchors)])
            return F.smooth_l1_loss(values, encoded, reduction="none").sum(dim=1)
        boxes, cell_side = self.decode(values, targets.cells), len(self.anchors) ** -0.5
        sides = (targets.boxes[:, 2:] - targets.boxes[:, :2]).clamp(min=cell_side).repeat(1, 2)
        # GIoU means nothing for a box turned inside out; the L1 term turns such a box back.
        upright = torch.cat([boxes[:, :2], torch.maximum(boxes[:, 2:], boxes[:, :2])], dim=1)
        giou = generalized_box_iou_loss(upright, targets.boxes, eps=1e-10)
        return GIOU_WEIGHT * giou + L1_WEIGHT * ((boxes - targets.boxes).abs() / sides).mean(dim=1)
