"""Small objects in a large photo: overlapping tiles and the whole view, merged across the seams."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from .nms import Candidates, joined

Window = tuple[int, int, int, int]

MIN_TILE = 64
MAX_TILES = 2000
SHARED = 0.25  # the least share of a tile that its neighbour covers too
SEAM_MARGIN = 0.02  # share of a tile within which a box counts as cut off


def tile_windows(width: int, height: int, tile: int) -> list[Window]:
    """Return xyxy pixel windows that cover the photo, or none if one tile would hold it all."""

    def spans(length: int) -> list[tuple[int, int]]:
        side = min(tile, length)
        count = math.ceil((length - side) / (side * (1 - SHARED))) + 1
        return [(round(x), round(x) + side) for x in np.linspace(0, length - side, count)]

    windows = [(x0, y0, x1, y1) for (y0, y1), (x0, x1) in product(spans(height), spans(width))]
    if len(windows) > MAX_TILES:
        raise ValueError(
            f"tiles of {tile} pixels make {len(windows)}, over the limit of {MAX_TILES}: use larger ones"
        )
    return windows if len(windows) > 1 else []


def merge_tiles(whole: Candidates, tiles: Sequence[Candidates], windows: Tensor) -> Candidates:
    """Put all candidates in the whole photo's frame. `windows` is (T, 4) normalised xyxy.

    A box that touches a seam shows part of an object. If the object is small a neighbouring tile
    holds all of it, and if it is large the whole view does, so the part is dropped.
    """
    parts = [whole]
    for found, window in zip(tiles, windows, strict=True):
        seams = torch.cat([window[:2] > 0, window[2:] < 1])
        margins = torch.cat([found.boxes[:, :2], 1 - found.boxes[:, 2:]], dim=1)
        found = found.take(~((margins < SEAM_MARGIN) & seams).any(dim=1))
        origin, size = window[:2].repeat(2), (window[2:] - window[:2]).repeat(2)
        parts.append(found._replace(boxes=origin + found.boxes * size))
    return joined(parts)
