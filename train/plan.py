"""Chooses input size, grid, seam, views and steps from the boxes, the image count and the budget.

Costs are seconds on two AVX2 cores, for one view at 320 px. They only share out the budget: with
`seconds`, the clock decides when training ends.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridbox.model.network import Network

from .data import Photo, box_sizes
from .recipe import Recipe
from .seam import Seam


class Costs(NamedTuple):
    trunk: float  # to cache a view
    neck: float  # to train on one


COSTS = {"mobilenetv3": Costs(0.008, 0.005), "ssdlite": Costs(0.009, 0.007), "dinov2": Costs(0.22, 0.022)}
UNKNOWN_TRUNK = Costs(0.04, 0.007)
FINE_GRID_COST = 1.5  # times the neck's
TUNING_COST = 2.0  # times the trunk's, on top of the neck's
STEP_COST = 0.02  # the optimiser's, whatever the batch
OPENING_SECONDS = 6  # imports and compiling

SMALL_BOX = 0.25  # the quantile of box sizes that the grid has to resolve
TUNE_FROM = 3000  # views trained on; with fewer, the frozen trunk's extra steps win
MAX_EPOCHS = 400  # beyond this, more time buys nothing
MAX_VIEWS = 48
FULL_RATE_STEPS = 600  # longer runs take smaller steps


@dataclass(frozen=True)
class Plan:
    size: int
    fine_grid: bool
    seam: Seam
    views: int
    batch: int
    steps: int
    rate: float  # times the optimisers' learning rates
    closing_seconds: float  # kept back for scoring and the report

    def describe(self, grid_size: int) -> str:
        trains = (
            "the head"
            if self.seam.head_only
            else "upper trunk, neck and head"
            if self.seam.tune_trunk
            else "neck and head"
        )
        return f"{self.size} px, {grid_size}×{grid_size} grid, {self.views} views each, training {trains}"


def make_plan(
    base: Network, photos: Sequence[Photo], held: int, recipe: Recipe, seconds: float | None, speed: float
) -> Plan:
    """Plan a run of `seconds` on a machine of relative `speed`, or the default run on any machine."""
    costs = COSTS.get(base.config.trunk, UNKNOWN_TRUNK)
    if seconds is None:
        # A minute for 300 photos, and more for more, or for a dearer trunk.
        budget = 48 * (max(len(photos), 30) / 270) ** 0.6 * (costs.trunk / COSTS["mobilenetv3"].trunk) ** 0.5
    else:
        budget = max(1.0, (seconds - OPENING_SECONDS) * speed)

    sides = np.concatenate([box_sizes(photo.normalized_boxes) for photo in photos])
    small = float(np.quantile(sides, SMALL_BOX))
    size = recipe.size or _input_size(base, small, len(photos), budget, costs)
    fine_grid = small * size < 56 if recipe.fine_grid is None else recipe.fine_grid
    if recipe.head_only or not recipe.neck:  # a new neck layer would stay untrained
        fine_grid = base.config.fine_grid and recipe.neck

    area = (size / 320) ** 2
    cache_cost, train_cost = costs.trunk * area, costs.neck * area * (FINE_GRID_COST if fine_grid else 1)
    tuning_cost = train_cost + TUNING_COST * cache_cost
    can_tune = len(base.trunk.stages) > 1 and not recipe.head_only
    if recipe.tune_trunk and not can_tune:
        raise ValueError(f"the {base.config.trunk} trunk cannot be tuned; mobilenetv3 and ssdlite can")
    tune = recipe.tune_trunk
    if tune is None:
        tune = can_tune and budget / tuning_cost > max(TUNE_FROM, 6 * len(photos))
    closing = 2.5 + (held * 2 + 8) * cache_cost / min(speed, 2)
    if tune:
        cache_cost, train_cost = 0.6 * cache_cost, tuning_cost
    elif recipe.head_only or not recipe.neck:
        train_cost /= 3

    views = recipe.views or int(np.clip(round(0.25 * budget / cache_cost / len(photos)), 1, MAX_VIEWS))
    if tune and not recipe.views:
        views = min(views, math.ceil(budget / train_cost / len(photos) / 1.5))
    seen = max(budget - views * len(photos) * cache_cost, budget / 2) / train_cost
    batch = recipe.batch or (8 if seen < 20_000 else 16)
    steps = math.ceil(seen * train_cost / (batch * train_cost + STEP_COST))
    most = math.ceil(MAX_EPOCHS * max(len(photos), 50) / batch)
    rate = min(1.0, (FULL_RATE_STEPS / (recipe.steps or min(steps, most))) ** 0.4)
    steps = recipe.steps or (min(steps, most) if seconds is None else most)
    return Plan(size, fine_grid, Seam(tune, recipe.head_only), views, batch, steps, rate, closing)


def _input_size(base: Network, small: float, count: int, budget: float, costs: Costs) -> int:
    """Enlarge the input until small boxes span a few cells, as far as the budget bears it."""
    stride = base.trunk.strides[-1]
    least = 224 if len(base.trunk.strides) == 1 else 320
    wanted = 32 / max(small, 1e-3)
    one_pass = count * (costs.trunk + 4 * costs.neck)
    affordable = (
        320 * (budget / one_pass / 2) ** 0.25
        if budget > 2 * one_pass
        else 320 * (budget / one_pass / 2) ** 0.5
    )
    return round(max(least, min(wanted, affordable, 640)) / stride) * stride
