"""A simulated labeller corrects a Drafter's drafts, photo after photo. docs/labelling.md gives the method."""

import argparse
import random
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from gridbox import Detections
from gridbox.train import Drafter, Photo, read_dataset
from gridbox.train.data.splits import scoring_photos
from gridbox.train.labelling.proposals import matched_objects

SETS = ("aquarium", "bccd", "cards", "pothole")
LOOKING_SECONDS, DRAWING_SECONDS = 3, 5  # for each photo, and for each box


class Turn(NamedTuple):
    """One photo. Times are in seconds."""

    objects: int
    work: float
    prepare: float
    draft: float
    learn: float


def work(drafts: Detections, photo: Photo) -> float:
    """Return the boxes drawn, plus a third of the drafts renamed or deleted."""
    matched = matched_objects(torch.tensor(drafts.boxes), torch.tensor(photo.boxes)).tolist()
    drawn = len(photo.boxes) - sum(index >= 0 for index in matched)
    mended = sum(i < 0 or photo.labels[i] != label for i, label in zip(matched, drafts.labels, strict=True))
    return drawn + mended / 3


def label(drafter: Drafter, photos: Sequence[Photo], pace: float) -> list[Turn]:
    turns = []
    for photo in photos:
        started = time.perf_counter()
        drafter.prepare(photo.path)
        prepared = time.perf_counter()
        drafts = drafter.draft(photo.path)
        drafted = time.perf_counter()
        done = work(drafts, photo)
        drafter.wait(pace * (LOOKING_SECONDS + DRAWING_SECONDS * done))  # the student trains meanwhile
        corrected = time.perf_counter()
        drafter.learn(photo.path, photo.boxes, photo.labels)
        times = prepared - started, drafted - prepared, time.perf_counter() - corrected
        turns.append(Turn(len(photo.boxes), done, *times))
    return turns


def effort(turns: Sequence[Turn]) -> float:
    return sum(turn.work for turn in turns) / sum(turn.objects for turn in turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(SETS)}")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--split", help="train, for trying settings (default: the one that is scored on)")
    parser.add_argument("--photos", type=int, default=40)
    parser.add_argument("--pace", type=float, default=1, help="times the labeller's seconds; 0 never pauses")
    parser.add_argument("--student", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    print(
        "| set | effort | last half | teacher, s | draft, s | learn, s | longest learn, s |\n"
        + "|---" * 7
        + "|"
    )
    efforts = []
    for name in options.sets:
        dataset = read_dataset(options.data / name)
        photos = scoring_photos(dataset, options.split or ("test" if name == "bccd" else None))
        photos = random.Random(0).sample(photos, min(options.photos, len(photos)))
        turns = label(Drafter(dataset.labels, student=options.student), photos, options.pace)
        _, _, *times = zip(*turns, strict=True)
        efforts.append(effort(turns))
        row = [efforts[-1], effort(turns[len(turns) // 2 :]), *map(statistics.median, times), max(times[-1])]
        print(f"| {name} | {' | '.join(f'{value:.2f}' for value in row)} |", flush=True)
    print(f"Mean effort: {statistics.mean(efforts):.3f}")


if __name__ == "__main__":
    main()
