"""A corrected photo, reduced to what learning needs, so that hundreds of them take little memory."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gridbox.model.config import MAX_LABEL_LENGTH
from gridbox.model.inference.cells import Cells
from gridbox.model.media.images import ImageSource, load_reduced

from .proposals import pairwise_inside, pairwise_iou, row_max

PICTURE_SIDE = 640
BACKGROUND_CELLS = 120  # of a photo's 576, on average
NEAR_IOU, CLOSE_IOU = 0.2, 0.45


class Objects(NamedTuple):
    boxes: Tensor  # (N, 4) normalised xyxy
    labels: tuple[str, ...]
    ignored: Tensor  # (M, 4) regions that are neither objects nor background

    def counts_for(self, boxes: Tensor) -> Tensor:
        """Tell which boxes can be judged: those near an object, and those outside the ignored regions."""
        is_close = row_max(pairwise_iou(boxes, self.boxes)) > CLOSE_IOU
        return is_close | (row_max(pairwise_inside(boxes, self.ignored)) < 0.5)


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo's cells by priority sampling (Duffield et al., 2007): any first rows are a fair draw."""

    cells: Cells
    crowding: Tensor  # (N,)
    importance: Tensor  # (N,)
    priority: Tensor  # (N,) falling
    cutoff: float = 0.0  # the highest priority that was left out

    @property
    def weights(self) -> Tensor:
        """Return how many of the photo's cells each row stands for."""
        return (self.cutoff / self.importance).clamp(min=1)

    def first(self, count: int) -> "Sample":
        if count >= len(self.priority):
            return self
        rows = torch.arange(count)
        return replace(self.take(rows), cutoff=float(self.priority[count]))

    def take(self, rows: Tensor) -> "Sample":
        cells = Cells(**{name: array[rows.numpy()] for name, array in vars(self.cells).items()})
        return Sample(cells, self.crowding[rows], self.importance[rows], self.priority[rows], self.cutoff)


@dataclass(frozen=True, eq=False)
class Example:
    objects: Objects
    sample: Sample
    jpeg: bytes  # a small copy, since the photo itself may be gone when the student gets to it


def make_example(
    source: ImageSource, cells: Cells, name_logits: Tensor, objects: Objects, seed: int
) -> Example:
    """Keep the cells on and near objects, and of the background mostly what the (576, K) names mistake."""
    boxes = cell_boxes(cells)
    ious = row_max(pairwise_iou(boxes, objects.boxes))
    background = 0.6 * (name_logits.amax(dim=1) / 2).softmax(dim=0) + 0.4 / len(boxes)
    importance = BACKGROUND_CELLS * background + 0.25 * (ious > NEAR_IOU) + (ious > CLOSE_IOU)
    priority = importance / (1 - torch.rand(len(boxes), generator=torch.Generator().manual_seed(seed)))
    order = priority.argsort(descending=True)
    sample = Sample(cells, crowding(boxes), importance, priority).take(
        order[objects.counts_for(boxes)[order]]
    )
    return Example(objects, sample.first(int((priority >= 1).sum())), _small_jpeg(source))


def cell_boxes(cells: Cells) -> Tensor:
    return torch.tensor(cells.boxes).float().clamp(0, 1)


def crowding(boxes: Tensor) -> Tensor:
    """Return (N,) a log count of the cells that offer about the same box. Objects draw many."""
    return (pairwise_iou(boxes, boxes) - 0.3).relu().sum(dim=1).clamp(min=0.7).log()


def checked_objects(
    boxes: object, labels: Sequence[str], ignored: object, width: int, height: int
) -> Objects:
    """Check (N, 4) xyxy boxes in pixels, their labels and (N,) flags, and clip the boxes to the photo."""
    pixels = np.asarray(boxes, np.float32)
    pixels = pixels if pixels.size else pixels.reshape(0, 4)
    if isinstance(labels, str) or pixels.shape != (len(labels), 4):
        raise ValueError(
            f"expected a label for each xyxy box, got boxes of shape {pixels.shape} and {labels!r:.80}"
        )
    clipped = (pixels / np.array([width, height] * 2, np.float32)).clip(0, 1)
    is_sound = np.isfinite(pixels).all(axis=1) & (clipped[:, 2:] > clipped[:, :2]).all(axis=1)
    if not is_sound.all():
        raise ValueError(
            f"the box {pixels[~is_sound][0].tolist()} has no area in this {width} x {height} photo: "
            "give x0, y0, x1, y1 in pixels"
        )
    skip = np.zeros(len(labels), bool) if ignored is None else np.asarray(ignored, bool)
    kept = tuple(compress(map(checked_label, labels), ~skip))
    return Objects(torch.from_numpy(clipped[~skip]), kept, torch.from_numpy(clipped[skip]))


def checked_label(label: str) -> str:
    if not (isinstance(label, str) and 0 < len(label.strip()) <= MAX_LABEL_LENGTH):
        raise ValueError(f"a label is text of 1 to {MAX_LABEL_LENGTH} letters, got {label!r:.80}")
    return label.strip()


def _small_jpeg(source: ImageSource) -> bytes:
    image, _ = load_reduced(source, PICTURE_SIDE)
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()
