"""`Drafter`: drafts of a photo's boxes that start from names, and learn from each corrected photo.

The teacher sees each photo once. The probe refits on its features after every correction, the student
trains in the background, and the referee merges the two by how well each has done on new photos.
"""

import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gridbox.model.inference.cells import Cells
from gridbox.model.inference.detections import Detections
from gridbox.model.inference.pipeline import Settings, detect_outputs
from gridbox.model.labels import Names, parse_labels
from gridbox.model.media.images import ImageSource, read_header
from gridbox.model.vocabulary import open_config

from ..data.photos import Photo
from .background import School, foreground
from .examples import Example, Objects, checked_label, checked_objects, make_example
from .probe import Probe
from .proposals import Proposals
from .referee import WORTH_SHOWING, Forecast, Opinions, Referee
from .teacher import TEACHER, content_digest

MOST_CELLS = 8000  # kept from all photos together, which bounds both memory and the time to refit
FORECASTS = 20  # the latest photos, that the referee learns from


class Fitted(NamedTuple):
    """Replaced as a whole, so that drafting needs no lock."""

    probe: Probe
    referee: Referee


class Drafter:
    """A photo is a path, a PIL image or an RGB array, and is known by its content. Safe from several threads.

    The first Drafter on a machine downloads `gridbox-open`, and raises `ConnectionError` if it cannot.
    Without `student`, nothing runs in the background, and the same calls always give the same drafts.
    """

    def __init__(self, names: Names, *, student: bool = True) -> None:
        self._lock = threading.RLock()
        self._examples: dict[str, Example] = {}
        self._forecasts: dict[str, Forecast] = {}
        self._offsets: Mapping[str, float] = {}
        self._school, self._has_student = School(), student
        weakref.finalize(self, self._school.start_over)
        self.names = names

    @property
    def names(self) -> list[str]:
        """What to look for, beside the learnt labels. Assign to change it; what was learnt stays."""
        return list(self._names)

    @names.setter
    def names(self, names: Names) -> None:
        checked = open_config(parse_labels(names)).labels  # before any download
        TEACHER.model.label_weights(checked)
        with self._lock:
            self._names = checked
            self._refit()

    @property
    def labels(self) -> list[str]:
        """Every label that a draft can have."""
        return list(self._fitted.probe.labels)

    def offset_names(self, offsets: Mapping[str, float]) -> None:
        """Favour some names over others, by these amounts of logit, where they compete for a box."""
        with self._lock:
            self._offsets = dict(offsets)
            self._refit()

    def prepare(self, photo: ImageSource) -> None:
        """Run the teacher on a photo now, unless the cache has it, so that later calls are quick."""
        TEACHER.cells(photo, content_digest(photo))

    def draft(self, photo: ImageSource, threshold: float = WORTH_SHOWING) -> Detections:
        """Return one box for each object. A score is the chance that the box can stay where it is."""
        settings = Settings(threshold)
        cells, probe = TEACHER.cells(photo, content_digest(photo)), self._fitted.probe
        drafts = self.proposals(photo, cells)
        drafts = drafts.take(drafts.scores >= settings.threshold)
        grid = detect_outputs(probe.labels, cells.decode(probe.label_weights), Settings(1), photo)
        boxes = drafts.boxes.numpy() * np.array([grid.width, grid.height] * 2, np.float32)
        return replace(grid, boxes=boxes, scores=drafts.scores.numpy(), labels=drafts.best_labels)

    def uncertainty(self, photo: ImageSource) -> float:
        """Return about how many mistakes a photo's drafts hold. The photo with the most teaches the most."""
        probe, referee = self._fitted
        cells = TEACHER.cells(photo, content_digest(photo))
        with foreground():
            drafts = referee.drafts(Opinions(probe.propose(cells).likely(), student=None))
        chances = drafts.scores * drafts.label_shares.amax(dim=1)
        return float((drafts.scores * (1 - chances)).sum())

    def proposals(self, photo: ImageSource, cells: Cells) -> Proposals:
        """Return all drafts, the unlikely ones too, from the teacher's `cells` of the photo."""
        probe, referee = self._fitted
        with foreground():
            return referee.drafts(self._opinions(probe, photo, cells))

    def learn(self, photo: ImageSource, boxes: ArrayLike, labels: Sequence[str]) -> None:
        """Learn all the objects of a photo, in place of earlier ones. `boxes` is (N, 4) xyxy in pixels."""
        width, height, _ = read_header(photo)
        self._learn([(photo, content_digest(photo), checked_objects(boxes, labels, None, width, height))])

    def learn_all(self, photos: Iterable[Photo]) -> None:
        """Learn a dataset's photos, many times quicker than one by one."""
        self._learn(
            [
                (p.path, p.digest, checked_objects(p.boxes, p.labels, p.ignored, p.width, p.height))
                for p in photos
            ]
        )

    def forget(self, photo: ImageSource) -> None:
        """Unlearn a photo, if it was learnt. A file is known by its content, so it must still exist."""
        digest = content_digest(photo)
        with self._lock:
            if self._examples.pop(digest, None):
                self._forecasts.pop(digest, None)
                if digest in self._school.taught:
                    self._school.start_over()
                self._refit()
                self._teach()

    def rename(self, old: str, new: str) -> None:
        """Rename a label in the names and in every learnt photo. If `new` exists, the two become one."""
        new = checked_label(new)
        with self._lock:
            self._names = tuple(dict.fromkeys(new if name == old else name for name in self._names))
            for digest, example in self._examples.items():
                labels = tuple(new if label == old else label for label in example.objects.labels)
                self._examples[digest] = replace(example, objects=example.objects._replace(labels=labels))
            self._school.start_over()
            self._refit()
            self._teach()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for the student's round under way, and return whether it has ended."""
        return self._school.wait(seconds)

    def _learn(self, lessons: Sequence[tuple[ImageSource, str, Objects]]) -> None:
        if not lessons:
            return
        sources, digests, _ = zip(*lessons, strict=True)
        fitted_on = len(self._examples)
        for (source, digest, objects), cells in zip(
            lessons, TEACHER.cells_each(sources, digests), strict=True
        ):
            with self._lock, foreground():
                if len(self._examples) > 1.5 * fitted_on + 1:  # so that forecasts are by a recent probe
                    fitted_on = len(self._examples)
                    self._refit()
                self._add(source, digest, cells, objects)
        with self._lock, foreground():
            self._refit()
            self._teach()

    def _add(self, source: ImageSource, digest: str, cells: Cells, objects: Objects) -> None:
        probe = self._fitted.probe
        name_logits = probe.name_logits(cells)[:, : len(self._names)]
        example = make_example(source, cells, name_logits, objects, seed=int(digest[:8], 16))
        if digest in self._forecasts:
            self._forecasts[digest] = self._forecasts[digest]._replace(objects=objects)
        elif digest not in self._examples:
            self._forecasts[digest] = Forecast(self._opinions(probe, source, cells), objects)
            self._forecasts = dict(list(self._forecasts.items())[-FORECASTS:])
        self._examples[digest] = example

    def _opinions(self, probe: Probe, source: ImageSource, cells: Cells) -> Opinions:
        student = self._school.student
        return Opinions(probe.propose(cells).likely(), student.propose(source) if student else None)

    def _refit(self) -> None:
        share = max(1, MOST_CELLS // max(1, len(self._examples)))
        self._examples = {
            key: replace(each, sample=each.sample.first(share)) for key, each in self._examples.items()
        }
        examples = list(self._examples.values())
        labels = dict.fromkeys([*self._names, *(label for each in examples for label in each.objects.labels)])
        probe = Probe({label: self._label_weights(label) for label in labels}, examples, self._offsets)
        self._fitted = Fitted(probe, Referee(list(self._forecasts.values())))

    def _label_weights(self, label: str) -> np.ndarray:
        with suppress(ValueError):  # a label may be too long for the text model, though a name may not
            return TEACHER.model.label_weights([label])[0]
        return np.zeros(512, np.float32)

    def _teach(self) -> None:
        if self._has_student:
            self._school.update(self._examples)
