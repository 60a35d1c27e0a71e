"""Which tiles a photo is seen in, and one list of objects from them all.

The whole view is the coarsest level, and each size of tile is a finer one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..choices import DEFAULT_OVERLAP
from ..config import MIN_TILE, Config
from ..geometry import iou
from .nms import Candidates, concatenated, nms
from .tiles import MAX_TILES, SAME_OBJECT, SHARED, merge_tiles, tile_windows
from .transform import Transform

LEVEL_RATIO = 4  # an object too large for the strip that tiles share is still 1/16 of the next level's tile
MAX_ASPECT = 2.5  # any model bears this much squeezing, which takes in 21:9
MARGIN = 1.25  # a photo within this factor of the training photos' shape or size is like them
STRIP_ASPECT = 4 / 3
MAX_STRIPS = 16  # side by side, without their overlap
LEAST_SCALE = 0.5  # of the model's own tile; enlarging a photo further shows nothing more
INSIDE = 0.7  # share of a box within another that makes it a part of that object
LOOSE_IOU = 0.3  # of a coarse box and the same object's box in a tile
SEEN_ALREADY = (0.2, 0.6)  # shares of the tiles' objects between which the doubt goes from none to all
MOST_DOUBT = 3  # divides a score's odds


def tile_sides(config: Config, width: int, height: int, scale: float = 1) -> list[int]:
    """Return the sides, largest first, of the tiles that the model looks at by itself in such a photo."""
    side = _strip_side(config, width, height)
    if config.tile:
        side = min(side, max(round(scale * config.tile), _least_side(width, height)))
    return _levels(side, max(width, height))


def tilings(config: Config, width: int, height: int, tile: int | None) -> list[list[int]]:
    """Return each list of sides to try. `tile` is the smallest side, 0 for none, or None for the model's own.

    A photo that is larger than those of training may show more ground, or the same in more pixels. So
    it is tried both ways, and so is a smaller one.
    """
    longest = max(width, height)
    if tile is not None:
        return [_levels(tile, longest)]
    own = tile_sides(config, width, height)
    if not (config.tile and config.photo_sides):
        return [own]
    scale = longest / float(np.clip(longest, *config.photo_sides))
    is_usual = 1 / MARGIN <= scale <= MARGIN
    return [own] if is_usual else [own, tile_sides(config, width, height, max(scale, LEAST_SCALE))]


def _levels(side: int, longest: int) -> list[int]:
    sides = [side] if 0 < side < longest else []
    while sides and 2 * LEVEL_RATIO * sides[0] <= longest:
        sides.insert(0, LEVEL_RATIO * sides[0])
    return sides


def _strip_side(config: Config, width: int, height: int) -> int:
    """Return the length of a view: the photo's own, unless it is far wider or taller than the model knows."""
    shortest, longest = sorted((width, height))
    known = config.aspects[1] if width > height else 1 / config.aspects[0]
    if longest / shortest <= max(MAX_ASPECT, MARGIN * known):
        return longest
    return max(round(shortest * max(STRIP_ASPECT, known)), longest // MAX_STRIPS, MIN_TILE)


def _least_side(width: int, height: int) -> int:
    """Return a side that keeps the tiles within their limit, whatever the photo's shape."""
    step = max(math.sqrt(2 * width * height / MAX_TILES), 2 * (width + height) / MAX_TILES)
    return max(math.ceil(step / (1 - SHARED)), MIN_TILE)


@dataclass(frozen=True)
class TiledPhoto:
    """`look` returns a view's boxes in its own frame: at least those that reach the model's threshold."""

    config: Config
    size: tuple[int, int]  # width and height, in the tiles' pixels
    look: Callable[[Transform], Candidates]

    def objects(self, whole: Candidates, tile: int | None) -> Candidates:
        """Return the boxes of the whole view and the tiles, for NMS to thin out."""
        # Tiles that the user asks for may enlarge the photo beyond anything that the model was trained on.
        is_foreign = bool(tile) and not self.config.tile
        tried = [self._merged(whole, sides, is_foreign) for sides in tilings(self.config, *self.size, tile)]
        return max(tried, key=self._confidence) if len(tried) > 1 else tried[0]

    def _merged(self, coarse: Candidates, sides: list[int], is_foreign: bool) -> Candidates:
        coarse_side = max(self.size)
        for side in sides:
            windows = tile_windows(*self.size, side)
            tiles = [Transform(self.config.preprocessing.size, window) for window in windows]
            fine = merge_tiles(tiles, [self.look(tile) for tile in tiles])
            extents = ((coarse.boxes[:, 2:] - coarse.boxes[:, :2]) * self.size).max(axis=1)
            if is_foreign:
                sure = self._sure(fine)
                fine = self._doubted(fine, sure, coarse, zoom=coarse_side / side)
                coarse = _tightened(coarse, sure, fits_a_tile=extents < side)
            else:  # a small object lies whole in some tile, which sees it better
                coarse = coarse.take(extents > SHARED * side)
            is_part = _best_holder(fine, self._sure(coarse)) > fine.scores
            coarse, coarse_side = concatenated([coarse, fine.take(~is_part)]), side
        return coarse

    def _doubted(self, fine: Candidates, sure: Candidates, coarse: Candidates, zoom: float) -> Candidates:
        """Lower the tiles' scores if the coarser level sees their `sure` objects too.

        The photo is then at a scale that the model knows, and the rest is mostly enlarged clutter.
        """
        if not len(sure.scores):
            return fine
        seen = np.average(_best_holder(sure, self._sure(coarse)) > 0, weights=sure.scores**4 + 1e-12)
        doubt = min(zoom, MOST_DOUBT) ** float(np.interp(seen, SEEN_ALREADY, (0, 1)))
        return fine._replace(scores=fine.scores / (fine.scores + doubt * (1 - fine.scores)))

    def _confidence(self, found: Candidates) -> float:
        """At a wrong scale, objects score lower and false alarms are more."""
        scores = self._sure(found).scores
        return float(scores.mean()) if len(scores) else 0

    def _sure(self, found: Candidates) -> Candidates:
        """Return what the model's defaults keep, so that no score depends on the caller's settings."""
        found = found.take(found.scores >= self.config.threshold)
        return found.take(nms(found, DEFAULT_OVERLAP, across_labels=False))


def _tightened(coarse: Candidates, fine: Candidates, fits_a_tile: np.ndarray) -> Candidates:
    """Give each coarse box that fits a tile the sides that the tiles see. It keeps its score."""
    if not len(fine.scores):
        return coarse
    overlaps = iou(coarse.boxes.T[:, :, None], fine.boxes.T) * (coarse.classes[:, None] == fine.classes)
    is_seen = fits_a_tile & (overlaps.max(axis=1) > LOOSE_IOU)
    return coarse._replace(
        boxes=np.where(is_seen[:, None], fine.boxes[overlaps.argmax(axis=1)], coarse.boxes)
    )


def _best_holder(found: Candidates, holders: Candidates) -> np.ndarray:
    """Return, for each box, the best score among the holders that it is a part of, or 0.

    It is a part if it lies inside a holder of its label, or is the same box as one of any label.
    """
    starts, ends = found.boxes[:, :2], found.boxes[:, 2:]
    least, best = INSIDE * (ends - starts).prod(axis=1), np.zeros_like(found.scores)
    for box, score, label in zip(*holders, strict=True):
        shared = (ends.clip(max=box[2:]) - starts.clip(min=box[:2])).clip(min=0).prod(axis=1)
        is_part = (shared > least) & (found.classes == label) | (iou(found.boxes.T, box) > SAME_OBJECT)
        best[is_part & (best < score)] = score
    return best
