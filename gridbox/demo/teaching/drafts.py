"""Keeps a project's drafts fresh. `step` does the most useful thing, and a background thread repeats it.

Drafts live in memory only. They reach the project's file when a person edits or accepts them.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from gridbox.errors import USER_ERRORS
from gridbox.model.inference.detections import Detections
from gridbox.model.store.owlvit import MEGABYTES
from gridbox.train.labelling.drafter import Drafter

from ..messages import visitor_message
from ..project.contents import Box, Entry
from ..project.folder import Project

NEAR = 3  # the open photo and the next ones, which the user may see at any moment
MAX_AHEAD = 500
MAX_LESSONS = 100  # of a large labelled set, the latest; more would take minutes and add little
LESSONS_AT_ONCE = 6
RETRY_SECONDS = 30


class Draft(NamedTuple):
    boxes: tuple[Box, ...]
    uncertainty: float
    generation: int  # of the drafter that made it
    lessons: int  # how many photos that drafter had learnt
    clock: int  # when it was made


class Drafts:
    """Without `student`, the drafter trains no model of its own, which would take a shared server's cores."""

    def __init__(self, project: Project, student: bool) -> None:
        self.project, self.student = project, student
        self.focus = ""  # the id of the open photo
        self._made: dict[str, Draft] = {}
        self._drafter: Drafter | None = None
        self._names: list[str] = []
        self._learnt: dict[str, tuple[Box, ...] | None] = {}
        self._generation = 0  # goes up whenever the drafter has changed
        self._settled: tuple[str, str] | None = None  # the revision and focus at which nothing was left to do
        self._problem, self._retry_at = "", 0.0

    def shown_on(self, photo: Entry) -> tuple[Box, ...]:
        if photo.boxes is not None:
            return photo.boxes
        boxes = self._made[photo.id].boxes if photo.id in self._made else ()
        return tuple(box for box in boxes if box.label in self.project.contents.labels)

    def status(self, since: int) -> dict[str, Any]:
        """Return the drafts that were made after the clock showed `since`, and how things stand."""
        made, photos = dict(self._made), self.project.contents.photos
        waiting = {key: draft for key, draft in made.items() if key in photos and _is_waiting(photos[key])}
        is_working = not self._problem and self._settled != (self.project.revision, self.focus)
        return {
            "state": "working" if is_working else "idle",
            "text": self._describe(),
            "clock": max((draft.clock for draft in made.values()), default=since),
            "photos": {
                key: [box.model_dump(exclude_defaults=True) for box in draft.boxes]
                for key, draft in waiting.items()
                if draft.clock > since
            },
            "best": max(waiting, key=lambda key: waiting[key].uncertainty, default=None),
        }

    def step(self, only_urgent: bool) -> bool:
        """Return whether there was anything to do. What is urgent is a first draft for the next photos."""
        moment, names = (self.project.revision, self.focus), list(self.project.contents.labels)
        if moment == self._settled or (names == self._names and time.monotonic() < self._retry_at):
            return False
        try:
            is_busy = bool(names) and self._work(names, only_urgent)
        except USER_ERRORS as error:
            self.rest()
            self._problem = visitor_message(error, self.project.folder)
            self._names, self._retry_at = names, time.monotonic() + RETRY_SECONDS
            return False
        if not (is_busy or only_urgent):
            self._settled = moment
        return is_busy

    def rest(self) -> None:
        """Free the drafter. The next one learns again, from features that are cached."""
        self._drafter, self._learnt = None, {}

    def _work(self, names: list[str], only_urgent: bool) -> bool:
        photos = self.project.photos()
        start = next((index for index, photo in enumerate(photos) if photo.id == self.focus), 0)
        waiting = list(filter(_is_waiting, photos[start:] + photos[:start]))[:MAX_AHEAD]
        new = [photo for photo in waiting if photo.id not in self._made]
        urgent = [photo for photo in new if photo in waiting[:NEAR]]
        if not (urgent if only_urgent else waiting):
            return False
        drafter = self._drafter_for(names)
        stale = [p for p in waiting if p.id in self._made and self._made[p.id].generation < self._generation]
        urgent += [photo for photo in stale if photo.id == self.focus and self._learnt]
        if not urgent and self._teach(drafter, photos):
            return True
        if todo := urgent + [photo for photo in stale if photo in waiting[:NEAR]] + new + stale:
            self._draft(drafter, todo[0])
        return bool(todo)

    def _drafter_for(self, names: list[str]) -> Drafter:
        if self._drafter is None:
            self._drafter = Drafter(names, student=self.student)
        elif names != self._names:
            self._drafter.names = names
        self._generation += names != self._names
        self._names, self._problem = names, ""
        return self._drafter

    def _teach(self, drafter: Drafter, photos: Sequence[Entry]) -> bool:
        """Bring the drafter one step nearer to the checked photos, and return whether it was behind."""
        checked = {photo.id: photo for photo in photos if photo.checked}
        latest = sorted(checked.values(), key=lambda photo: photo.edited, reverse=True)
        lessons = [
            photo
            for rank, photo in enumerate(latest)
            if self._learnt.get(photo.id) != photo.boxes and (rank < MAX_LESSONS or photo.id in self._learnt)
        ][:LESSONS_AT_ONCE]
        withdrawn = self._learnt.keys() - checked.keys()
        for photo_id in withdrawn:
            drafter.forget(self.project.path(photo_id))
            del self._learnt[photo_id]
        drafter.learn_all([self.project.as_photo(p, p) for p in lessons if self._is_sound(drafter, p)])
        self._learnt |= {photo.id: photo.boxes for photo in lessons}
        self._generation += bool(lessons or withdrawn)
        return bool(lessons or withdrawn)

    def _is_sound(self, drafter: Drafter, photo: Entry) -> bool:
        """One damaged or missing file must not end the drafts of all the others."""
        with suppress(ValueError, FileNotFoundError):
            drafter.prepare(self.project.path(photo.id))
            return True
        return False

    def _draft(self, drafter: Drafter, photo: Entry) -> None:
        boxes, uncertainty = tuple[Box, ...](), -1.0
        if self._is_sound(drafter, photo):
            path = self.project.path(photo.id)
            boxes, uncertainty = _as_boxes(drafter.draft(path), photo), drafter.uncertainty(path)
        clock = time.time_ns() // 1000
        self._made[photo.id] = Draft(boxes, uncertainty, self._generation, len(self._learnt), clock)

    def _describe(self) -> str:
        photo = self.project.contents.photos.get(self.focus)
        if not self.project.contents.labels:
            return "Name the things to find, and drafts will follow."
        if self._problem:
            return f"No drafts, so draw by hand: {self._problem}"
        if not (photo and _is_waiting(photo)):
            return ""
        if photo.id not in self._made:
            first = f"Drafts are coming. Their first use downloads {MEGABYTES} MB."
            return f"{'Drafting…' if self._names else first} You can draw meanwhile."
        if not self.shown_on(photo):
            return "No drafts here. Draw any boxes, and the drafts will learn."
        count = self._made[photo.id].lessons
        source = f"the names and {count} checked photo{'s' * (count > 1)}" if count else "the names"
        return f"Drafted from {source}."


def _is_waiting(photo: Entry) -> bool:
    return photo.boxes is None and not photo.removed


def _as_boxes(found: Detections, photo: Entry) -> tuple[Box, ...]:
    sides = found.boxes.astype(float).round(1).clip(0, [photo.width, photo.height] * 2).tolist()
    return tuple(
        Box(xyxy=(x0, y0, x1, y1), label=label, draft=True)
        for (x0, y0, x1, y1), label in zip(sides, found.labels, strict=True)
        if x0 < x1 and y0 < y1
    )
