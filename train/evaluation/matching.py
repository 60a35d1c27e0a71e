"""Detections paired with true boxes by COCO's rules, through hotcoco. Every metric is read from these."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import hotcoco
import numpy as np

from gridbox.model.inference.detections import Detections

from ..data.formats.coco import coco_dataset
from ..data.photos import Photo

COCO_DETECTIONS = 100


@dataclass(frozen=True)
class Matches:
    """IoU runs over 0.5, 0.55 ... 0.95, and recall over 0, 0.01 ... 1. Ignored boxes count for nothing."""

    labels: list[str]
    precision: np.ndarray  # (IoU, recall, label)
    recall: np.ndarray  # (IoU, label)
    objects: np.ndarray  # (photos,) how many true boxes each has
    photo: np.ndarray  # (D,) each detection's photo
    score: np.ndarray  # (D,)
    is_hit: np.ndarray  # (D,) whether it found a true box, at IoU 0.5


def match(photos: Sequence[Photo], detections: Iterable[Detections]) -> Matches:
    labels = sorted(
        {label for photo in photos for label in np.compress(~photo.ignored, photo.labels).tolist()}
    )
    if not labels:
        raise ValueError("these photos have no boxes to score against")
    ids = {label: index for index, label in enumerate(labels, start=1)}
    # COCO's 100 detections a photo would make misses of the objects in a crowded one.
    most = max(len(photo.boxes) for photo in photos)
    limit = COCO_DETECTIONS if most <= COCO_DETECTIONS else 2 * most

    def as_coco(objects: Iterable[Iterable[tuple[Any, ...]]]) -> hotcoco.COCO:
        entries = (
            ("", (photo.width, photo.height), [box for box in boxes if box[0] in ids])
            for photo, boxes in zip(photos, objects, strict=True)
        )
        return hotcoco.COCO(coco_dataset(entries, ids))

    truth = as_coco(zip(p.labels, p.boxes.tolist(), p.ignored, strict=True) for p in photos)
    coco = hotcoco.COCOeval(truth, as_coco(_best_of_each_label(found, limit) for found in detections), "bbox")
    coco.params.maxDets = [limit]
    coco.params.areaRng, coco.params.areaRngLbl = [[0, 1e18]], ["all"]
    coco.evaluate()
    coco.accumulate()

    results: Any = coco.eval
    rows = [
        (pairs["image_id"] - 1, score, partner > 0)
        for pairs in filter(None, coco.evalImgs)
        for score, partner, ignored in zip(
            pairs["dtScores"], pairs["dtMatches"][0], pairs["dtIgnore"][0], strict=True
        )
        if not ignored
    ]
    photo, score, is_hit = np.reshape(rows, (-1, 3)).T
    return Matches(
        labels=labels,
        precision=np.array(results["precision"])[..., 0, 0],
        recall=np.array(results["recall"])[..., 0, 0],
        objects=np.array([(~each.ignored).sum() for each in photos]),
        photo=photo.astype(int),
        score=score,
        is_hit=is_hit.astype(bool),
    )


def _best_of_each_label(found: Detections, limit: int) -> Iterator[tuple[Any, ...]]:
    counts = Counter[str]()
    for label, box, score in zip(found.labels, found.boxes.tolist(), found.scores.tolist(), strict=True):
        counts[label] += 1
        if counts[label] <= limit:
            yield label, box, False, score
