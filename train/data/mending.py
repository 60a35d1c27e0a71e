"""From a record and its image to a Photo: boxes in the upright frame, in order, and inside it."""

from collections import Counter
from pathlib import Path

import numpy as np

from gridbox.model.media.images import Header

from .formats.records import LabelError, Record
from .photos import Photo

MAX_BOXES = 10_000  # in one image


def mend(record: Record, image: Path, header: Header, split: str | None, notes: Counter[str]) -> Photo:
    """Return the photo, and count in `notes` all that had to change."""
    if len(record.boxes) > MAX_BOXES:
        raise LabelError(
            f"{record.file}: {len(record.boxes)} boxes in {image.name}, over the limit of {MAX_BOXES}"
        )
    boxes = np.array([box.xyxy for box in record.boxes], dtype=np.float64).reshape(-1, 4)
    notes["boxes with swapped corners, put in order"] += int((boxes[:, 2:] < boxes[:, :2]).any(axis=1).sum())
    boxes = _upright_pixels(boxes, record, header, notes)
    boxes = np.hstack([np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])])

    clipped = boxes.clip(0, [header.width, header.height] * 2)
    kept = (clipped[:, 2:] - clipped[:, :2] > 0.01).all(axis=1)
    notes["boxes over the edge, clipped"] += int((np.abs(clipped - boxes)[kept] > 0.01).any(axis=1).sum())
    notes["boxes with no area, dropped"] += int((~kept).sum())
    notes["points, lines and tags, skipped"] += record.skipped
    notes["images with no boxes, used as background"] += not kept.any()
    objects = [box for box, keep in zip(record.boxes, kept, strict=True) if keep]
    ignored = np.array([box.ignored for box in objects], dtype=bool)
    notes["difficult or crowd boxes, neither misses nor false alarms"] += int(ignored.sum())
    return Photo(
        image, header.width, header.height, clipped[kept], tuple(box.label for box in objects), ignored, split
    )


def _upright_pixels(boxes: np.ndarray, record: Record, header: Header, notes: Counter[str]) -> np.ndarray:
    upright = (header.width, header.height)
    if header.orientation in (5, 6, 7, 8) and record.size == upright[::-1] != upright:
        # The stated size is that of the stored pixels, so the labelling tool ignored the rotation.
        notes["images labelled before their EXIF rotation, boxes turned with them"] += 1
        turned = (boxes if record.normalized else boxes / (record.size * 2))[:, [1, 0, 3, 2]]
        mirrored = [header.orientation in (6, 7), header.orientation in (7, 8)] * 2
        return np.where(mirrored, 1 - turned, turned) * (upright * 2)
    if record.normalized:
        return boxes * (upright * 2)
    if min(record.size) > 0 and record.size != upright:
        scale = np.divide(upright, record.size)
        if abs(scale[0] / scale[1] - 1) < 0.01 and (boxes <= np.add(record.size * 2, 1)).all():
            notes["images resized since labelling, boxes scaled with them"] += 1
            return boxes * np.tile(scale, 2)
        notes["images whose stated size is wrong, size taken from the image"] += 1
    return boxes
