"""The default threshold: the one at which a model finds as many objects as there are."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gridbox.model.inference.pipeline import Pipeline

from .data.photos import Photo
from .evaluation.matching import Matches

ENOUGH_PHOTOS = 20
TOLERANCE = 0.25  # of the true count
LOWEST, HIGHEST = 0.05, 0.95


def stand_ins(train: Sequence[Photo], held: Sequence[Photo]) -> list[Photo]:
    """Return training photos to count in too, if the validation photos are too few. Drafts come last."""
    wanted = max(0, ENOUGH_PHOTOS - sum(not photo.ignored.all() for photo in held))
    with_objects = [photo for photo in train if not photo.ignored.all()]
    return sorted(with_objects, key=lambda photo: (photo.model_labelled, photo.digest))[:wanted]


def counting_threshold(model: Pipeline, held: Matches | None, others: Sequence[Photo]) -> float | None:
    """Count in the validation photos' `held` detections, and in what the model finds in the `others`."""
    tally = Tally()
    for photo, pairs in held.pairs(LOWEST) if held else ():
        boxes = np.reshape([pair.box for pair in pairs], (-1, 4))
        tally.add(photo, boxes, np.array([pair.score for pair in pairs]))
    for photo, found in zip(others, model.detect_each((photo.path for photo in others), LOWEST), strict=True):
        tally.add(photo, found.boxes, found.scores)
    return tally.threshold()


@dataclass
class Tally:
    """The objects in some photos, and the scores of what a model found there, whatever the labels."""

    objects: int = 0
    scores: list[float] = field(default_factory=list)

    def add(self, photo: Photo, boxes: np.ndarray, scores: np.ndarray) -> None:
        ignored = photo.boxes[photo.ignored]
        self.objects += int(_is_outside(photo.boxes[~photo.ignored], ignored).sum())
        self.scores += scores[_is_outside(boxes, ignored)].tolist()

    def threshold(self) -> float | None:
        """Return the mean of the thresholds that give each count near the true one.

        On photos that a model knows by heart, a wide range of thresholds counts right. The mean lies in
        its middle, where the less certain scores of new photos cross it least.
        """
        if not self.objects:
            return None
        ranked = np.pad(np.sort(self.scores)[::-1], (0, 2 * self.objects))
        slack = int(TOLERANCE * self.objects) + 1
        near = ranked[self.objects - slack : self.objects + slack]
        return round(float(near.mean().clip(LOWEST, HIGHEST)), 2)


def _is_outside(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Mark the xyxy boxes whose centres lie in none of the regions."""
    centers = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    return ~((centers > regions[:, :2]) & (centers < regions[:, 2:])).all(axis=2).any(axis=1)
