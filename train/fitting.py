"""`fit`: read, draft and plan; then `running.py` caches and trains, and `finishing.py` scores and saves."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from gridbox.model.detector import Detector
from gridbox.model.labels import Names
from gridbox.model.vocabulary import open_config

from .costs import measure_speed
from .data.photos import Photo, count_labels
from .evaluation.metrics import labelled_for
from .evaluation.report import REPORT_FILES
from .finishing import finish, finishing_seconds
from .keeping import kept_part
from .learning.checkpoint import open_run_folder
from .learning.distributed import World, join_world
from .learning.loop import Trainer
from .learning.start import load_base, new_config, starting_detector, suited_to_base
from .plan import Plan, make_plan
from .progress import ProgressBars, Reporter, silent
from .reading import Data, PathLike, Source, read_data, with_drafts
from .recipe import Recipe, make_recipe
from .running import Run, resume, train
from .scale import with_scale

OVERHEAD_SECONDS = 8  # of a timed run, for imports, compiling, scoring and the report
log = logging.getLogger(__name__)


def fit(
    data: Source | Sequence[Source],
    out: PathLike,
    *,
    labels: Names | None = None,
    keep: Names | None = None,
    val: Source | None = None,
    images: PathLike | None = None,
    box_format: str | None = None,
    base: PathLike | Detector | None = None,
    seconds: float | None = None,
    recipe: str | Recipe = "default",
    overwrite: bool = False,
    progress: Reporter | None = None,
    started: float | None = None,
    **options: Any,
) -> Detector:
    """Train a detector on `data`, write it with its report to the folder `out`, and return it.

    `data` is one dataset or several. With `labels`, its photos that have no boxes are labelled by those
    names, and the drafts are kept in `out`. `seconds` is the time for everything but that drafting,
    counted from `started` (`time.monotonic`; by default now). Without it the work is fixed by the data,
    and a seed gives the same model again.
    `keep` names labels of the `base` that the model goes on finding, or is "all".
    `options` are fields of `Recipe`. `progress` is called often, in place of the progress bars.
    """
    started = time.monotonic() if started is None else started
    if seconds is not None and not 0 < seconds < math.inf:
        raise ValueError(f"seconds must be a positive number, got {seconds:g}")
    recipe = make_recipe(recipe, **options)
    names = open_config(labels).labels if labels is not None else ()
    folder = Path(out).expanduser()

    with ExitStack() as stack:
        world = stack.enter_context(join_world())
        report: Reporter = silent
        output, tell = None, log.debug
        if world.is_main_process:
            output = stack.enter_context(open_run_folder(folder, overwrite, REPORT_FILES))
            report, tell = progress or stack.enter_context(ProgressBars()), log.info

        photos = read_data(data, val, images, recipe.seed, folder if names else None, box_format)
        tell("\n".join(photos.dataset.summary()))
        drafting_started = time.monotonic()
        if names:
            photos = world.broadcast(with_drafts(photos, names, folder, report) if output else photos)
        deadline = started + (seconds or math.inf) + time.monotonic() - drafting_started
        if recipe.single_class:
            photos = photos.as_one_class()
        speed = world.broadcast(
            output.planned_speed(measure_speed(world.device)) if output and seconds else 0
        )
        budget = max(1, seconds - OVERHEAD_SECONDS) * speed * world.size if seconds else None
        plan, trainer, kept = _prepare(base, keep, photos, recipe, budget, world)
        photos = photos._replace(held=list(labelled_for(trainer.detector.labels, photos.held)))
        counts = f"Training on {len(photos.train)} images, validating on {len(photos.held)}"
        tell(f"{counts}: {plan.describe(trainer.detector.grid_size)}")
        late = _held_out_by_us(photos) if val is None else []
        run = Run(photos, late, plan, trainer, kept, output, report, tell)
        resume(run)
        train(run, deadline - finishing_seconds(run, seconds, speed) if seconds else deadline)
        return finish(run, started, seconds)


def _prepare(
    base: PathLike | Detector | None,
    keep: Names | None,
    data: Data,
    recipe: Recipe,
    budget: float | None,
    world: World,
) -> tuple[Plan, Trainer, Detector | None]:
    """Choose the sizes of things, and build the detector that training starts from, in its trainer."""
    if keep is not None and recipe.trunk:
        raise ValueError("a bare trunk has no labels to keep: start from a base model")
    present = count_labels(data.train)
    labels = [label for label in data.dataset.labels if present[label]]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        start = load_base(base, recipe)
        kept = None if recipe.trunk else kept_part(start, keep, labels)
        recipe = suited_to_base(recipe, start)
        if kept and kept.config.tile and recipe.tile is None:  # both networks look at the same tiles
            recipe = replace(recipe, tile=kept.config.tile)
        plan = world.broadcast(make_plan(start, data.train, recipe, budget))
        if kept and not recipe.size:  # the kept network gets its pixels from the same input
            plan = replace(plan, size=max(plan.size, kept.config.preprocessing.size))
        config = new_config(start.config, labels, data.dataset.label_ids, plan.size, plan.fine_grid, recipe)
        config = with_scale(config, data.train, plan.tile)
        detector = starting_detector(start, config, data.train, recipe).to(world.device)
    return plan, Trainer(detector, plan.cut, plan.schedule, recipe, world), kept


def _held_out_by_us(data: Data) -> list[Photo]:
    """Return the validation photos that were given for training. A user's own `val` split never trains."""
    splits = {photo.split for photo in data.train}
    return [photo for photo in data.held if photo.split in splits]
