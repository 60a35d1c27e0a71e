"""COCO metrics for a detector on labelled photos, computed by hotcoco."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import hotcoco
import numpy as np

from gridbox.model.detector import Detector
from gridbox.model.inference.detections import Detections

from ..data.formats.coco import coco_annotation
from ..data.photos import Photo
from ..data.reader import read_dataset
from ..data.splits import scoring_photos
from ..progress import Progress, Reporter, silent

SCORE_FLOOR = 0.001
COCO_DETECTIONS = 100


@dataclass(frozen=True)
class Scores:
    """AP is the mean over IoU 0.5 to 0.95; all metrics run from 0 to 1."""

    ap: float
    ap50: float
    ap75: float
    recall: float
    images: int
    label_ap: dict[str, float]
    label_ap50: dict[str, float]
    best_threshold: float  # the score threshold with the best F1 at IoU 0.5
    best_f1: float
    curves: dict[str, list[float]] = field(repr=False)  # precision at IoU 0.5, at recall 0, 0.01 ... 1
    mistakes: list[int] = field(repr=False)  # misses and false alarms per photo, at that threshold

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("curves", "mistakes")}


def evaluate(
    detector: Detector,
    data: str | os.PathLike[str] | Sequence[Photo],
    split: str | None = None,
    *,
    images: str | os.PathLike[str] | None = None,
    tile: int | None = None,
    report: Reporter = silent,
) -> Scores:
    """Score a detector on a dataset's `split`: by default `val`, else `test`, else every photo."""
    photos = (
        scoring_photos(read_dataset(data, images), split) if isinstance(data, str | os.PathLike) else data
    )
    photos = labelled_for(detector, photos)

    def detections() -> Iterable[Detections]:
        settings = detector.settings(SCORE_FLOOR, tile=tile)
        each = detector.map(lambda predict, photo: predict(photo.path, settings), photos, len(photos))
        for done, found in enumerate(each, start=1):
            report(Progress("Scoring", done / len(photos)))
            yield found

    return score(photos, detections())


def labelled_for(detector: Detector, photos: Sequence[Photo]) -> Sequence[Photo]:
    """Return the photos with the labels that they are scored by, or say that the detector knows none."""
    if detector.labels == ["object"]:
        return [photo.as_one_class("object") for photo in photos]
    labels = {label for photo in photos for label in photo.labels}
    if labels and labels.isdisjoint(detector.labels):
        raise ValueError(
            f"the labels to score ({', '.join(sorted(labels)[:5])}) are none of the model's "
            f"({', '.join(detector.labels[:5])}): give a model and data that go together"
        )
    return photos


def score(photos: Sequence[Photo], detections: Iterable[Detections]) -> Scores:
    """Score each photo's detections against its boxes. Ignored boxes count as COCO's crowds."""
    labels = sorted(
        {
            label
            for photo in photos
            for label, skip in zip(photo.labels, photo.ignored, strict=True)
            if not skip
        }
    )
    if not labels:
        raise ValueError("these photos have no boxes to score against")
    classes = {label: index for index, label in enumerate(labels, start=1)}
    # COCO's 100 detections a photo would make misses of the objects in a crowded one.
    most = max(len(photo.boxes) for photo in photos)
    limit = COCO_DETECTIONS if most <= COCO_DETECTIONS else 2 * most

    truth, guesses = list[dict[str, Any]](), list[dict[str, Any]]()
    for image, (photo, found) in enumerate(zip(photos, detections, strict=True), start=1):
        for box, label, crowd in zip(photo.boxes.tolist(), photo.labels, photo.ignored, strict=True):
            if label in classes:
                truth.append(coco_annotation(len(truth) + 1, image, classes[label], box, iscrowd=int(crowd)))
        counts = Counter[str]()
        for box, label, value in zip(found.boxes.tolist(), found.labels, found.scores.tolist(), strict=True):
            counts[label] += 1
            if label in classes and counts[label] <= limit:
                guesses.append(coco_annotation(len(guesses) + 1, image, classes[label], box, score=value))
    shared = {
        "images": [{"id": i, "width": p.width, "height": p.height} for i, p in enumerate(photos, start=1)],
        "categories": [{"id": index, "name": label} for label, index in classes.items()],
    }
    coco = hotcoco.COCOeval(
        hotcoco.COCO({**shared, "annotations": truth}),
        hotcoco.COCO({**shared, "annotations": guesses}),
        "bbox",
    )
    coco.params.maxDets = [limit]
    coco.params.areaRng, coco.params.areaRngLbl = [[0, 1e18]], ["all"]
    coco.evaluate()
    coco.accumulate()

    results: Any = coco.eval
    precision = np.array(results["precision"])[..., 0, 0]  # IoU, recall, label
    threshold, f1, mistakes = _best_f1([m for m in coco.evalImgs if m], len(photos))
    return Scores(
        ap=float(precision.mean()),
        ap50=float(precision[0].mean()),
        ap75=float(precision[5].mean()),
        recall=float(np.mean(results["recall"])),
        images=len(photos),
        label_ap=dict(zip(labels, precision.mean(axis=(0, 1)).tolist(), strict=True)),
        label_ap50=dict(zip(labels, precision[0].mean(axis=0).tolist(), strict=True)),
        best_threshold=threshold,
        best_f1=f1,
        curves=dict(zip(labels, precision[0].T.tolist(), strict=True)),
        mistakes=mistakes,
    )


def _best_f1(matches: list[dict[str, Any]], photo_count: int) -> tuple[float, float, list[int]]:
    """From the evaluator's matches at IoU 0.5, return the best threshold, its F1 and the mistakes."""
    thresholds = np.arange(5, 96) / 100
    hits, alarms = np.zeros((2, photo_count, len(thresholds)))
    objects = np.zeros((photo_count, 1))
    for match in matches:
        row = match["image_id"] - 1
        counted = ~np.array(match["dtIgnore"][0], dtype=bool)
        right = np.array(match["dtMatches"][0])[counted] > 0
        kept = np.array(match["dtScores"])[counted, None] >= thresholds
        hits[row] += kept[right].sum(axis=0)
        alarms[row] += kept[~right].sum(axis=0)
        objects[row] += len(match["gtIgnore"]) - sum(match["gtIgnore"])
    f1 = 2 * hits.sum(axis=0) / (hits + alarms + objects).sum(axis=0)
    ties = np.flatnonzero(f1 == f1.max())
    best = ties[len(ties) // 2]  # with few photos many thresholds tie, and the middle one is safest
    return float(thresholds[best]), float(f1[best]), (objects - hits + alarms)[:, best].astype(int).tolist()
