"""Box formats and grid geometry. Boxes are (..., 4) tensors, and everything is differentiable."""

from typing import Literal, get_args

import torch
from torch import Tensor

BoxFormat = Literal["corners", "centroid", "minmax"]


def convert_boxes(boxes: Tensor, source: BoxFormat, target: BoxFormat) -> Tensor:
    """Convert between corners (x0, y0, x1, y1), centroid (x, y, w, h) and minmax (x0, x1, y0, y1)."""
    for layout in (source, target):
        if layout not in get_args(BoxFormat):
            raise ValueError(f"unknown box format {layout!r}: choose from {get_args(BoxFormat)}")
    if source == target:
        return boxes
    if source == "centroid":
        center, size = boxes[..., :2], boxes[..., 2:]
        boxes = torch.cat([center - size / 2, center + size / 2], dim=-1)
    if "minmax" in (source, target):
        boxes = boxes[..., [0, 2, 1, 3]]
    if target == "centroid":
        low, high = boxes[..., :2], boxes[..., 2:]
        boxes = torch.cat([(low + high) / 2, high - low], dim=-1)
    return boxes


def to_pixels(boxes: Tensor, width: float, height: float, layout: BoxFormat = "corners") -> Tensor:
    """Scale boxes from 0-1 to the pixels of a width x height photo."""
    return boxes * _extent(boxes, width, height, layout)


def to_normalized(boxes: Tensor, width: float, height: float, layout: BoxFormat = "corners") -> Tensor:
    """Scale boxes from the pixels of a width x height photo to 0-1."""
    return boxes / _extent(boxes, width, height, layout)


def _extent(boxes: Tensor, width: float, height: float, layout: BoxFormat) -> Tensor:
    order = [width, width, height, height] if layout == "minmax" else [width, height] * 2
    return boxes.new_tensor(order)


def cell_centers(grid_size: int) -> Tensor:
    """Return the (S*S, 2) x, y centre of each cell in grid units, row by row."""
    steps = torch.arange(grid_size) + 0.5
    y, x = torch.meshgrid(steps, steps, indexing="ij")
    return torch.stack([x, y], dim=-1).reshape(-1, 2)


def grid_anchors(grid_size: int, size: tuple[float, float] | None = None) -> Tensor:
    """Return (S*S, 4) normalised corners of one anchor per cell, centred on it, row by row.

    `size` is the anchors' normalised width and height. Without it they are the cells themselves.
    """
    centers = cell_centers(grid_size) / grid_size
    half = torch.tensor(size or (1 / grid_size, 1 / grid_size)) / 2
    return torch.cat([centers - half, centers + half], dim=-1)


def center_cells(boxes: Tensor, grid_size: int) -> Tensor:
    """Return the (N, 2) column and row of the cell under the centre of each normalised xyxy box."""
    centers = convert_boxes(boxes, "corners", "centroid")[:, :2]
    return (centers * grid_size).long().clamp(0, grid_size - 1)
