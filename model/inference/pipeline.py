"""From a photo to its detections: load, transform, run, threshold, suppress, and merge tiles."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import numpy as np

from ..choices import DEFAULT_OVERLAP
from ..config import MIN_TILE, Config
from ..environment import thread_count
from ..media.images import Header, ImageSource, load_reduced, read_header
from ..media.photos import each_photo, is_folder, one_photo
from ..media.streams import Stream, VideoSource, read_stream, video_source
from ..media.video import Frame, read_frames
from .backends import Backend, Narrowed, Run
from .crossings import Line, LineCounter
from .detections import Detections
from .frames import FrameDetections, follow
from .levels import TiledPhoto, tilings
from .nms import Candidates, candidates, nms
from .threads import map_ahead, stream_count
from .tracking import Tracker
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
        if self.tile and self.tile < MIN_TILE:
            raise ValueError(f"tile is a side in pixels, at least {MIN_TILE}, or 0 for none; got {self.tile}")

    def suppress(self, found: Candidates) -> Candidates:
        return found.take(nms(found, self.overlap, self.across_labels))


def detect_photo(config: Config, backend: Run, settings: Settings, source: ImageSource) -> Detections:
    size, tile = config.preprocessing.size, config.tile if settings.tile is None else settings.tile
    image, header = load_reduced(source, None if tile else size)
    outputs = backend(Transform(size).pixels(image)[None])
    if any(tilings(config, *image.size, settings.tile)):
        lenient = replace(settings, threshold=min(settings.threshold, config.threshold))
        photo = TiledPhoto(
            config, image.size, lambda view: _objects(backend(view.pixels(image)[None]), lenient)
        )
        found = photo.objects(_objects(outputs, lenient), settings.tile)
        found = settings.suppress(found.take(found.scores >= settings.threshold))
    else:
        found = _objects(outputs, settings)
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
        model_labels=labels,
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
        """Find the objects in a photo; a list or a folder gives a list.

        A photo is a path, bytes, a file object, a PIL image, an RGB array or a uint8 tensor.
        `threshold` is the lowest score to keep, by default the model's own. For the `options`
        `overlap`, `across_labels` and `tile`, see `settings`.
        """
        if isinstance(source, list | tuple) or is_folder(source):
            return list(self.detect_each(source, threshold, **options))
        settings = self.settings(threshold, **options)
        return detect_photo(self.config, self.backend(), settings, one_photo(source))

    def __call__(self, source: Any, /, *args: Any, **options: Any) -> Any:
        return self.detect(source, *args, **options)

    def detect_each(
        self, sources: Iterable[ImageSource] | ImageSource, threshold: float | None = None, **options: Any
    ) -> Iterator[Detections]:
        """Detect in a folder or an iterable of photos on all cores, in order, holding a few at a time."""
        settings = self.settings(threshold, **options)
        return self.map(lambda detect, photo: detect(photo), each_photo(sources), settings)

    def detect_video(
        self,
        source: VideoSource,
        threshold: float | None = None,
        *,
        track: bool = False,
        line: Sequence[float] | None = None,
        **options: Any,
    ) -> Generator[FrameDetections, None, None]:
        """Detect lazily in a video file, a camera's number, a pipe, or an HTTP or RTSP address.

        `track` gives each object an id. `line`, as x0, y0, x1, y1 in pixels, also counts those that cross it.
        A live source drops the frames that there is no time for.
        """
        settings, video = self.settings(threshold, **options), video_source(source)
        counter = None if line is None else LineCounter(Line.of(line))
        tracker = Tracker(settings.threshold) if track or counter else None
        if tracker:
            settings = replace(settings, threshold=tracker.lowest_score)

        def work(detect: Detect, frame: Frame) -> tuple[Frame, Detections]:
            return frame, replace(detect(frame.image), name=str(video))

        def detected() -> Generator[tuple[Frame, Detections], None, None]:
            damage: list[str] = []
            if isinstance(video, Stream):  # one frame at a time, since frames that wait for a core grow old
                detect = partial(detect_photo, self.config, self.backend(), settings)
                yield from (work(detect, frame) for frame in read_stream(video, damage.append))
            else:
                yield from self.map(work, read_frames(video, damage.append), settings)
            if damage:  # only now, after the frames that were read ahead
                raise ValueError(damage[0])

        return follow(detected(), tracker, counter)

    def map[Item, Result](
        self, work: Callable[[Detect, Item], Result], items: Iterable[Item], settings: Settings
    ) -> Generator[Result, None, None]:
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
        with `across_labels`, any. `tile` also looks at overlapping squares of that many pixels. By
        default the model chooses its tiles; with 0 it looks at the whole photo alone.
        """
        threshold = self.config.threshold if threshold is None else threshold
        return Settings(threshold, overlap, across_labels, tile)
