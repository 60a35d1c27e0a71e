"""`fit`: read, plan, cache, train, score, save. The steps below are in that order."""

import copy
import logging
import math
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from gridbox.model.config import FORMAT_VERSION
from gridbox.model.detector import Detector
from gridbox.model.inference.backends import fingerprint
from gridbox.model.names import DEFAULT_MODEL

from .data.photos import Dataset, Photo, count_labels
from .data.reader import read_dataset
from .data.splits import training_photos
from .evaluation.metrics import Scores, evaluate, labelled_for
from .evaluation.report import report_files
from .features.extraction import cached_views
from .learning.checkpoint import Output
from .learning.distributed import Team, join_team
from .learning.loop import Trainer
from .learning.machine import keep_freed_memory, relative_speed, stop_requests
from .learning.start import bare_base, starting_detector
from .plan import make_plan
from .progress import Progress, ProgressBars, Reporter, silent
from .recipe import RECIPES, Recipe

PathLike = str | os.PathLike[str]

CHECKPOINT_SECONDS = 20
CACHE_SHARE = 0.5  # of the time left, the most that the cache pass may take on a slow machine
log = logging.getLogger(__name__)


class Interrupted(KeyboardInterrupt):
    """Training was stopped early. The best model so far is saved, and the same call resumes."""


def fit(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    val: PathLike | None = None,
    images: PathLike | None = None,
    base: PathLike | Detector | None = None,
    seconds: float | None = None,
    recipe: str | Recipe = "default",
    overwrite: bool = False,
    progress: Reporter | None = None,
    started: float | None = None,
    **options: Any,
) -> Detector:
    """Train a detector on `data`, write it with its report to the folder `out`, and return it.

    `seconds` is the time for everything, counted from `started` (`time.monotonic`; by default
    now). Without it the work is fixed by the data, and a seed gives the same model again.
    `options` are fields of `Recipe`. `progress` is called often, in place of the progress bars.
    """
    started = time.monotonic() if started is None else started
    if seconds is not None and not 0 < seconds < math.inf:
        raise ValueError(f"seconds must be a positive number, got {seconds:g}")
    if isinstance(recipe, str) and recipe not in RECIPES:
        raise ValueError(f"unknown recipe {recipe!r}: choose from {', '.join(RECIPES)}")
    recipe = replace(RECIPES[recipe] if isinstance(recipe, str) else recipe, **options)
    if base is not None and recipe.trunk:
        raise ValueError("give a base model or a bare trunk to start from, not both")
    keep_freed_memory()

    with ExitStack() as stack:
        team = stack.enter_context(join_team())
        bars = ProgressBars()
        stack.callback(bars.close)
        report = (progress or bars) if team.leads else silent
        tell = log.info if team.leads else log.debug
        output = stack.enter_context(Output(Path(out).expanduser(), overwrite, writes=team.leads))

        dataset = data if isinstance(data, Dataset) else read_dataset(data, images)
        train, held = training_photos(dataset, read_dataset(val, images) if val else None, recipe.seed)
        tell("\n".join(dataset.summary()))
        if recipe.single_class:
            train = [photo.as_one_class("object") for photo in train]

        trainer = _prepare(base, dataset, train, held, recipe, seconds, team)
        detector, plan = trainer.network, trainer.plan
        held = list(labelled_for(detector, held))
        tell(
            f"Training on {len(train)} images, validating on {len(held)}: {plan.describe(detector.grid_size)}"
        )
        run = fingerprint(
            detector, detector.config, recipe, plan, [(p.digest, p.boxes.tolist(), p.labels) for p in train]
        )
        if state := team.agree(output.claim(run)):
            trainer.restore(state)
            tell(f"Resuming from {trainer.fraction:.0%}")

        deadline = math.inf
        if seconds is not None:
            deadline = started + seconds - plan.closing_seconds
            deadline -= max(0, deadline - time.monotonic()) * trainer.fraction
        finished = _train(trainer, train, deadline, output, report)
        try:
            if not finished:
                stopped = f"Stopped at {trainer.fraction:.0%}. The model so far is in {out}"
                raise Interrupted(f"{stopped}; the same command resumes.")
            scores = _calibrate(detector, held, report) if team.leads else None
        except BaseException:
            if finished:
                output.checkpoint(trainer.state())
            output.save(detector.files(), finished=False)
            raise
        detector.config = team.agree(detector.config)
        if team.leads:
            facts = {
                "seconds": round(time.monotonic() - started, 1),
                "plan": plan.describe(detector.grid_size),
            }
            output.save(
                detector.files() | report_files(detector, dataset, train, held, scores, trainer, facts)
            )
            tell(f"Saved {out}; its report is {Path(out, 'report.html')}")
    return detector


def _prepare(
    base: PathLike | Detector | None,
    dataset: Dataset,
    train: Sequence[Photo],
    held: Sequence[Photo],
    recipe: Recipe,
    seconds: float | None,
    team: Team,
) -> Trainer:
    """Choose the sizes of things, and build the detector that training starts from, in its trainer."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        if recipe.trunk:
            start = bare_base(recipe.trunk, recipe.trunk_weights)
        elif isinstance(base, Detector):
            start = copy.deepcopy(base).cpu()
        else:
            start = Detector.from_pretrained(base or DEFAULT_MODEL, device="cpu")
        speed = relative_speed(team.device) * team.size
        plan = team.agree(make_plan(start, train, len(held), recipe, seconds, speed))
        present = count_labels(train)
        labels = ["object"] if recipe.single_class else [label for label in dataset.labels if present[label]]
        config = start.config.replace(
            format_version=FORMAT_VERSION,
            labels=labels,
            label_ids={label: dataset.label_ids[label] for label in labels if label in dataset.label_ids},
            neck_width=(start.config.neck_width or 96) if recipe.neck else 0,
            fine_grid=plan.fine_grid,
            box_voting=recipe.assignment == "quality",
            preprocessing=start.config.preprocessing.replace(size=plan.size),
            threshold=0.3,
            metrics={},
        )
        return Trainer(starting_detector(start, config, train, recipe).to(team.device), plan, recipe, team)


def _train(
    trainer: Trainer, photos: Sequence[Photo], deadline: float, output: Output, report: Reporter
) -> bool:
    """Cache and train, and return whether the run came to its end."""
    team, plan, now = trainer.team, trainer.plan, time.monotonic()
    photos, cache_deadline = team.share(photos), now + CACHE_SHARE * (deadline - now)
    with (
        cached_views(trainer.network, plan.seam, photos, plan.views, report, cache_deadline) as views,
        stop_requests() as stop,
    ):
        checkpointed = time.monotonic()
        for loss in trainer.run(views, deadline):
            try:
                report(Progress("Training", trainer.fraction, loss))
            except KeyboardInterrupt:
                stop.set()
            stopping = team.agree(stop.is_set()) and trainer.fraction < 1
            if stopping or time.monotonic() > checkpointed + CHECKPOINT_SECONDS:
                output.checkpoint(trainer.state())
                checkpointed = time.monotonic()
            if stopping:
                break
    trainer.finish()
    return trainer.fraction >= 1


def _calibrate(detector: Detector, held: Sequence[Photo], report: Reporter) -> Scores | None:
    """Score the detector, and give it the threshold with the best F1."""
    if all(photo.ignored.all() for photo in held):
        return None
    scores = evaluate(detector, held, report=report)
    metrics = {"AP": scores.ap, "AP50": scores.ap50}
    detector.config = detector.config.replace(threshold=scores.best_threshold, metrics=metrics)
    log.info("AP %.1f, AP50 %.1f on %d validation images", 100 * scores.ap, 100 * scores.ap50, len(held))
    return scores
