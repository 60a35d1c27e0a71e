"""Which cells answer for which box. Quality assignment follows TOOD (Feng et al., 2021)."""

from typing import NamedTuple

import torch
from torch import Tensor

from gridbox.model.network.boxes import center_cells

RADIUS = {"center": 0, "quality": 2}  # cells round a box's centre that may answer for it


class Pairs(NamedTuple):
    """Pairs of a box and a cell that could answer for it."""

    boxes: Tensor  # (P,) index of the box
    cells: Tensor  # (P,) index of the cell in its S*S grid
    slots: Tensor  # (P,) the cell's place in the window round the box's centre


def nearby_cells(boxes: Tensor, grid_size: int, radius: int) -> Pairs:
    """Pair each normalised xyxy box with its centre cell, and the cells near that which lie in it."""
    steps = torch.arange(-radius, radius + 1, device=boxes.device)
    offsets = torch.cartesian_prod(steps, steps)
    cells = center_cells(boxes, grid_size)[:, None] + offsets
    centers = (cells + 0.5) / grid_size
    inside = ((centers > boxes[:, None, :2]) & (centers < boxes[:, None, 2:])).all(dim=2)
    inside[:, len(offsets) // 2] = True
    box, slot = inside.nonzero(as_tuple=True)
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

    def by_box(values: Tensor) -> Tensor:
        table = values.new_zeros(int(pairs.boxes.max()) + 1, window)
        return table.index_put_((pairs.boxes, pairs.slots), values)

    cutoff = by_box(quality).topk(min(count, window), dim=1).values[:, -1]
    chosen = quality >= cutoff[pairs.boxes]
    chosen &= _wins_cell(ious * chosen, cells)
    quality, ious = quality * chosen, ious * chosen
    scale = by_box(ious).amax(dim=1) / by_box(quality).amax(dim=1).clamp(min=1e-20)
    return quality * scale[pairs.boxes]


def _wins_cell(claims: Tensor, cells: Tensor) -> Tensor:
    """Mark, for each cell, the one pair with the highest claim on it."""
    order = claims.argsort(descending=True, stable=True)
    order = order[cells[order].argsort(stable=True)]
    wins = torch.ones_like(cells, dtype=torch.bool)
    wins[order[1:]] = cells[order[1:]] != cells[order[:-1]]
    return wins
