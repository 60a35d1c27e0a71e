"""The fixed views of a photo that are cached: the plain one, then flips, zooms, shifts and tints.

A view depends on its photo and its number alone, so one more photo or view leaves the rest valid.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image

from gridbox.model.images import stretch

from .data import Photo, box_sizes

VERSION = 1  # part of the cache's key: raise it when a view's pixels or boxes change
ZOOM = (0.65, 1.5)
MIN_VISIBLE = 0.25  # of a box's area; less than this is left unlabelled
_LUMA = np.array([0.299, 0.587, 0.114])


class View(NamedTuple):
    pixels: np.ndarray  # (size, size, 3) uint8
    boxes: np.ndarray  # (N, 4) normalised xyxy
    objects: np.ndarray  # (N,) which of the photo's objects each box shows


def make_view(photo: Photo, image: Image.Image, size: int, number: int) -> View:
    """Return view `number` of a photo, whose upright pixels at any scale are `image`."""
    boxes, objects = photo.normalized_boxes, np.arange(len(photo.boxes))
    if number == 0:
        return View(stretch(image, size), boxes, objects)

    random = np.random.default_rng([int(photo.digest[:15], 16), number])
    zoom = math.exp(random.uniform(*np.log(ZOOM)))
    squeeze = math.exp(random.uniform(-0.12, 0.12))
    width, height = round(size * zoom * squeeze), round(size * zoom / squeeze)
    tile = _tinted(image.resize((width, height), Image.Resampling.BILINEAR), random)

    # Where the photo does not fill the view it repeats, so that no pixel is spent on padding.
    canvas = Image.new("RGB", (size, size))
    corners = list(product(_offsets(width, size, random), _offsets(height, size, random)))
    for corner in corners:
        canvas.paste(tile, corner)
    boxes = np.concatenate([boxes * ([width, height] * 2) + corner * 2 for corner in corners]) / size
    objects = np.tile(objects, len(corners))
    if number % 2:
        canvas = canvas.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]

    clipped = boxes.clip(0, 1)
    visible = (box_sizes(clipped) / box_sizes(boxes)) ** 2 >= MIN_VISIBLE
    return View(np.array(canvas), clipped[visible].astype(np.float32), objects[visible])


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
