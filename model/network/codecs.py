"""The four ways to write a box as numbers that a network can predict.

`centroid` is the encoding of R-CNN (Girshick et al., 2014) and SSD (Liu et al., 2016); `ltrb` is
that of FCOS (Tian et al., 2019). All four measure a box against a reference box, in units of its
sides. For `ltrb` the reference is the grid cell itself, so it needs no anchors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from ..choices import ENCODINGS, Encoding
from .boxes import convert_boxes

SSD_STD = (0.1, 0.1, 0.2, 0.2)
MAX_LOG_SCALE = math.log(10_000)  # keeps exp finite, far above any real ratio of box to anchor


@dataclass(frozen=True)
class BoxCodec:
    """Encodes xyxy boxes against xyxy anchors, standardised as (value - mean) / std.

    Boxes and anchors are (..., 4) in the same unit, and broadcast against each other.
    """

    encoding: Encoding = "ltrb"
    mean: Sequence[float] = (0.0, 0.0, 0.0, 0.0)
    std: Sequence[float] = (1.0, 1.0, 1.0, 1.0)

    def __post_init__(self) -> None:
        if self.encoding not in ENCODINGS:
            raise ValueError(f"unknown encoding {self.encoding!r}: choose from {ENCODINGS}")
        if len(self.mean) != 4 or not all(map(math.isfinite, self.mean)):
            raise ValueError(f"mean must be four finite numbers, got {self.mean}")
        if len(self.std) != 4 or not all(0 < value < math.inf for value in self.std):
            raise ValueError(f"std must be four positive numbers, got {self.std}")

    @classmethod
    def from_variances(cls, encoding: Encoding, variances: Sequence[float]) -> Self:
        """Take true variances. What SSD code calls "variances" is `std=SSD_STD`."""
        return cls(encoding, std=tuple(math.sqrt(value) for value in variances))

    def measured(self, boxes: Tensor, anchors: Tensor, center: bool = False) -> Self:
        """Return this codec with the statistics of these boxes; the mean is 0 unless `center`."""
        values = self._offsets(boxes, anchors).reshape(-1, 4)
        if not len(values):
            raise ValueError("cannot measure the statistics of no boxes")
        std, mean = torch.std_mean(values, dim=0, correction=0)
        std = torch.where(std > 1e-4, std, 1.0)  # a constant needs no scaling
        return replace(self, mean=tuple((mean if center else 0 * std).tolist()), std=tuple(std.tolist()))

    def encode(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        """Return the (..., 4) numbers that stand for the boxes."""
        offsets = self._offsets(boxes, anchors)
        return (offsets - offsets.new_tensor(self.mean)) / offsets.new_tensor(self.std)

    def decode(self, values: Tensor, anchors: Tensor) -> Tensor:
        """Return the (..., 4) xyxy boxes: the exact inverse of `encode`."""
        offsets = values * values.new_tensor(self.std) + values.new_tensor(self.mean)
        center, size = _center_and_size(anchors)
        first, second = offsets[..., :2], offsets[..., 2:]
        if self.encoding == "ltrb":
            return torch.cat([center - first * size, center + second * size], dim=-1)
        if self.encoding == "centroid":
            scale = second.clamp(max=MAX_LOG_SCALE).exp()
            centroid = torch.cat([center + first * size, scale * size], dim=-1)
            return convert_boxes(centroid, "centroid", "corners")
        offsets = convert_boxes(offsets, self.encoding, "corners")
        return anchors + offsets * torch.cat([size, size], dim=-1)

    def _offsets(self, boxes: Tensor, anchors: Tensor) -> Tensor:
        center, size = _center_and_size(anchors)
        if self.encoding == "ltrb":
            return torch.cat([(center - boxes[..., :2]) / size, (boxes[..., 2:] - center) / size], -1)
        if self.encoding == "centroid":
            box_center, box_size = _center_and_size(boxes)
            return torch.cat([(box_center - center) / size, (box_size / size).log()], dim=-1)
        offsets = (boxes - anchors) / torch.cat([size, size], dim=-1)
        return convert_boxes(offsets, "corners", self.encoding)


def _center_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    centroid = convert_boxes(boxes, "corners", "centroid")
    return centroid[..., :2], centroid[..., 2:]
