"""Chooses input size, grid, cut, views and schedule from the boxes, the image count and the budget.

A budget is in FLOPs. It only shares out the work: in a timed run, the clock decides when training ends.
docs/how-it-works.md gives the rules.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridbox.model.network.network import Network
from gridbox.model.network.trunks import TRUNKS, trunk_spec

from .costs import Costs, Flops
from .data.photos import Photo
from .features.cut import Cut
from .learning.schedule import LEAST_EPOCH, Schedule, make_schedule
from .learning.start import inherits_neck
from .recipe import Recipe
from .scale import choose_tile, small_box

DEFAULT_BUDGET = 4e12  # under a minute on two cores
LEAST_PHOTOS = 200  # a smaller set gets their budget, as it needs no fewer steps
LIGHT_TRUNK = 8000  # FLOPs a pixel; a dearer trunk gets a larger default budget
DRAFTS_BUDGET = 8  # times the default: the mistakes in drafts take more steps to average out
CROPS_BUDGET = 1.5  # times the default: a crop shows only a part of its photo

USUAL_SIZE, MAX_SIZE, MAX_CROP_SIZE = 320, 640, 448
SMALL_BOX_PIXELS = 37  # what a small box should measure in the input: over two cells
SIZE_GROWTH = 0.2  # the input's side grows as this power of the budget, so passes grow faster than pixels
FINE_GRID_BELOW = 26  # pixels of a small box
CROPS_FINE_GRID_BELOW = 16  # in crops, which do not squeeze a box, it pays only once that is under a cell
LONG_RUN = 8000  # views trained on with a tuned trunk

CACHE_SHARE = 0.25
MAX_VIEWS = 48
MAX_EPOCHS = 400  # beyond this, more time buys nothing


@dataclass(frozen=True, kw_only=True)
class Plan:
    size: int
    tile: int | None
    fine_grid: bool
    cut: Cut
    views: int
    schedule: Schedule
    detection_flops: float  # of one view

    def describe(self, grid_size: int) -> str:
        grid = f"{grid_size}×{grid_size} grid"
        views = f"{self.views} crop(s) of about {self.tile} px" if self.tile else f"{self.views} view(s)"
        return f"{self.size} px, {grid}, {views} each, training {self.cut.trains}"


def make_plan(base: Network, photos: Sequence[Photo], recipe: Recipe, budget: float | None = None) -> Plan:
    """Plan a timed run of `budget` FLOPs, or the default run, which is the same on any machine."""
    tile = choose_tile(photos) if recipe.tile is None else recipe.tile or None
    flops, count, small = Flops.of(base), len(photos), small_box(photos, tile)
    is_timed, is_warm = budget is not None, inherits_neck(base, recipe) and not recipe.head_only
    budget = budget or _default_budget(photos, flops) * (CROPS_BUDGET if tile else 1)

    size = recipe.size or _input_size(base, flops, small, budget / count, tile)
    tuned_views = budget / flops.of_a_view(size, Cut(tune_trunk=True), fine_grid=False).train
    # Tuning beats the frozen trunk's extra steps after a few passes, or many if the neck is new.
    cut = _cut(base, recipe, tuning_pays=tuned_views > (2 if is_warm else 12) * max(count, 150))
    is_long = cut.tune_trunk and tuned_views > LONG_RUN
    fine_below = CROPS_FINE_GRID_BELOW if tile else FINE_GRID_BELOW
    fine_grid = _fine_grid(base, recipe, fine_pays=small * size < fine_below * (2 if is_long else 1))

    costs = flops.of_a_view(size, cut if recipe.neck else Cut(cut.tune_trunk, head_only=True), fine_grid)
    views = recipe.views or _view_count(budget / count, costs)
    training = max(budget - views * count * costs.cache, budget / 2)
    batch = recipe.batch or _batch_size(training / costs.train)
    most_steps = math.ceil(MAX_EPOCHS * max(count, LEAST_EPOCH) / batch)
    step_cost = (batch + 1) * costs.train  # the optimiser's update costs about a view
    steps = recipe.steps or min(most_steps, math.ceil(training / step_cost))
    schedule = make_schedule(photos, recipe, cut, steps, batch, is_warm=is_warm, fine_grid=fine_grid)
    if is_timed and not recipe.steps:
        schedule = replace(schedule, steps=most_steps)
    return Plan(
        size=size,
        tile=tile,
        fine_grid=fine_grid,
        cut=cut,
        views=views,
        schedule=schedule,
        detection_flops=(flops.trunk + (flops.fine_neck if fine_grid else flops.neck)) * size**2,
    )


def _default_budget(photos: Sequence[Photo], flops: Flops) -> float:
    """It grows as the root of the photos' count, and of the trunk's cost."""
    by_drafts = statistics.mean(DRAFTS_BUDGET if photo.model_labelled else 1 for photo in photos)
    by_photos = max(1, by_drafts * math.sqrt(len(photos) / LEAST_PHOTOS))
    return DEFAULT_BUDGET * by_photos * math.sqrt(max(1, flops.trunk / LIGHT_TRUNK))


def _input_size(base: Network, flops: Flops, small: float, budget_per_photo: float, tile: int | None) -> int:
    """Enlarge the input until small boxes span a few cells, as far as the budget and a crop's pixels go."""
    spec, stride = trunk_spec(base.config.trunk), base.trunk.strides[-1]
    view = flops.of_a_view(USUAL_SIZE, Cut(), fine_grid=False)
    affordable = USUAL_SIZE * (budget_per_photo / (view.cache + 4 * view.train)) ** SIZE_GROWTH
    largest = min(tile, MAX_CROP_SIZE) if tile else MAX_SIZE
    size = max(spec.least_size, min(SMALL_BOX_PIXELS / small, affordable, largest))
    return round(size / stride) * stride


def _cut(base: Network, recipe: Recipe, tuning_pays: bool) -> Cut:
    """Tune the trunk if the recipe says so, or says nothing and it pays."""
    can_tune = trunk_spec(base.config.trunk).tunable and not recipe.head_only
    if recipe.tune_trunk and not can_tune:
        tunable = " and ".join(name for name, spec in TRUNKS.items() if spec.tunable)
        raise ValueError(f"the {base.config.trunk} trunk cannot be tuned; {tunable} can")
    tune_trunk = can_tune and tuning_pays if recipe.tune_trunk is None else recipe.tune_trunk
    return Cut(tune_trunk, recipe.head_only)


def _fine_grid(base: Network, recipe: Recipe, fine_pays: bool) -> bool:
    """The fine grid's layers are new, so in a short run they pay only for very small boxes."""
    if recipe.head_only or not recipe.neck:
        return base.config.fine_grid and recipe.neck
    if recipe.fine_grid is not None:
        return recipe.fine_grid
    return fine_pays


def _view_count(budget_per_photo: float, costs: Costs) -> int:
    """A share of the budget goes to views, unless that makes more than training gets through."""
    views = min(CACHE_SHARE * budget_per_photo / costs.cache, budget_per_photo / costs.train / 1.3)
    return int(np.clip(round(views), 1, MAX_VIEWS))


def _batch_size(views_trained_on: float) -> int:
    if views_trained_on < 1500:
        return 4
    return 8 if views_trained_on < 20_000 else 16
