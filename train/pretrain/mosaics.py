"""Mosaics (Bochkovskiy et al., 2020): photos joined in a grid, which makes their objects small."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from gridbox.model.environment import thread_count
from gridbox.model.inference.threads import map_ahead
from gridbox.model.media.images import load_reduced
from gridbox.model.media.resizing import resized

from ..data.photos import Dataset, Photo, box_sizes

SIDE = 528  # pixels; enough for a view that is zoomed in
SMALLEST = 0.02  # of a mosaic's side; a smaller box is ignored


def mosaic(photos: Sequence[Photo], path: Path, columns: int, cell: tuple[int, int]) -> Photo:
    """Write the photos to `path`, row by row, each stretched to the cell's width and height."""
    width, height = cell
    image, boxes = Image.new("RGB", (columns * width, len(photos) // columns * height)), []
    for place, photo in enumerate(photos):
        corner = place % columns * width, place // columns * height
        image.paste(Image.fromarray(resized(load_reduced(photo.path, max(cell))[0], *cell)), corner)
        boxes.append(photo.normalized_boxes * (cell * 2) + corner * 2)
    image.save(path, quality=92)
    labels = tuple(label for photo in photos for label in photo.labels)
    ignored = np.concatenate([photo.ignored for photo in photos])
    return Photo(path, *image.size, np.concatenate(boxes), labels, ignored, photos[0].split)


def as_mosaics(dataset: Dataset, passes: Mapping[int, int], folder: Path) -> Dataset:
    """Return the dataset with mosaics, written to `folder`, in place of its training photos.

    `passes` says, for each number of columns, in how many such mosaics a photo is.
    """
    photos, random = dataset.split("train"), np.random.default_rng(0)
    groups = [
        (columns, [photos[index] for index in group])
        for columns, count in passes.items()
        for _ in range(count)
        for group in itertools.batched(random.permutation(len(photos)), columns**2)
        if len(group) == columns**2
    ]

    def write(number: int) -> Photo:
        columns, group = groups[number]
        joined = mosaic(group, folder / f"{number}.jpg", columns, (SIDE // columns, SIDE // columns))
        return replace(joined, ignored=joined.ignored | (box_sizes(joined.boxes) < SMALLEST * SIDE))

    folder.mkdir(parents=True, exist_ok=True)
    mosaics = map_ahead(write, range(len(groups)), thread_count())
    return replace(dataset, photos=[*mosaics, *dataset.split("val")])
