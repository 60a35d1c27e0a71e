"""Training time to a given accuracy, beside Ultralytics. docs/benchmarks.md gives the method."""

import argparse
import itertools
import platform
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from common import HERE, Outcome, latency, run, train_and_score
from peer import SIZE, yolo
from training_results import OURS, RESULTS, Row, plot, read_rows, table

from gridbox import Detections
from gridbox.train import Photo, read_dataset
from gridbox.train.evaluation.metrics import SCORE_FLOOR, score

SCORING_SPLITS = {"bccd": "test", "cards": "test", "aquarium": "val", "pothole": "val"}


def write_yolo(splits: dict[str, Sequence[Photo]], labels: list[str], folder: Path) -> Path:
    for split, photos in splits.items():
        (folder / split).mkdir()
        for photo in photos:
            rows = [
                f"{labels.index(label)} {(x0 + x1) / 2} {(y0 + y1) / 2} {x1 - x0} {y1 - y0}\n"
                for label, (x0, y0, x1, y1) in zip(photo.labels, photo.normalized_boxes, strict=True)
            ]
            Path(shutil.copy(photo.path, folder / split)).with_suffix(".txt").write_text("".join(rows))
    data = folder / "data.yaml"
    data.write_text(yaml.safe_dump({"path": str(folder), "train": "train", "val": "val", "names": labels}))
    return data


def train_peer(
    train: Sequence[Photo], scored: Sequence[Photo], model: str, epochs: int, size: int
) -> Outcome:
    labels = sorted({label for photo in train for label in photo.labels})
    with tempfile.TemporaryDirectory() as folder:
        data = write_yolo({"train": train, "val": scored}, labels, Path(folder))
        cost = run(sys.executable, HERE / "peer.py", data, model, epochs, size, folder)
        predict = partial(yolo(f"{folder}/peer/weights/last.pt").predict, imgsz=size)

    def detect(photo: Photo) -> Detections:
        boxes, none = predict(photo.path, conf=SCORE_FLOOR)[0].boxes, np.empty(0)
        names = [labels[int(index)] for index in boxes.cls]
        return Detections(
            boxes.xyxy.numpy(), boxes.conf.numpy(), names, photo.width, photo.height, none, none, photo.path
        )

    return Outcome(cost, score(scored, map(detect, scored)), latency(predict, scored))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(SCORING_SPLITS)}")
    parser.add_argument("--sets", nargs="*", choices=SCORING_SPLITS, default=list(SCORING_SPLITS))
    parser.add_argument("--seconds", nargs="*", type=int, default=[], help="0 stands for the default run")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="the peer runs once")
    parser.add_argument("--peer", help="local weights such as yolo11n.pt, or yolo26n.yaml for none")
    parser.add_argument("--epochs", type=int, default=30, help="the peer's")
    parser.add_argument("--size", type=int, default=SIZE, help="the peer's input")
    parser.add_argument("--results", type=Path, default=RESULTS, help="runs are added to it")
    parser.add_argument("--machine", default=platform.node(), help="only runs of one name are compared")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()

    for name in options.sets:
        dataset = read_dataset(options.data / name)
        train, scored = dataset.split("train"), dataset.split(SCORING_SPLITS[name])
        if options.peer:
            outcome = train_peer(train, scored, options.peer, options.epochs, options.size)
            side = f"{Path(options.peer).stem}, {options.size} px"
            Row.of(options.machine, name, side, f"{options.epochs} epochs", outcome).add_to(options.results)
        for seconds, seed in itertools.product(options.seconds, options.seeds):
            budget = ["--seconds", seconds] if seconds else []
            outcome = train_and_score(train, scored, "--seed", seed, *budget)
            setting = f"{seconds} s" if seconds else "default"
            Row.of(options.machine, name, OURS, setting, outcome).add_to(options.results)

    rows = read_rows(options.results, options.machine)
    print(table(rows))
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
