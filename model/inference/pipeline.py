"""From a photo to its detections: load, transform, run, threshold, suppress, and merge tiles."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np

from ..choices import DEFAULT_OVERLAP
from ..config import Config
from ..environment import thread_count
from ..media.images import Header, ImageSource, load_reduced, read_header
from .backends import Backend, Narrowed, Run
from .detections import Detections
from .nms import Candidates, candidates, concatenated, nms
from .threads import Item, Result, map_ahead, stream_count
from .tiles import MIN_TILE, merge_tiles, tile_windows
from .transform import Transform

Detect = Callable[[ImageSource], Detections]
Outputs = Sequence[np.ndarray]  # normalised xyxy boxes (1, S*S, 4), scores (1, S*S, K), objectness (1, S, S)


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
    image, header = load_reduced(source, None if settings.tile else size)
    outputs = backend(Transform(size).pixels(image)[None])
    found = _objects(outputs, settings)
    if settings.tile and (windows := tile_windows(header.width, header.height, settings.tile)):
        tiles = [Transform(size, window) for window in windows]
        in_tiles = [_objects(backend(tile.pixels(image)[None]), settings) for tile in tiles]
        found = settings.suppress(concatenated([found, merge_tiles(tiles, in_tiles)]))
    return _detections(found, config.labels, outputs, header, source)


def detect_outputs(
    labels: Sequence[str], outputs: Outputs, settings: Settings, source: ImageSource
) -> Detections:
    """Return the detections in outputs that are at hand. Of the photo, only the size is read."""
    if settings.tile:
        raise ValueError("tiles need new passes over the photo: use a Detector or a Predictor")
    return _detections(_objects(outputs, settings), labels, outputs, read_header(source), source)


def _objects(outputs: Outputs, settings: Settings) -> Candidates:
    [boxes], [scores], _ = outputs
    return settings.suppress(candidates(boxes, scores, settings.threshold))


def _detections(
    found: Candidates, labels: Sequence[str], outputs: Outputs, header: Header, source: ImageSource
) -> Detections:
    [cell_boxes], _, [objectness] = outputs
    to_pixels = np.array([header.width, header.height] * 2, np.float32)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    return Detections(
        boxes=found.boxes.clip(0, 1) * to_pixels,
        scores=found.scores,
        labels=[labels[index] for index in found.classes.tolist()],
        width=header.width,
        height=header.height,
        objectness=objectness,
        cell_boxes=(cell_boxes[: objectness.size] * to_pixels).reshape(*objectness.shape, 4),
        source=os.path.abspath(name) if name else source,
        name=name,
    )


class Pipeline:
    """The ways to detect, which `Predictor` and `Detector` share. Each supplies the config and backend."""

    config: Config

    def backend(self, streams: int = 1) -> Backend:
        """Return the network ready to run, for `streams` threads that call it at once."""
        backend = self.head_backend(streams)
        return Narrowed(backend, self.config.label_channels) if self.config.narrowed_from else backend

    def head_backend(self, streams: int) -> Backend:
        """Return the backend that scores all of the config's `head_labels`."""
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
        streams = stream_count(items, self.threads)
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
