"""How strongly the teacher answers to each name in a set of photos.

Names are not on one scale: "fish" outscores "shark" even on a shark, and every puffin is a "penguin".
Measured against its own usual level, the name that fits an object best is far more often the right one.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gridbox.model.inference.cells import Cells

OBJECT_LOGIT = -1.75  # a score of 0.15: from here a cell counts as showing one of the things
FOUND_LOGIT = -2.2  # a score of 0.1, which names of absent things seldom reach
PEAK_PHOTOS = 5
EQUALIZING = 0.8  # share of the difference in level that is taken away


class Survey(NamedTuple):
    found_in: dict[str, int]  # how many photos seem to show each name
    offsets: dict[str, float]  # to add to each name's logits before they are compared


def survey(photos: Iterable[Cells], names: Sequence[str], label_weights: np.ndarray) -> Survey:
    """A name's level lies midway between its best logits and its mean logit on all the things."""
    peaks, total, count = [], np.zeros(len(names)), 0
    for cells in photos:
        logits = cells.logits(label_weights)
        on_objects = logits[logits.max(axis=1) > OBJECT_LOGIT]
        peaks.append(logits.max(axis=0))
        total, count = total + on_objects.sum(axis=0), count + len(on_objects)
    best = np.sort(peaks, axis=0)[-enough_photos(len(peaks)) :].mean(axis=0)
    levels = (best + total / max(count, 1)) / 2
    offsets = EQUALIZING * (levels.mean() - levels)
    found_in = (np.array(peaks) > FOUND_LOGIT).sum(axis=0)
    return Survey(
        dict(zip(names, found_in.tolist(), strict=True)), dict(zip(names, offsets.tolist(), strict=True))
    )


def enough_photos(count: int) -> int:
    """Return how many of `count` photos must show a thing for it to be more than next to nothing."""
    return int(np.clip(count // 20, 1, PEAK_PHOTOS))
