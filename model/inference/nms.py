"""From a box and scores for every cell to a short list of objects."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..geometry import iou

BLOCK = 64  # boxes whose overlaps are worked out together


class Candidates(NamedTuple):
    """xyxy boxes (N, 4), scores (N,) and label indices (N,)."""

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray

    def take(self, index: np.ndarray) -> "Candidates":
        return Candidates(self.boxes[index], self.scores[index], self.classes[index])


def concatenated(parts: Iterable[Candidates]) -> Candidates:
    return Candidates(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def candidates(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> Candidates:
    """Keep each pair of cell and label that reaches the threshold, clipped to the square.

    `boxes` is (S*S, 4) normalised and `scores` (S*S, K), as the graph gives them for one photo.
    """
    cells, classes = np.divmod(np.flatnonzero(scores >= threshold), scores.shape[1])
    found = Candidates(boxes[cells].clip(0, 1), scores[cells, classes], classes)
    return found.take(np.all(found.boxes[:, 2:] > found.boxes[:, :2], axis=1))


def nms(found: Candidates, overlap: float, across_labels: bool) -> np.ndarray:
    """Return, best first, the index of each box whose IoU with every better kept one is at most `overlap`."""
    order = np.argsort(-found.scores, kind="stable")
    if overlap >= 1 or len(order) < 2:
        return order
    # A cell offers the same box for every label, so overlaps are worked out among the distinct boxes.
    distinct, places = _distinct(found.boxes)
    rivals = list(_rivals(distinct, overlap))
    classes = np.zeros_like(found.classes) if across_labels else found.classes
    suppressed = list(np.zeros((classes.max() + 1, len(distinct)), bool))
    kept = []
    for index, label, place in zip(
        order.tolist(), classes[order].tolist(), places[order].tolist(), strict=True
    ):
        if not suppressed[label][place]:
            kept.append(index)
            nearby, too_close = rivals[place]
            suppressed[label][nearby] |= too_close
    return np.array(kept)


def _distinct(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct boxes from left to right, and each box's place among them, as `np.unique` would."""
    order = np.lexsort(boxes.T[::-1])  # several times quicker than np.unique on rows
    ordered = boxes[order]
    is_new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    places = np.empty_like(order)
    places[order] = is_new.cumsum() - 1
    return ordered[is_new], places


def _rivals(boxes: np.ndarray, overlap: float) -> Iterator[tuple[slice, np.ndarray]]:
    """For each box, yield the run of boxes near it, and which of those it overlaps too much."""
    sides = np.ascontiguousarray(boxes.T)
    for first in range(0, len(boxes), BLOCK):
        block = sides[:, first : first + BLOCK]
        left, _, right, _ = block
        widest_rival = (right - left) / max(overlap, 1e-6)
        start = sides[0].searchsorted((left - widest_rival).min())
        nearby = slice(start, sides[0].searchsorted(right.max()))
        for too_close in iou(block[:, :, None], sides[:, nearby]) > overlap:
            yield nearby, too_close
