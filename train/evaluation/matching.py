"""Detections paired with true boxes by COCO's rules, through hotcoco. Every metric is read from these."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import hotcoco
import numpy as np

from gridbox.model.geometry import iou
from gridbox.model.inference.detections import Detections

from ..data.formats.coco import coco_dataset
from ..data.photos import Photo, count_labels, count_objects

COCO_DETECTIONS = 100
SIZES = {"small": (0, 32), "medium": (32, 96), "large": (96, 1e9)}  # COCO's: the root of the area, in pixels
HIT_IOU = 0.5
NO_BOX = -1
BLOCK = 512  # detections whose overlaps are worked out together, which bounds the memory


class Found(NamedTuple):
    """The detections of all photos: photo by photo, best first."""

    photo: np.ndarray
    box: np.ndarray  # (D, 4) xyxy
    label: np.ndarray  # its place in `Matches.names`
    score: np.ndarray
    hit: np.ndarray  # the row of the photo's true box that it found, or NO_BOX

    def take(self, index: np.ndarray) -> "Found":
        return Found(*(column[index] for column in self))


class Pair(NamedTuple):
    """A detection, with the true box that it hit, or else the one of any label that it overlaps most."""

    place: int  # in `Matches.found`
    box: np.ndarray
    label: str
    score: float
    is_hit: bool
    partner: int  # a row of the photo's boxes, or NO_BOX
    overlap: float  # IoU


@dataclass(frozen=True)
class Matches:
    """IoU runs over 0.5, 0.55 ... 0.95, and recall over 0, 0.01 ... 1. Ignored boxes count for nothing."""

    labels: list[str]  # those that have true boxes; as in COCO, no other is scored
    precision: np.ndarray  # (IoU, recall, label)
    recall: np.ndarray  # (IoU, label)
    size_ap: dict[str, float]  # of the sizes that have true boxes
    objects: np.ndarray  # (photos,) how many true boxes each has
    photos: Sequence[Photo]
    names: list[str]  # `labels`, and then the others
    found: Found  # of all `names`

    @property
    def scored(self) -> Found:
        """The detections of `labels`."""
        return self.found.take(self.found.label < len(self.labels))

    def pairs(self, threshold: float) -> Iterator[tuple[Photo, list[Pair]]]:
        """Yield each photo with its detections that reach the threshold, best first."""
        places = np.flatnonzero(self.found.score >= threshold)
        starts = self.found.photo[places].searchsorted(np.arange(len(self.photos) + 1))
        for photo, (start, end) in zip(self.photos, pairwise(starts), strict=True):
            blocks = (places[first : min(first + BLOCK, end)] for first in range(start, end, BLOCK))
            yield photo, [pair for block in blocks for pair in self._paired(photo, block)]

    def _paired(self, photo: Photo, places: np.ndarray) -> Iterator[Pair]:
        found = self.found.take(places)
        # A last column of zeros stands for NO_BOX.
        overlaps = np.pad(iou(found.box.T[:, :, None], photo.boxes.T), [(0, 0), (0, 1)])
        is_hit, nearest = found.hit != NO_BOX, np.where(overlaps.any(axis=1), overlaps.argmax(axis=1), NO_BOX)
        partners = np.where(is_hit, found.hit, nearest)
        numbers = found.score, is_hit, partners, overlaps[np.arange(len(places)), partners]
        labels = (self.names[label] for label in found.label.tolist())
        return map(Pair, places.tolist(), found.box, labels, *(column.tolist() for column in numbers))


def match(photos: Sequence[Photo], detections: Iterable[Detections]) -> Matches:
    labels = sorted(count_objects(photos))
    if not labels:
        raise ValueError("these photos have no boxes to score against")
    boxed = [*labels, *sorted(count_labels(photos).keys() - labels)]  # some have only ignored boxes
    # COCO's 100 detections a photo would make misses of the objects in a crowded one.
    most = max(len(photo.boxes) for photo in photos)
    limit = COCO_DETECTIONS if most <= COCO_DETECTIONS else 2 * most
    names, found = _gathered(boxed, (_best_of_each_label(each, limit) for each in detections))

    compared = np.flatnonzero(found.label < len(boxed))
    coco = _evaluated(photos, boxed, found.take(compared), limit)
    verdicts: Any = coco.image_diagnostics(HIT_IOU)  # by annotation ids, which count from 1
    hits = compared[np.fromiter(verdicts["dt_match"], int) - 1]
    first_ids = np.cumsum([1, *(len(photo.boxes) for photo in photos)])
    found.hit[hits] = np.fromiter(verdicts["dt_match"].values(), int) - first_ids[found.photo[hits]]
    on_ignored = np.delete(compared, np.fromiter(verdicts["dt_status"], int) - 1)
    found = found.take(np.delete(np.arange(len(found.score)), on_ignored))

    results: Any = coco.eval
    precision, *by_size = np.moveaxis(np.array(results["precision"])[:, :, : len(labels), :, 0], -1, 0)
    return Matches(
        labels=labels,
        precision=precision,
        recall=np.array(results["recall"])[:, : len(labels), 0, 0],
        size_ap={  # a label without boxes of a size has -1 there
            size: float(values[values >= 0].mean())
            for size, values in zip(SIZES, by_size, strict=True)
            if values.max() >= 0
        },
        objects=np.array([(~each.ignored).sum() for each in photos]),
        photos=photos,
        names=names,
        found=found,
    )


def _best_of_each_label(found: Detections, limit: int) -> Detections:
    counts, rows = Counter[str](), []
    for row, label in enumerate(found.labels):
        counts[label] += 1
        if counts[label] <= limit:
            rows.append(row)
    return found[rows]


def _gathered(first_names: Sequence[str], detections: Iterable[Detections]) -> tuple[list[str], Found]:
    places, parts = {name: place for place, name in enumerate(first_names)}, []
    for photo, each in enumerate(detections):
        label = np.array([places.setdefault(name, len(places)) for name in each.labels], int)
        box, score = each.boxes.astype(float), each.scores.astype(float)
        parts.append(Found(np.full(len(each), photo), box, label, score, np.full(len(each), NO_BOX)))
    return list(places), Found(*map(np.concatenate, zip(*parts, strict=True)))


def _evaluated(photos: Sequence[Photo], labels: Sequence[str], found: Found, limit: int) -> hotcoco.COCOeval:
    def as_coco(objects: Iterable[Iterable[tuple[Any, ...]]]) -> hotcoco.COCO:
        entries = (("", (p.width, p.height), boxes) for p, boxes in zip(photos, objects, strict=True))
        return hotcoco.COCO(coco_dataset(entries, {label: id for id, label in enumerate(labels, start=1)}))

    detections: list[list[tuple[Any, ...]]] = [[] for _ in photos]
    for photo, box, label, score, _ in zip(*(column.tolist() for column in found), strict=True):
        detections[photo].append((labels[label], box, False, score))
    truth = (zip(p.labels, p.boxes.tolist(), p.ignored, strict=True) for p in photos)
    coco = hotcoco.COCOeval(as_coco(truth), as_coco(detections), "bbox")
    coco.params.maxDets = [limit]
    coco.params.areaRng = [[0, 1e18], *([low**2, high**2] for low, high in SIZES.values())]
    coco.params.areaRngLbl = ["all", *SIZES]
    coco.evaluate()
    coco.accumulate()
    return coco
