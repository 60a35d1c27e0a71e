"""Cached views, read back as batches."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .views import View


class CachedView(NamedTuple):
    """A file of float16 levels, one after the other."""

    path: Path
    shapes: tuple[tuple[int, ...], ...]  # each level's (H, W, C)
    view: View


class Batch(NamedTuple):
    """B views' features, and their M boxes in one flat list."""

    levels: list[Tensor]  # each (B, C, H, W)
    mirrored: Tensor  # (B,)
    boxes: Tensor  # (M, 4) normalised xyxy
    images: Tensor  # (M,) which view holds the box
    classes: Tensor  # (M,)
    ignored: Tensor  # (M,)


def shuffled(views: Sequence[CachedView], size: int, seed: list[int]) -> Iterator[list[CachedView]]:
    """Yield `size` views at a time for ever, in a new order on each pass."""
    random = np.random.default_rng(seed)
    order = (views[index] for _ in itertools.count() for index in random.permutation(len(views)))
    while True:
        yield list(itertools.islice(order, size))


def read_batch(chosen: Sequence[CachedView], classes: dict[str, int], device: torch.device) -> Batch:
    """Gather the views' half-precision levels, and work out their boxes."""
    levels = [np.empty((len(chosen), *shape), np.float16) for shape in chosen[0].shapes]
    for row, cached in enumerate(chosen):
        with open(cached.path, "rb") as file:
            for level in levels:
                file.readinto(level[row].data)
    views = [cached.view for cached in chosen]
    boxes, objects = zip(*(view.boxes() for view in views), strict=True)
    rows = [
        (image, classes[view.photo.labels[index]], int(view.photo.ignored[index]))
        for image, view in enumerate(views)
        for index in objects[image].tolist()
    ]
    images, labels, ignored = torch.tensor(rows, dtype=torch.long, device=device).reshape(-1, 3).T
    return Batch(
        levels=[torch.from_numpy(level).to(device).permute(0, 3, 1, 2) for level in levels],
        mirrored=torch.tensor([view.mirrored for view in views], device=device),
        boxes=torch.from_numpy(np.concatenate(boxes)).to(device),
        images=images,
        classes=labels,
        ignored=ignored.bool(),
    )
