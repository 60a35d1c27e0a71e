"""The choices that a user can make about training. What is left as None is chosen from the data."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args, get_origin

from gridbox.model.choices import Encoding
from gridbox.model.config import MAX_INPUT_SIZE, MIN_INPUT_SIZE, MIN_TILE


@dataclass(frozen=True)
class Recipe:
    encoding: Encoding = "ltrb"
    standardize: Literal["measured", "centered", "ssd", "off"] = "measured"
    assignment: Literal["quality", "center"] = "quality"
    loss: Literal["iou", "smooth-l1"] = "iou"
    single_class: bool = False
    head_only: bool = False  # cache after the neck, and train the 1 x 1 branches alone
    neck: bool = True
    trunk: str | None = None  # start from this bare trunk instead of a base model
    trunk_weights: str | None = None  # a local file, instead of the publisher's download
    size: int | None = None
    tile: int | None = None  # train on crops of this side, in the photos' pixels; 0 keeps photos whole
    fine_grid: bool | None = None
    tune_trunk: bool | None = None  # cache the trunk's first stage, and train those above it
    rate: float | None = None  # scales every learning rate; by default it falls from 1 as a run grows
    trunk_rate: float | None = None  # a tuned trunk's learning rate; lower keeps more of what it knows
    dropout: float | None = None  # in a tuned trunk, also stochastic depth
    label_smoothing: float | None = None
    views: int | None = None
    batch: int | None = None
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in CHOICES and value not in CHOICES[field.name]:
                raise ValueError(f"{field.name} must be one of {CHOICES[field.name]}, got {value!r}")
            if field.name in ("dropout", "label_smoothing") and value is not None and not 0 <= value <= 0.5:
                raise ValueError(f"{field.name} must be between 0 and 0.5, got {value}")
            if field.name in ("rate", "trunk_rate") and value is not None and not value > 0:
                raise ValueError(f"{field.name} must be positive, got {value}")
            if field.name in ("views", "batch", "steps") and value is not None and value < 1:
                raise ValueError(f"{field.name} must be at least 1, got {value}")
        if self.size is not None and not MIN_INPUT_SIZE <= self.size <= MAX_INPUT_SIZE:
            raise ValueError(
                f"size is at least {MIN_INPUT_SIZE} and at most {MAX_INPUT_SIZE}, got {self.size}"
            )
        if self.tile and self.tile < MIN_TILE:
            raise ValueError(f"tile is a side in pixels, at least {MIN_TILE}, or 0 for none; got {self.tile}")
        if self.trunk_weights and not self.trunk:
            raise ValueError("trunk_weights needs trunk, the name of the network that they belong to")
        if self.head_only and self.tune_trunk:
            raise ValueError("head_only freezes the trunk, so it cannot go with tune_trunk")
        if self.seed < 0:
            raise ValueError(f"seed must not be negative, got {self.seed}")


CHOICES = {field.name: get_args(field.type) for field in fields(Recipe) if get_origin(field.type) is Literal}
RECIPES = {
    "default": Recipe(),
    "baseline": Recipe(
        neck=False, single_class=True, assignment="center", loss="smooth-l1", tune_trunk=False
    ),
}


def make_recipe(recipe: str | Recipe, **changes: Any) -> Recipe:
    """Return a recipe, or the one of that name, with some fields changed."""
    if isinstance(recipe, str) and recipe not in RECIPES:
        raise ValueError(f"unknown recipe {recipe!r}: choose from {', '.join(RECIPES)}")
    return replace(RECIPES[recipe] if isinstance(recipe, str) else recipe, **changes)
