"""What the benchmarks share: running whole commands, and handing a run only its training photos."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from gridbox import Predictor
from gridbox.train import Photo, Scores, evaluate
from gridbox.train.data.formats.coco import coco_dataset

HERE = Path(__file__).parent
GRIDBOX = (sys.executable, "-m", "gridbox")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of private memory


class Outcome(NamedTuple):
    """What one training run took, and how good and how quick its model is."""

    cost: Cost
    scores: Scores
    milliseconds: float


def run(*command: object, **variables: str) -> Cost:
    """Run a command to its end, and return what it took."""
    with tempfile.TemporaryFile("w+") as log:
        started, peak = time.perf_counter(), 0
        child = psutil.Popen(
            list(map(str, command)), env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=log
        )
        while child.poll() is None:
            peak = max(peak, private_bytes(child))
            time.sleep(0.01)
        if child.returncode:
            log.seek(0)
            raise SystemExit(log.read()[-2000:])
        return Cost(time.perf_counter() - started, peak / 1e6)


def in_turns(
    sides: dict[str, Callable[[Path], object]], photos: Sequence[Path], rounds: int = 5
) -> dict[str, float]:
    """Return each side's median milliseconds a photo."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn, (name, detect) in itertools.product(range(rounds), sides.items()):
        times[name] += milliseconds(detect, photos[turn::rounds])
    return {name: statistics.median(values) for name, values in times.items()}


def milliseconds(detect: Callable[[Path], object], photos: Sequence[Path]) -> list[float]:
    """Time each photo, after one call to warm up."""
    detect(photos[0])
    times = []
    for photo in photos:
        started = time.perf_counter()
        detect(photo)
        times.append(1000 * (time.perf_counter() - started))
    return times


def private_bytes(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def write_coco(photos: Sequence[Photo], path: Path) -> Path:
    """Write a label file that names these photos, and no others."""
    data = coco_dataset(
        (str(p.path), (p.width, p.height), zip(p.labels, p.boxes.tolist(), p.ignored, strict=True))
        for p in photos
    )
    path.write_text(json.dumps(data))
    return path


def train_and_score(train: Sequence[Photo], scored: Sequence[Photo], *options: object) -> Outcome:
    """Run `gridbox train` with an empty cache, and score the model on photos that it never saw."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = write_coco(train, folder / "photos.json")
        cost = run(
            *GRIDBOX, "train", data, "--out", folder / "model", *options, GRIDBOX_CACHE=f"{name}/cache"
        )
        model = Predictor.from_pretrained(folder / "model")
        return Outcome(cost, evaluate(model, scored), latency(model.detect, scored))


def latency(detect: Callable[[Path], object], photos: Sequence[Photo]) -> float:
    """Return the median milliseconds from file to boxes."""
    return statistics.median(milliseconds(detect, [photo.path for photo in photos]))
