"""Which cells answer for which box. Quality assignment follows TOOD (Feng et al., 2021)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gridbox.model.geometry import iou
from gridbox.model.network.boxes import cell_centers, center_cells

from ..features.batches import Batch

RADIUS = {"center": 0, "quality": 2}  # cells round a box's centre that may answer for it
LEAST_SIDE = 2  # cells; a narrower box counts as this wide, so that several cells learn it and vote on it
POSITIVES = 10  # the most cells that answer for one box, under quality assignment


class Targets(NamedTuple):
    """What a batch's cells should predict. Cells are numbered across the batch, view by view."""

    cells: Tensor  # (P,) the positive cells
    boxes: Tensor  # (P, 4) normalised xyxy
    classes: Tensor  # (P,)
    quality: Tensor  # (P,) their objectness targets; every other cell's is 0
    counted: Tensor  # (B*S*S,) false where a cell is neither an object nor background


class Pairs(NamedTuple):
    """Pairs of a box and a cell that could answer for it."""

    boxes: Tensor  # (P,) index of the box
    cells: Tensor  # (P,) index of the cell in its S*S grid
    slots: Tensor  # (P,) the cell's place in the window round the box's centre


class Matcher:
    def __init__(self, grid_size: int, assignment: str) -> None:
        self.grid_size, self.assignment = grid_size, assignment

    @torch.no_grad()
    def __call__(
        self, batch: Batch, objectness: Tensor, predict_boxes: Callable[[Tensor], Tensor]
    ) -> Targets:
        """Choose the positives from (B*S*S,) objectness logits, and the boxes that given cells predict."""
        boxes, images, classes = (
            column[~batch.ignored] for column in (batch.boxes, batch.images, batch.classes)
        )
        pairs = nearby_cells(boxes, self.grid_size, RADIUS[self.assignment])
        cells = images[pairs.boxes] * self.grid_size**2 + pairs.cells
        if self.assignment == "center" or not len(boxes):
            quality = assign_center(boxes, pairs, cells)
        else:
            ious = iou(predict_boxes(cells).T, boxes[pairs.boxes].T)
            quality = assign_quality(pairs, cells, objectness[cells].sigmoid(), ious, POSITIVES)
        positive = quality.nonzero()[:, 0]
        matched, counted = pairs.boxes[positive], self._outside_ignored(batch)
        counted[cells[positive]] = True
        return Targets(cells[positive], boxes[matched], classes[matched], quality[positive], counted)

    def _outside_ignored(self, batch: Batch) -> Tensor:
        """Return (B*S*S,), false where a cell lies in a difficult or crowd box."""
        boxes = batch.boxes[batch.ignored, None]
        centers = cell_centers(self.grid_size).to(boxes.device) / self.grid_size
        inside = ((centers > boxes[..., :2]) & (centers < boxes[..., 2:])).all(dim=2)
        covered = boxes.new_zeros(len(batch.mirrored), len(centers))
        return covered.index_add_(0, batch.images[batch.ignored], inside.float()).flatten() == 0


def nearby_cells(boxes: Tensor, grid_size: int, radius: int) -> Pairs:
    """Pair each normalised xyxy box with its centre cell, and the cells near that which lie in it."""
    steps = torch.arange(-radius, radius + 1, device=boxes.device)
    offsets = torch.cartesian_prod(steps, steps)
    cells = center_cells(boxes, grid_size)[:, None] + offsets
    starts, ends = (grid_size * boxes[:, None]).chunk(2, dim=2)
    reach = (ends - starts).clamp(min=LEAST_SIDE) / 2
    is_near = (cells + 0.5 - (starts + ends) / 2).abs() < reach
    box, slot = (is_near & (cells >= 0) & (cells < grid_size)).all(dim=2).nonzero(as_tuple=True)
    column, row = cells[box, slot].T
    return Pairs(box, row * grid_size + column, slot)


def assign_center(boxes: Tensor, pairs: Pairs, cells: Tensor) -> Tensor:
    """Return each pair's objectness target: 1, or 0 if a smaller box has the same centre cell.

    `cells` numbers the pairs' cells across the whole batch.
    """
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(dim=1)
    return _wins_cell(-areas[pairs.boxes], cells).float()


def assign_quality(pairs: Pairs, cells: Tensor, scores: Tensor, ious: Tensor, count: int) -> Tensor:
    """Return each pair's objectness target, which is 0 for all but each box's best `count` cells.

    Cells are ranked by how well they already predict the box. The best one's target is the box's
    best IoU, so that the score learns to say how good the box is.
    """
    ious = ious.clamp(min=0.05)  # a box that nothing overlaps yet must still be learnt
    quality = scores.sqrt().clamp(min=1e-4) * ious**4

    window = (2 * RADIUS["quality"] + 1) ** 2

    def per_box(values: Tensor) -> Tensor:
        """Spread the pairs' values over a (boxes, window) table."""
        table = values.new_zeros(int(pairs.boxes.max()) + 1, window)
        return table.index_put_((pairs.boxes, pairs.slots), values)

    cutoff = per_box(quality).topk(min(count, window), dim=1).values[:, -1]
    chosen = quality >= cutoff[pairs.boxes]
    chosen &= _wins_cell(ious * chosen, cells)
    quality, ious = quality * chosen, ious * chosen
    scale = per_box(ious).amax(dim=1) / per_box(quality).amax(dim=1).clamp(min=1e-20)
    return quality * scale[pairs.boxes]


def _wins_cell(claims: Tensor, cells: Tensor) -> Tensor:
    """Mark, for each cell, the one pair with the highest claim on it."""
    order = claims.argsort(descending=True, stable=True)
    order = order[cells[order].argsort(stable=True)]
    wins = torch.ones_like(cells, dtype=torch.bool)
    wins[order[1:]] = cells[order[1:]] != cells[order[:-1]]
    return wins
