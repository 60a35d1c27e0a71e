"""What a detector found in one photo."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..media.drawing import draw_boxes, draw_grid
from ..media.images import ImageSource, load_image
from ..names import DEFAULT_OVERLAP
from .nms import Candidates, survivors


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects, best first. Index with a number, a slice, a mask or a list to keep some of them."""

    boxes: Tensor  # (N, 4) xyxy in pixels of the upright photo
    scores: Tensor  # (N,)
    labels: list[str]
    width: int
    height: int
    objectness: Tensor = field(repr=False)  # (S, S), 0-1
    cell_boxes: Tensor = field(repr=False)  # (S, S, 4) every cell's box in pixels, not clipped
    source: ImageSource = field(repr=False)
    name: str | None = None  # the photo's file, if it came from one

    def __post_init__(self) -> None:
        count = len(self.labels)
        if self.boxes.shape != (count, 4) or self.scores.shape != (count,):
            shapes = f"{tuple(self.boxes.shape)} and {tuple(self.scores.shape)}"
            raise ValueError(f"{count} labels do not go with boxes and scores of shapes {shapes}")

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray | Tensor) -> "Detections":
        rows = np.arange(len(self))[index.numpy() if isinstance(index, Tensor) else index]
        kept = torch.tensor(np.atleast_1d(rows).tolist(), dtype=torch.long)
        labels = [self.labels[row] for row in kept.tolist()]
        return replace(self, boxes=self.boxes[kept], scores=self.scores[kept], labels=labels)

    def nms(self, overlap: float = DEFAULT_OVERLAP, across_labels: bool = False) -> "Detections":
        """Drop each box whose IoU with a better one, of its label or of any, is over `overlap`."""
        classes = torch.from_numpy(np.unique(self.labels, return_inverse=True)[1])
        return self[survivors(Candidates(self.boxes, self.scores, classes), overlap, across_labels)]

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that the command line prints."""
        rows = zip(self.boxes.tolist(), self.scores.tolist(), self.labels, strict=True)
        detections = [
            {"box": [round(side, 2) for side in box], "score": round(score, 4), "label": label}
            for box, score, label in rows
        ]
        return {"image": self.name, "width": self.width, "height": self.height, "detections": detections}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    def draw(self, grid: bool = False, heatmap: bool | None = None, boxes: bool = True) -> Image.Image:
        """Return the photo with its boxes. `grid` adds the cells, and by default their objectness."""
        image = load_image(self.source)
        draw_grid(image, self.objectness.numpy(), lines=grid, heat=grid if heatmap is None else heatmap)
        if boxes:
            draw_boxes(image, self.boxes.tolist(), self.labels, self.scores.tolist())
        return image
