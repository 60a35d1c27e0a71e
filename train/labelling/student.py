"""The student: our own small model, trained in short rounds on the corrected photos.

It learns what the teacher has never seen, such as cells or road damage, and where a user puts a box's sides.
"""

import copy
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from gridbox.model.compiling import Torch
from gridbox.model.detector import Detector
from gridbox.model.inference.transform import Transform
from gridbox.model.media.images import ImageSource, load_image, load_reduced
from gridbox.model.network.network import Decoded

from ..data.photos import Photo, count_objects
from ..features.batches import CachedView
from ..features.cut import Cut, FrozenPart
from ..features.views import View
from ..learning.distributed import World
from ..learning.loop import Trainer
from ..learning.schedule import make_schedule
from ..learning.start import new_config, starting_detector
from ..recipe import Recipe
from .examples import Example
from .proposals import Proposals

STEPS, BATCH, VIEWS = 120, 4, 200  # in a round


class Student:
    """A trained round's result. It runs in PyTorch, since compiling would take longer than it is in use."""

    def __init__(self, detector: Detector, rounds: int) -> None:
        self.detector, self.rounds, self.backend = detector, rounds, Torch(Decoded(detector))

    def propose(self, source: ImageSource) -> Proposals:
        size = self.detector.config.preprocessing.size
        pixels = Transform(size).pixels(load_reduced(source, size)[0])
        [boxes], [scores], objectness = map(torch.from_numpy, self.backend(np.array([pixels])))
        shares = scores / scores.sum(dim=1, keepdim=True)
        return Proposals(boxes, objectness.flatten(), shares, self.detector.labels).likely()


class Round:
    """One round of training, which goes on from the last student.

    Build it on the caller's thread: new layers borrow PyTorch's global generator. Its steps do not.
    """

    def __init__(self, last: Student | None, examples: Sequence[Example]) -> None:
        self.number = last.rounds if last else 0
        self.jpegs = [example.jpeg for example in examples]
        self.photos = [_as_photo(example) for example in examples]
        base = copy.deepcopy(last.detector if last else _base())
        recipe, cut = Recipe(seed=self.number), Cut(tune_trunk=True)
        schedule = make_schedule(self.photos, recipe, cut, STEPS, BATCH, is_warm=True, fine_grid=False)
        labels, size = sorted(count_objects(self.photos)), base.config.preprocessing.size
        config = new_config(base.config, labels, {}, size, False, recipe)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(recipe.seed)
            detector = starting_detector(base, config, self.photos, recipe)
        self.trainer = Trainer(detector, cut, schedule, recipe, World(torch.device("cpu")))

    def steps(self) -> Iterator[object]:
        """Yield after each few hundredths of a second of work."""
        with tempfile.TemporaryDirectory(prefix="gridbox-") as folder:
            views = []
            for view in self._views(Path(folder)):
                views.append(view)
                yield view
            yield from self.trainer.run(views)

    def result(self) -> Student:
        self.trainer.finish()
        return Student(self.trainer.detector, self.number + 1)

    def _views(self, folder: Path) -> Iterator[CachedView]:
        """Each round has views of its own, so they stay out of the shared cache."""
        frozen = Torch(FrozenPart(self.trainer.detector, self.trainer.cut))
        size, each = self.trainer.detector.config.preprocessing.size, math.ceil(VIEWS / len(self.photos))
        for index in np.random.default_rng(self.number).permutation(len(self.photos))[:VIEWS]:
            photo = replace(self.photos[index], path=folder / f"{index}.jpg")
            photo.path.write_bytes(self.jpegs[index])
            image = load_image(photo.path)
            for number in range(self.number * each, (self.number + 1) * each):
                view, path = View(photo, size, number), folder / f"{index}-{number}"
                [level] = frozen(np.array([view.pixels(image)]))
                path.write_bytes(level.tobytes())
                yield CachedView(path, (level.shape[1:],), view)


def _as_photo(example: Example) -> Photo:
    """Return a photo of 1 x 1, as its boxes are normalised. An ignored region's label is never read."""
    boxes, labels, ignored = example.objects
    flags = np.repeat([False, True], [len(boxes), len(ignored)])
    if not labels:
        return Photo.without_boxes(Path(), 1, 1)
    return Photo(Path(), 1, 1, torch.cat([boxes, ignored]).numpy(), labels + labels[:1] * len(ignored), flags)


@cache
def _base() -> Detector:
    return Detector.from_pretrained(device="cpu")
