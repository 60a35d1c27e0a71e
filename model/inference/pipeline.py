"""From a photo to its detections: load, stretch, run the network, threshold, suppress."""

import os
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from ..config import Config
from ..media.images import ImageSource, load_reduced
from ..names import DEFAULT_OVERLAP
from ..network.boxes import to_normalized, to_pixels
from .backends import Runner
from .detections import Detections
from .nms import Candidates, candidates, survivors
from .tiles import MIN_TILE, merge_tiles, tile_windows
from .transform import stretch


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
        return found.take(survivors(found, self.overlap, self.across_labels))


@dataclass(frozen=True)
class Predictor:
    """A network as it stood at one moment, ready to run. It keeps no state between photos."""

    config: Config
    run: Runner

    def __call__(self, source: ImageSource, settings: Settings) -> Detections:
        size = self.config.preprocessing.size
        image, (width, height, _) = load_reduced(source, None if settings.tile else size)
        found, cell_boxes, objectness = self._look(image, settings)
        if settings.tile and (windows := tile_windows(width, height, settings.tile)):
            tiles = [self._look(image.crop(window), settings)[0] for window in windows]
            merged = merge_tiles(found, tiles, to_normalized(torch.tensor(windows).float(), width, height))
            found = settings.suppress(merged)
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        return Detections(
            boxes=to_pixels(found.boxes, width, height),
            scores=found.scores,
            labels=[self.config.labels[index] for index in found.classes.tolist()],
            width=width,
            height=height,
            objectness=objectness,
            cell_boxes=to_pixels(cell_boxes, width, height).view(*objectness.shape, 4),
            source=os.path.abspath(name) if name else source,
            name=name,
        )

    def _look(self, image: Image.Image, settings: Settings) -> tuple[Candidates, Tensor, Tensor]:
        pixels = stretch(image, self.config.preprocessing.size)
        boxes, scores, objectness = (output[0] for output in self.run(pixels[None]))
        return settings.suppress(candidates(boxes, scores, settings.threshold)), boxes, objectness
