"""COCO metrics for a model on labelled photos, and the threshold that serves it best."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from gridbox.model.choices import OBJECT
from gridbox.model.inference.detections import Detections
from gridbox.model.inference.pipeline import Detect, Pipeline

from ..data.damage import is_sound, leaving_out
from ..data.photos import Dataset, Photo, are_photos
from ..data.reader import Source, read_dataset
from ..data.splits import scoring_photos
from ..progress import Reporter, reported, silent
from .matching import NO_BOX, Matches, match

SCORE_FLOOR = 0.001
THRESHOLDS = np.arange(5, 96) / 100
log = logging.getLogger(__name__)

Look = Callable[[Detect, Photo], Detections]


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
    size_ap: dict[str, float]  # of small, medium and large objects, where there are any
    best_threshold: float  # the score threshold with the best F1 at IoU 0.5
    best_f1: float
    curves: dict[str, list[float]] = field(repr=False)  # precision at IoU 0.5, at recall 0, 0.01 ... 1
    matches: Matches = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}


def evaluate(
    detector: Pipeline,
    data: Source | Sequence[Photo],
    split: str | None = None,
    *,
    images: str | os.PathLike[str] | None = None,
    box_format: str | None = None,
    tile: int | None = None,
    only_known: bool = False,
    report: Reporter = silent,
) -> Scores:
    """Score a `Detector` or `Predictor` on a dataset's `split`: by default `val`, else `test`, else all.

    Objects whose label the model lacks are misses, unless `only_known` leaves them out.
    """
    if not are_photos(data):
        dataset = read_scoring_split(data, split, images, box_format)
        return evaluate_dataset(detector, dataset, tile, only_known, report)[0]
    photos = _scored_by(detector, data, only_known)
    each = detector.detect_each((photo.path for photo in photos), SCORE_FLOOR, tile=tile)
    return score(photos, reported(each, "Scoring", len(photos), report))


def read_scoring_split(
    data: Source, split: str | None, images: str | os.PathLike[str] | None, box_format: str | None
) -> Dataset:
    dataset = read_dataset(data, images, box_format=box_format)
    dataset = replace(dataset, photos=scoring_photos(dataset, split))
    log.info("\n".join(dataset.summary()))
    return dataset


def evaluate_dataset(
    detector: Pipeline, dataset: Dataset, tile: int | None, only_known: bool, report: Reporter
) -> tuple[Scores, Dataset]:
    """Score all the photos but the damaged ones, and return the dataset without those too."""
    photos = _scored_by(detector, dataset.photos, only_known)
    found = list(reported(detect_sound(detector, photos, SCORE_FLOOR, tile), "Scoring", len(photos), report))
    sound = leaving_out(dataset, [p for p, each in zip(dataset.photos, found, strict=True) if each is None])
    for note, count in (sound.notes - dataset.notes).items():
        log.info("  %s: %d", note, count)
    photos = [photo for photo, each in zip(photos, found, strict=True) if each is not None]
    return score(photos, (each for each in found if each is not None)), sound


def upright(detect: Detect, photo: Photo) -> Detections:
    return detect(photo.path)


def detect_sound(
    detector: Pipeline,
    photos: Sequence[Photo],
    threshold: float,
    tile: int | None = None,
    look: Look = upright,
) -> Iterator[Detections | None]:
    """Yield each photo's detections, without their bulky grid, or None if its pixels are damaged."""

    def attempt(detect: Detect, photo: Photo) -> Detections | None:
        try:
            return replace(look(detect, photo), objectness=np.empty(0), cell_boxes=np.empty(0))
        except (ValueError, OSError):
            if is_sound(photo):
                raise
            return None

    return detector.map(attempt, iter(photos), detector.settings(threshold, tile=tile))


def _scored_by(detector: Pipeline, photos: Sequence[Photo], only_known: bool) -> Sequence[Photo]:
    photos = labelled_for(detector.labels, photos)
    return [photo.with_only(detector.labels) for photo in photos] if only_known else photos


def labelled_for(known: Sequence[str], photos: Sequence[Photo]) -> Sequence[Photo]:
    """Return the photos with the labels that they are scored by, or say that the model knows none."""
    if list(known) == [OBJECT]:
        return [photo.as_one_class(OBJECT) for photo in photos]
    labels = {label for photo in photos for label in photo.labels}
    if labels and labels.isdisjoint(known):
        raise ValueError(
            f"the labels to score ({', '.join(sorted(labels)[:5])}) are none of the model's "
            f"({', '.join(known[:5])}): give a model and data that go together"
        )
    return photos


def score(photos: Sequence[Photo], detections: Iterable[Detections]) -> Scores:
    """Score each photo's detections against its boxes."""
    matches = match(photos, detections)
    labels, precision = matches.labels, matches.precision
    threshold, f1 = _best_f1(matches)
    return Scores(
        ap=float(precision.mean()),
        ap50=float(precision[0].mean()),
        ap75=float(precision[5].mean()),
        recall=float(matches.recall.mean()),
        images=len(photos),
        label_ap=dict(zip(labels, precision.mean(axis=(0, 1)).tolist(), strict=True)),
        label_ap50=dict(zip(labels, precision[0].mean(axis=0).tolist(), strict=True)),
        size_ap=matches.size_ap,
        best_threshold=threshold,
        best_f1=f1,
        curves=dict(zip(labels, precision[0].T.tolist(), strict=True)),
        matches=matches,
    )


def _best_f1(matches: Matches) -> tuple[float, float]:
    """Return the threshold with the best F1 at IoU 0.5, and that F1."""
    found = matches.scored
    kept = found.score[:, None] >= THRESHOLDS
    f1 = 2 * kept[found.hit != NO_BOX].sum(axis=0) / (kept.sum(axis=0) + matches.objects.sum())
    ties = np.flatnonzero(f1 == f1.max())
    best = ties[len(ties) // 2]  # with few photos many thresholds tie, and the middle one is safest
    return float(THRESHOLDS[best]), float(f1[best])
