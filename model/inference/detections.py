"""What a detector found in one photo."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from ..choices import DEFAULT_OVERLAP
from ..media.drawing import draw_boxes, draw_grid
from ..media.images import ImageSource, load_image
from .nms import Candidates, nms


class Labels(list[str]):
    """A list of names. Compared with one name it gives a mask, as an array would."""

    def __eq__(self, other: object) -> Any:
        return np.array(self, object) == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects, best first. Index with a number, a slice, a mask or a list to keep some of them."""

    boxes: np.ndarray  # (N, 4) xyxy in pixels of the upright photo
    scores: np.ndarray  # (N,)
    labels: list[str]
    width: int
    height: int
    objectness: np.ndarray = field(repr=False)  # (S, S), 0-1
    cell_boxes: np.ndarray = field(repr=False)  # (S, S, 4) every cell's box in pixels, not clipped
    source: ImageSource = field(repr=False)
    name: str | None = None  # the photo's file, if it came from one

    def __post_init__(self) -> None:
        count = len(self.labels)
        if self.boxes.shape != (count, 4) or self.scores.shape != (count,):
            shapes = f"{self.boxes.shape} and {self.scores.shape}"
            raise ValueError(f"{count} labels do not go with boxes and scores of shapes {shapes}")
        object.__setattr__(self, "labels", Labels(self.labels))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray) -> "Detections":
        if isinstance(index, bool | np.bool_ | str):
            raise TypeError(f'cannot index with {index!r}; for one label, use found[found.labels == "cat"]')
        # As an array, since NumPy would take a tensor that holds one boolean for a number.
        rows = np.arange(len(self))[np.asarray(index) if hasattr(index, "__array__") else index]
        kept = np.atleast_1d(rows)
        labels = [self.labels[row] for row in kept.tolist()]
        return replace(self, boxes=self.boxes[kept], scores=self.scores[kept], labels=labels)

    def nms(self, overlap: float = DEFAULT_OVERLAP, across_labels: bool = False) -> "Detections":
        """Drop each box whose IoU with a better one, of its label or of any, is over `overlap`."""
        classes = np.unique(self.labels, return_inverse=True)[1]
        return self[nms(Candidates(self.boxes, self.scores, classes), overlap, across_labels)]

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
        draw_grid(image, self.objectness, lines=grid, heat=grid if heatmap is None else heatmap)
        if boxes:
            draw_boxes(image, self.boxes.tolist(), self.labels, self.scores.tolist())
        return image
