"""The end of a run: int8, the scores, the threshold, the report, and the saved folder."""

import time
from collections.abc import Sequence
from dataclasses import asdict

import torch

from gridbox.model.config import Config
from gridbox.model.detector import Detector
from gridbox.model.inference.levels import tile_sides
from gridbox.model.inference.tiles import tile_windows

from .costs import measure_speed
from .data.photos import Photo
from .evaluation.checking import CHECKING_SHARE
from .evaluation.metrics import Scores, evaluate
from .evaluation.report import report_files
from .int8 import CHECKED_VIEWS, MEASURED_VIEWS, calibrate_int8
from .keeping import joined
from .running import Run, set_aside
from .threshold import counting_threshold, stand_ins

CLOSING_SECONDS = 3  # tracing, compiling and saving, which more cores do not shorten


def finishing_seconds(run: Run, budget: float, speed: float) -> float:
    """Return the time to keep back from a run's `budget`. The check of its labels gets only a share."""
    detector, (_, train, held) = run.trainer.detector, run.data
    config = detector.config
    # Whatever trains, these run on the CPU.
    cpu_speed = speed if detector.device.type == "cpu" else measure_speed(torch.device("cpu"))
    view_seconds = run.plan.detection_flops / cpu_speed
    views = MEASURED_VIEWS + CHECKED_VIEWS + _views_to_detect(config, held + stand_ins(train, held))
    checking = min(_views_to_detect(config, train) * view_seconds, CHECKING_SHARE * budget)
    return CLOSING_SECONDS + views * view_seconds + checking


def _views_to_detect(config: Config, photos: Sequence[Photo]) -> int:
    sizes = [(photo.width, photo.height) for photo in photos]
    return len(sizes) + sum(
        len(tile_windows(*size, side)) for size in sizes for side in tile_sides(config, *size)
    )


def finish(run: Run, started: float, budget: float | None) -> Detector:
    """Calibrate, score and save. Both calibrating and scoring are on the CPU, where users will detect."""
    trainer, detector = run.trainer, run.trainer.detector
    if run.output:
        try:
            report = _assess(run, started, budget)
        except BaseException:
            set_aside(run)
            raise
    detector.config, detector.calibration = trainer.world.broadcast((detector.config, detector.calibration))
    model = joined(detector, run.kept)
    if run.output:
        run.output.save(model.files() | report)
        run.tell(f"Saved {run.output.folder}; its report is {run.output.folder / 'report.html'}")
    return model.to(trainer.world.device)


def _assess(run: Run, started: float, budget: float | None) -> dict[str, bytes]:
    """Give the detector its calibration, scores and threshold, and return its report."""
    trainer, (_, train, held) = run.trainer, run.data
    scored, detector = trainer.early_detector().cpu(), trainer.detector.cpu()
    calibrate_int8(detector, train)
    scores = _score(run, scored)
    metrics = {"AP": scores.ap, "AP50": scores.ap50} if scores else {}
    counted = counting_threshold(detector, scores.matches if scores else None, stand_ins(train, held))
    threshold = counted or detector.config.threshold
    scored.config = detector.config = detector.config.replace(threshold=threshold, metrics=metrics)
    facts = {
        "seconds": round(time.monotonic() - started, 1),
        "plan": run.plan.describe(detector.grid_size),
        "recipe": asdict(trainer.recipe),
        "int8": detector.calibration is not None,
        "scored_before_the_end": scored is not detector,
    }
    return report_files(scored, *run.data, scores, trainer.losses, facts, budget, run.report)


def _score(run: Run, scored: Detector) -> Scores | None:
    """Score a detector that has not seen the validation photos."""
    held = run.data.held
    if all(photo.ignored.all() for photo in held):
        return None
    scores = evaluate(scored, held, report=run.report)
    when = "" if scored is run.trainer.detector else ", just before they joined the training"
    run.tell(f"AP {100 * scores.ap:.1f}, AP50 {100 * scores.ap50:.1f} on {len(held)} validation images{when}")
    return scores
