"""Chooses input size, grid, seam, views and steps from the boxes, the image count and the budget.

Costs are seconds on two AVX2 cores, for one view at 320 px. They only share out the budget: with
`seconds`, the clock decides when training ends.
"""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridbox.model.network.network import Network

from .data.photos import Photo, box_sizes, count_labels
from .features.cut import Seam
from .learning.start import inherits_neck
from .recipe import Recipe


class Costs(NamedTuple):
    trunk: float  # to cache a view
    neck: float  # to train on one


COSTS = {"mobilenetv3": Costs(0.008, 0.005), "ssdlite": Costs(0.009, 0.007), "dinov2": Costs(0.22, 0.022)}
UNKNOWN_TRUNK = Costs(0.04, 0.007)
FINE_GRID_COST = 1.5  # times the neck's
TUNING_COST = 2.3  # times the trunk's, on top of the neck's
STEP_COST = 0.02  # the optimiser's, whatever the batch
OVERHEAD_SECONDS = 8  # imports, compiling, scoring and the report

SMALL_BOX_PIXELS = 37  # what a small box should measure in the input
FINE_GRID_BELOW = 26  # pixels of a small box
MAX_SIZE = 640
LONG_RUN = 8000  # views trained on with a tuned trunk
WARM_RATE = 0.25  # a trained neck takes smaller steps than a new one, unless the photos are many
TRUNK_RATE = 0.018
MANY_EXAMPLES = 60  # photos of a label; with fewer, the trunk takes smaller steps and forgets less
DROPOUT, TUNED_DROPOUT = 0.05, 0.1
BY_HEART_PASSES = (31, 36)  # from here a tuned trunk overfits, so it gets dropout and smaller steps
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
    rate: float  # times the learning rates of neck and head
    full_rate: float  # the same for the layers that learn what the new objects look like
    trunk_rate: float  # Muon's, as a share of each row's own root mean square
    dropout: float
    keep_kernels: bool  # in a short run, more steps are worth more than new depthwise kernels
    closing_seconds: float  # kept back for scoring and the report

    def describe(self, grid_size: int) -> str:
        trains = (
            "the head"
            if self.seam.head_only
            else "upper trunk, neck and head"
            if self.seam.tune_trunk
            else "neck and head"
        )
        return f"{self.size} px, {grid_size}×{grid_size} grid, {self.views} view(s) each, training {trains}"


def make_plan(
    base: Network, photos: Sequence[Photo], held: int, recipe: Recipe, seconds: float | None, speed: float
) -> Plan:
    """Plan a run of `seconds` on a machine of relative `speed`, or the default run on any machine."""
    costs, count = COSTS.get(base.config.trunk, UNKNOWN_TRUNK), len(photos)
    budget = (
        _default_budget(count, costs) if seconds is None else max(1, (seconds - OVERHEAD_SECONDS) * speed)
    )

    small = _small_box(photos)
    size = recipe.size or _input_size(base, small, passes=budget / count / (costs.trunk + 4 * costs.neck))
    costs = Costs(*(cost * (size / 320) ** 2 for cost in costs))
    closing = 2 + (1.3 * held + 16) * costs.trunk / min(speed, 2)
    warm = inherits_neck(base, recipe) and not recipe.head_only
    tuned_views = budget / (costs.neck + TUNING_COST * costs.trunk)
    # Tuning beats the frozen trunk's extra steps after a few passes, or many if the neck is new.
    seam = _seam(base, recipe, pays=tuned_views > (2 if warm else 12) * max(count, 150))

    # The fine grid's layers are new, so in a short run they pay only for very small boxes.
    fine_grid = small * size < FINE_GRID_BELOW * (2 if seam.tune_trunk and tuned_views > LONG_RUN else 1)
    if recipe.head_only or not recipe.neck:
        fine_grid = base.config.fine_grid and recipe.neck
    elif recipe.fine_grid is not None:
        fine_grid = recipe.fine_grid
    if fine_grid:
        costs = Costs(costs.trunk, costs.neck * FINE_GRID_COST)
    if seam.tune_trunk:
        costs = Costs(0.5 * costs.trunk, costs.neck + TUNING_COST * costs.trunk)
    elif seam.head_only or not recipe.neck:
        costs = Costs(costs.trunk, costs.neck / 3)

    # A quarter of the budget goes to views, unless that makes more than training gets through.
    views = min(0.25 * budget / costs.trunk, budget / costs.neck / 1.3) / count
    views = recipe.views or int(np.clip(round(views), 1, MAX_VIEWS))
    training = max(budget - views * count * costs.trunk, budget / 2)
    batch = recipe.batch or (
        4 if training / costs.neck < 1500 else 8 if training / costs.neck < 20_000 else 16
    )
    most = math.ceil(MAX_EPOCHS * max(count, 50) / batch)
    expected = recipe.steps or min(most, math.ceil(training / (batch * costs.neck + STEP_COST)))
    full_rate = min(1.0, (FULL_RATE_STEPS / expected) ** 0.4)
    rate = full_rate * (min(1.0, WARM_RATE * max(1, count / 500) ** 0.5) if warm else 1)
    steps = expected if recipe.steps or seconds is None else most
    keep_kernels = warm and not (fine_grid or seam.tune_trunk)
    by_heart = float(np.interp(expected * batch / max(count, 50), BY_HEART_PASSES, (0, 1)))
    own_rate = TRUNK_RATE * min(1, _examples(photos) / MANY_EXAMPLES) ** 0.5 / (1 + 2 * by_heart)
    trunk_rate = full_rate * (recipe.trunk_rate or own_rate)
    own_dropout = TUNED_DROPOUT * by_heart if seam.tune_trunk else DROPOUT
    dropout = own_dropout if recipe.dropout is None else recipe.dropout
    return Plan(
        size,
        fine_grid,
        seam,
        views,
        batch,
        steps,
        rate,
        full_rate,
        trunk_rate,
        dropout,
        keep_kernels,
        closing,
    )


def _default_budget(count: int, costs: Costs) -> float:
    """A minute in all for 300 photos; more for more of them, or for a dearer trunk."""
    return 46 * (max(count, 40) / 270) ** 0.6 * (costs.trunk / COSTS["mobilenetv3"].trunk) ** 0.5


def _small_box(photos: Sequence[Photo]) -> float:
    """Return the lower quartile of the normalised box sizes. Each label weighs the same, as in AP."""
    counts = count_labels(photos)
    sizes = np.concatenate([box_sizes(photo.normalized_boxes) for photo in photos])
    weights = [1 / counts[label] for photo in photos for label in photo.labels]
    return float(np.quantile(sizes, 0.25, weights=weights, method="inverted_cdf"))


def _examples(photos: Sequence[Photo]) -> float:
    """Return the number of photos that show the median label."""
    return statistics.median(Counter(label for photo in photos for label in set(photo.labels)).values())


def _input_size(base: Network, small: float, passes: float) -> int:
    """Enlarge the input until small boxes span a few cells, as far as the budget's `passes` bear it."""
    stride = base.trunk.strides[-1]
    least = 224 if len(base.trunk.strides) == 1 else 320
    affordable = 320 * (1 + 0.26 * math.log(passes))
    return round(max(least, min(SMALL_BOX_PIXELS / small, affordable, MAX_SIZE)) / stride) * stride


def _seam(base: Network, recipe: Recipe, pays: bool) -> Seam:
    """Tune the trunk if the recipe says so, or says nothing and it `pays`."""
    can_tune = len(base.trunk.stages) > 1 and not recipe.head_only
    if recipe.tune_trunk and not can_tune:
        raise ValueError(f"the {base.config.trunk} trunk cannot be tuned; mobilenetv3 and ssdlite can")
    return Seam(can_tune and pays if recipe.tune_trunk is None else recipe.tune_trunk, recipe.head_only)
