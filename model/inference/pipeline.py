"""From a photo to its detections: load, transform, run, threshold, suppress, and merge tiles."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np
from PIL import Image

from ..choices import DEFAULT_OVERLAP
from ..config import Config
from ..environment import thread_count
from ..media.images import ImageSource, load_reduced
from .backends import Backend, Run
from .detections import Detections
from .nms import Candidates, candidates, concatenated, nms
from .threads import Item, Result, map_ahead
from .tiles import MIN_TILE, merge_tiles, tile_windows
from .transform import Transform

Detect = Callable[[ImageSource], Detections]


@dataclass(frozen=True)
class Settings:
    threshold: float
    overlap: float = DEFAULT_OVERLAP
    across_labels: bool = False
    tile: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("threshold", self.threshold), ("overlap", self.overlap)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be between 0 and 1, such as 0.5; got {value:g}")
        if self.tile is not None and self.tile < MIN_TILE:
            raise ValueError(f"tile is a side in pixels, at least {MIN_TILE}; got {self.tile}")

    def suppress(self, found: Candidates) -> Candidates:
        return found.take(nms(found, self.overlap, self.across_labels))


def detect_photo(config: Config, backend: Run, settings: Settings, source: ImageSource) -> Detections:
    size = config.preprocessing.size
    image, (width, height, _) = load_reduced(source, None if settings.tile else size)
    found, cell_boxes, objectness = _look(image, Transform(size), backend, settings)
    if settings.tile and (windows := tile_windows(width, height, settings.tile)):
        tiles = [Transform(size, window) for window in windows]
        in_tiles = merge_tiles(tiles, [_look(image, tile, backend, settings)[0] for tile in tiles])
        found = settings.suppress(concatenated([found, in_tiles]))
    to_pixels = np.array([width, height] * 2, np.float32)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    return Detections(
        boxes=found.boxes.clip(0, 1) * to_pixels,
        scores=found.scores,
        labels=[config.labels[index] for index in found.classes.tolist()],
        width=width,
        height=height,
        objectness=objectness,
        cell_boxes=(cell_boxes * to_pixels).reshape(*objectness.shape, 4),
        source=os.path.abspath(name) if name else source,
        name=name,
    )


def _look(
    image: Image.Image, transform: Transform, backend: Run, settings: Settings
) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """Return the objects in the transform's square, and every cell's box and objectness."""
    [boxes], [scores], [objectness] = backend(transform.pixels(image)[None])
    return settings.suppress(candidates(boxes, scores, settings.threshold)), boxes, objectness


class Pipeline:
    """The ways to detect, which `Predictor` and `Detector` share. Each supplies the config and backend."""

    config: Config

    def backend(self, streams: int = 1) -> Backend:
        """Return the network ready to run, for `streams` threads that call it at once."""
        raise NotImplementedError

    @property
    def labels(self) -> list[str]:
        return list(self.config.labels)

    @property
    def threads(self) -> int:
        return thread_count()

    @overload
    def detect(self, source: ImageSource, threshold: float | None = ..., **options: Any) -> Detections: ...
    @overload
    def detect(
        self, source: list[Any] | tuple[Any, ...], threshold: float | None = ..., **options: Any
    ) -> list[Detections]: ...
    def detect(self, source: Any, threshold: float | None = None, **options: Any) -> Any:
        """Find the objects in a path, PIL image or RGB array; a list gives a list.

        `threshold` is the lowest score to keep, by default the model's own. For the `options`
        `overlap`, `across_labels` and `tile`, see `settings`.
        """
        if isinstance(source, list | tuple):
            return list(self.detect_each(source, threshold, **options))
        settings = self.settings(threshold, **options)
        return self._detect_one(settings, source)

    def _detect_one(self, settings: Settings, source: ImageSource) -> Detections:
        return detect_photo(self.config, self.backend(), settings, source)

    def detect_each(
        self, sources: Iterable[ImageSource], threshold: float | None = None, **options: Any
    ) -> Iterator[Detections]:
        """Detect in a stream of photos on all cores, in order, holding only a few at a time."""
        return self.map(lambda detect, source: detect(source), sources, self.settings(threshold, **options))

    def map(
        self, work: Callable[[Detect, Item], Result], items: Iterable[Item], settings: Settings
    ) -> Iterator[Result]:
        """Yield `work(detect, item)` for each item, in order. Each core takes an item of its own."""
        is_few = isinstance(items, Sized) and len(items) < self.threads
        streams = 1 if is_few else self.threads
        detect = partial(detect_photo, self.config, self.backend(streams), settings)
        return map_ahead(partial(work, detect), items, streams)

    def settings(
        self,
        threshold: float | None = None,
        overlap: float = DEFAULT_OVERLAP,
        across_labels: bool = False,
        tile: int | None = None,
    ) -> Settings:
        """Check a detection's settings.

        Of two boxes whose IoU is over `overlap` the weaker goes: if they have the same label or,
        with `across_labels`, any. `tile` also looks at overlapping squares of that many pixels.
        """
        threshold = self.config.threshold if threshold is None else threshold
        return Settings(threshold, overlap, across_labels, tile)
