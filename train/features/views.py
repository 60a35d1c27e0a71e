"""The fixed views of a photo that are cached: the plain one, then flips, zooms, shifts and tints.

A view's pixels depend on the image and the view's number alone, so one more photo or view, or an
edited label, leaves the cache valid.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image

from gridbox.model.inference.transform import resized, stretch

from ..data.photos import Photo, box_sizes

VERSION = 2  # part of the cache's key: raise it when a view's pixels change
ZOOM = (0.65, 1.5)
MIN_VISIBLE = 0.25  # of a box's area; less than this is left unlabelled
_LUMA = np.array([0.299, 0.587, 0.114])


class Layout(NamedTuple):
    """Copies of the photo, in pixels of the view before its flip. They repeat to leave no padding."""

    width: int
    height: int
    corners: list[tuple[int, int]]


@dataclass(frozen=True)
class View:
    photo: Photo
    size: int
    number: int

    def pixels(self, image: Image.Image) -> np.ndarray:
        """Return the (size, size, 3) uint8 view of `image`, the upright photo at any scale."""
        if self.number == 0:
            return stretch(image, self.size)
        width, height, corners = self._layout()
        tile = _tinted(Image.fromarray(resized(image, width, height)), self._random(1))
        canvas = Image.new("RGB", (self.size, self.size))
        for corner in corners:
            canvas.paste(tile, corner)
        return np.array(canvas.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.number % 2 else canvas)

    def boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return (N, 4) normalised xyxy boxes, and (N,) which of the photo's objects each shows."""
        width, height, corners = self._layout()
        scaled = self.photo.normalized_boxes * ([width, height] * 2)
        boxes = np.concatenate([scaled + corner * 2 for corner in corners]) / self.size
        if self.number % 2:
            boxes = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
        clipped = boxes.clip(0, 1)
        visible = np.flatnonzero((box_sizes(clipped) / box_sizes(boxes)) ** 2 >= MIN_VISIBLE)
        return clipped[visible].astype(np.float32), visible % max(1, len(scaled))

    def _layout(self) -> Layout:
        if self.number == 0:
            return Layout(self.size, self.size, [(0, 0)])
        random = self._random(0)
        zoom = math.exp(random.uniform(*np.log(ZOOM)))
        squeeze = math.exp(random.uniform(-0.12, 0.12))
        width, height = round(self.size * zoom * squeeze), round(self.size * zoom / squeeze)
        corners = product(_offsets(width, self.size, random), _offsets(height, self.size, random))
        return Layout(width, height, list(corners))

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([int(self.photo.digest[:15], 16), self.number, stream])


def _offsets(length: int, size: int, random: np.random.Generator) -> range:
    """Return where copies of a side of `length` pixels start, to cover `size` pixels."""
    slack = size - length
    start = round(random.uniform(min(slack, 0) - 0.05 * size, max(slack, 0) + 0.05 * size))
    return range(start - length if start > 0 else start, size, length)


def _tinted(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Change saturation, white balance, contrast and brightness in one pass over the pixels."""
    saturation = random.uniform(0.6, 1.4)
    gains = random.uniform(0.75, 1.25) * random.uniform(0.95, 1.05, size=(3, 1))
    mix = gains * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    matrix = np.hstack([mix, np.full((3, 1), random.uniform(-20, 20))])
    return image.convert("RGB", tuple(matrix.ravel()))
