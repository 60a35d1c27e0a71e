"""The detection loss. Quality focal loss: Li et al., 2020. GIoU: Rezatofighi et al., 2019."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from gridbox.model.network.boxes import cell_centers
from gridbox.model.network.head import Branch
from gridbox.model.network.network import Network

from ..features.extraction import Batch
from ..recipe import Recipe
from .matcher import RADIUS, assign_center, assign_quality, nearby_cells

GIOU_WEIGHT = 2.0
L1_WEIGHT = 0.5
LABEL_WEIGHT = 0.5


class DetectionLoss:
    """Runs the head and scores it. The box and label branches run only on the cells that count."""

    def __init__(self, network: Network, recipe: Recipe, smoothing: float = 0.0) -> None:
        self.head, self.codec, self.anchors = network.head, network.codec, network.anchors
        self.grid_size, self.recipe, self.smoothing = network.grid_size, recipe, smoothing
        self.centers = (cell_centers(self.grid_size) / self.grid_size).to(network.device)

    def __call__(self, features: Tensor, batch: Batch) -> Tensor:
        """Return the loss of the head on (B, C, S, S) features."""
        logits = self.head.objectness(features).float().flatten()
        targets, counted = torch.zeros_like(logits), self._outside_ignored(batch, len(features))
        boxes, images, classes = (x[~batch.ignored] for x in (batch.boxes, batch.images, batch.classes))
        if not len(boxes):
            return self._objectness_loss(logits, targets, counted) / len(features)

        pairs = nearby_cells(boxes, self.grid_size, RADIUS[self.recipe.assignment])
        cells = images[pairs.boxes] * self.grid_size**2 + pairs.cells
        wanted, anchors = boxes[pairs.boxes], self.anchors[pairs.cells]
        rows = features.permute(0, 2, 3, 1).flatten(0, 2)
        with torch.no_grad():
            if self.recipe.assignment == "center":
                quality = assign_center(boxes, pairs, cells)
            else:
                guessed = self.codec.decode(_run(self.head.box, rows[cells]), anchors)
                ious = paired_iou(guessed, wanted)
                quality = assign_quality(pairs, cells, logits[cells].sigmoid(), ious, self.recipe.positives)

        positive = quality.nonzero()[:, 0]
        cells, quality = cells[positive], quality[positive]
        targets[cells], counted[cells] = quality, True
        rows = rows.index_select(0, cells)
        per_cell = self._box_loss(_run(self.head.box, rows), wanted[positive], anchors[positive])
        if self.head.label is not None:
            labels = classes[pairs.boxes[positive]]
            per_cell = per_cell + LABEL_WEIGHT * F.cross_entropy(
                _run(self.head.label, rows), labels, reduction="none", label_smoothing=self.smoothing
            )
        total = self._objectness_loss(logits, targets, counted) + (per_cell * quality).sum()
        return total / quality.sum().clamp(min=1)

    def _outside_ignored(self, batch: Batch, count: int) -> Tensor:
        """Return (B*S*S,), false where a cell lies in a difficult or crowd box."""
        boxes = batch.boxes[batch.ignored, None]
        inside = ((self.centers > boxes[..., :2]) & (self.centers < boxes[..., 2:])).all(dim=2)
        covered = boxes.new_zeros(count, len(self.centers))
        return covered.index_add_(0, batch.images[batch.ignored], inside.float()).flatten() == 0

    def _objectness_loss(self, logits: Tensor, targets: Tensor, counted: Tensor) -> Tensor:
        loss = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        if self.recipe.assignment == "quality":
            loss = loss * (logits.sigmoid() - targets).square()
        return (loss * counted).sum()

    def _box_loss(self, values: Tensor, wanted: Tensor, anchors: Tensor) -> Tensor:
        if self.recipe.loss == "smooth-l1":
            return F.smooth_l1_loss(values, self.codec.encode(wanted, anchors), reduction="none").sum(dim=1)
        boxes = self.codec.decode(values, anchors)
        sides = (wanted[:, 2:] - wanted[:, :2]).clamp(min=1 / self.grid_size).repeat(1, 2)
        # GIoU means nothing for a box turned inside out; the L1 term turns such a box back.
        upright = torch.cat([boxes[:, :2], torch.maximum(boxes[:, 2:], boxes[:, :2])], dim=1)
        giou = generalized_box_iou_loss(upright, wanted, eps=1e-10)
        return GIOU_WEIGHT * giou + L1_WEIGHT * ((boxes - wanted).abs() / sides).mean(dim=1)


def paired_iou(first: Tensor, second: Tensor) -> Tensor:
    """Return the IoU of each (N, 4) xyxy box with its partner; torchvision's is N x N."""
    low, high = torch.maximum(first[:, :2], second[:, :2]), torch.minimum(first[:, 2:], second[:, 2:])
    shared, one, other = (
        sides.clamp(min=0).prod(dim=1)
        for sides in (high - low, first[:, 2:] - first[:, :2], second[:, 2:] - second[:, :2])
    )
    return shared / (one + other - shared).clamp(min=1e-12)


def _run(branch: Branch, rows: Tensor) -> Tensor:
    """Apply a branch to (N, C) cells. As convolutions, each new N would compile a new kernel."""
    hidden = F.linear(rows, branch.hidden.weight.flatten(1), branch.hidden.bias).relu_()
    with torch.autocast(rows.device.type, enabled=False):  # bf16 is too coarse for a box's sides
        return F.linear(hidden.float(), branch.output.weight.flatten(1), branch.output.bias)
