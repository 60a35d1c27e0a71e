"""How long a run trains, and how large its steps are."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.photos import Photo
from ..features.cut import Cut
from ..recipe import Recipe

WARM_UP = 0.03  # share of the run
FULL_RATE_STEPS = 600  # longer runs take smaller steps
WARM_RATE = 0.25  # a trained neck takes smaller steps than a new one, unless the photos are many
TRUNK_RATE = 0.018
MANY_EXAMPLES = 60  # photos of a label; with fewer, the trunk takes smaller steps and forgets less
DROPOUT, TUNED_DROPOUT = 0.05, 0.1
LEAST_EPOCH = 50  # views; a smaller set needs as many as this one
REPEATING_EPOCHS = (25, 50)  # between these, a tuned trunk goes from no guard against overfitting to all


@dataclass(frozen=True, kw_only=True)
class Schedule:
    batch: int
    steps: int
    rate: float  # times the learning rates of neck and head
    full_rate: float  # the same for the layers that learn what the new objects look like
    trunk_rate: float  # Muon's, as a share of each row's own root mean square
    dropout: float
    label_smoothing: float
    keep_kernels: bool  # in a short run, more steps are worth more than new depthwise kernels


def make_schedule(
    photos: Sequence[Photo],
    recipe: Recipe,
    cut: Cut,
    steps: int,
    batch: int,
    *,
    is_warm: bool,
    fine_grid: bool,
) -> Schedule:
    """Choose the learning rates and the noise for a run of this length. A warm run has a trained neck."""
    full_rate = recipe.rate or min(1.0, (FULL_RATE_STEPS / steps) ** 0.4)
    warm_rate = min(1.0, WARM_RATE * max(1, len(photos) / 500) ** 0.5)
    epochs = steps * batch / max(len(photos), LEAST_EPOCH)
    overfitting = float(np.interp(epochs, REPEATING_EPOCHS, (0, 1)))
    examples = statistics.median(Counter(label for photo in photos for label in set(photo.labels)).values())
    trunk_rate = TRUNK_RATE * min(1, examples / MANY_EXAMPLES) ** 0.5 / (1 + 2 * overfitting)
    noise = TUNED_DROPOUT * overfitting if cut.tune_trunk else DROPOUT
    return Schedule(
        batch=batch,
        steps=steps,
        rate=full_rate * (warm_rate if is_warm else 1),
        full_rate=full_rate,
        trunk_rate=full_rate * (recipe.trunk_rate or trunk_rate),
        dropout=noise if recipe.dropout is None else recipe.dropout,
        label_smoothing=noise if recipe.label_smoothing is None else recipe.label_smoothing,
        keep_kernels=is_warm and not (fine_grid or cut.tune_trunk),
    )


def rate_factor(fraction: float) -> float:
    """Return the share of the peak rates at this point of a run: a warm-up, a plateau, and a linear decay."""
    return min(0.1 + fraction / WARM_UP, 1.0, 1.5 * (1 - fraction) + 0.01)
