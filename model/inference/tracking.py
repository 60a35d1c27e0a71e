"""Gives objects ids that last from frame to frame, with the ByteTrack of `trackers`.

ByteTrack: Zhang et al., 2022. Buffered IoU: Yang et al., 2023.
"""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from ..geometry import iou
from .detections import Detections
from .nms import Candidates, nms

CONTINUE_SHARE = 1 / 3  # of the threshold; a box that scores this much can continue a track, but start none
PATIENCE = 2.0  # seconds that a lost object is waited for, and that a doubtful one is still reported
LONGEST_STEP = 0.5  # seconds; where frames are scarcer, the clock slows, so that patience spans four of them
# The library lets speed change once a step. With a step for each frame, it would take jitter for motion.
STEPS_PER_SECOND = 2
BUFFER = 0.3  # boxes are compared with this margin, since small ones can move clear of themselves in a frame
MIN_IOU = 0.2  # of a box and the track that it continues
DUPLICATE_IOU = 0.15  # of a box under the threshold and a better one
SAME_OBJECT_IOU = 0.7  # of boxes with two labels
LIBRARY_RATE = 30  # the library counts patience in frames at this rate


class Tracker:
    """Follows one video. An id keeps its label, and no other object has it."""

    def __init__(self, threshold: float) -> None:
        self.library = _trackers()
        self.threshold, self.lowest_score = threshold, threshold * CONTINUE_SHARE
        self.by_label: dict[str, Any] = {}
        self.ids: dict[tuple[str, int], int] = {}  # of the objects that are seen or waited for
        self.last_sure: dict[int, float] = {}  # when each id last reached the threshold
        self.new_ids = itertools.count(1)
        self.clock, self.gap = 0.0, np.inf
        self.time: float | None = None

    def update(self, found: Detections, time: float) -> Detections:
        """Return those of a frame's boxes that continue a track, with ids. A new one takes two frames."""
        import supervision

        self._advance(time)
        for label in set(found[found.scores >= self.threshold].labels) - self.by_label.keys():
            self.by_label[label] = self._byte_track()
        found = found[[label in self.by_label for label in found.labels]]
        found = self._one_label_each(self._without_duplicates(found))
        keys: dict[int, tuple[str, int]] = {}
        for label, tracker in self.by_label.items():
            rows = np.flatnonzero(found.labels == label)
            boxes = supervision.Detections(found.boxes[rows], confidence=found.scores[rows], class_id=rows)
            tracked = tracker.update(boxes, timestamp=self.clock)
            pairs = zip(tracked.class_id.tolist(), tracked.tracker_id.tolist(), strict=True)
            keys |= {row: (label, number) for row, number in pairs if number >= 0}
        self._forget_the_lost()
        kept = sorted(keys)
        self.ids |= {keys[row]: next(self.new_ids) for row in kept if keys[row] not in self.ids}
        return self._lately_sure(
            replace(found[kept], ids=np.array([self.ids[keys[row]] for row in kept], int))
        )

    def _byte_track(self) -> Any:
        return self.library.ByteTrackTracker(
            track_activation_threshold=self.threshold,
            high_conf_det_threshold=self.threshold,
            lost_track_buffer=round(PATIENCE * LIBRARY_RATE),
            frame_rate=STEPS_PER_SECOND,
            iou=self.library.BIoU(BUFFER),
            minimum_iou_threshold=MIN_IOU,
        )

    def _advance(self, time: float) -> None:
        """Follow the frames' own times, so that dropped frames count. A single long gap is a real one."""
        if self.time is not None:
            gap = max(time - self.time, 0.001)
            self.clock += gap / max(1, min(gap, self.gap) / LONGEST_STEP)
            self.gap = gap
        self.time = time

    def _without_duplicates(self, found: Detections) -> Detections:
        """A weak box beside a better one is mostly the same object, and would give it a second track."""
        kept = found.scores >= self.threshold
        kept[nms(Candidates(found.boxes, found.scores, found.class_ids), DUPLICATE_IOU, False)] = True
        return found[kept]

    def _one_label_each(self, found: Detections) -> Detections:
        """Of a car that might be a bus, keep the box that continues a track, or else the better one."""
        sides, classes = found.boxes.T, found.class_ids
        if not (iou(sides[:, :, None], sides)[classes[:, None] != classes] > SAME_OBJECT_IOU).any():
            return found
        ranks = found.scores.copy()
        for label in set(found.labels):
            if tracks := self.by_label[label].tracks:
                rows, known = found.labels == label, np.array([track.get_state_bbox() for track in tracks])
                claims = [1 if track.time_since_update else 2 for track in tracks]  # one in sight goes first
                continued = iou(sides[:, rows, None], known.T) > MIN_IOU
                ranks[rows] += (continued * claims).max(axis=1)
        return found[np.sort(nms(Candidates(found.boxes, ranks, classes), SAME_OBJECT_IOU, True))]

    def _lately_sure(self, tracked: Detections) -> Detections:
        """A rock that once looked like a sheep would keep its track on weak boxes for ever."""
        ids = [] if tracked.ids is None else tracked.ids.tolist()
        self.last_sure = {id: self.last_sure.get(id, self.clock) for id in self.ids.values()}
        self.last_sure |= dict.fromkeys(itertools.compress(ids, tracked.scores >= self.threshold), self.clock)
        return tracked[np.array([self.clock - self.last_sure[id] <= PATIENCE for id in ids], bool)]

    def _forget_the_lost(self) -> None:
        self.by_label = {label: tracker for label, tracker in self.by_label.items() if tracker.tracks}
        alive = {
            (label, each.tracker_id) for label, tracker in self.by_label.items() for each in tracker.tracks
        }
        self.ids = {key: id for key, id in self.ids.items() if key in alive}


def _trackers() -> Any:
    try:
        import trackers
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("tracking needs the `track` extra: pip install trackers") from error
    except ImportError as error:  # OpenCV, on a server without libGL
        raise ModuleNotFoundError(f"tracking needs a library that this system lacks: {error}") from error
    return trackers
