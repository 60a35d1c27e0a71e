"""Training time to a given accuracy, beside Ultralytics. docs/benchmarks.md gives the method."""

import argparse
import itertools
import json
import random
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from common import HERE, Cost, run, train_and_score
from peer import SIZE, yolo

from gridbox import Detections
from gridbox.train import Photo, Scores, read_dataset
from gridbox.train.evaluation.metrics import SCORE_FLOOR, score

SCORING_SPLITS = {"bccd": "test", "cards": "test", "aquarium": "val"}
# COCO-pretrained YOLOv5n as seconds and AP, on a machine where the calibration run took 80 seconds.
REFERENCE = {
    "bccd": [(148, 50.1), (477, 59.2)],
    "cards": [(279, 63.0)],
    "aquarium": [(306, 24.4), (986, 33.2)],
}
REFERENCE_CALIBRATION = 80
ROW = "| {set} | {run} | {images} | {setting} | {seed} | {seconds:.0f} | {ap:.1f} | {ap50:.1f} |"


def train_peer(
    train: Sequence[Photo], scored: Sequence[Photo], model: str, epochs: int
) -> tuple[Cost, Scores]:
    labels = sorted({label for photo in train for label in photo.labels})
    with tempfile.TemporaryDirectory() as name:
        for split, photos in (("train", train), ("val", scored)):
            Path(name, split).mkdir()
            for photo in photos:
                copy = Path(shutil.copy(photo.path, Path(name, split)))
                rows = [
                    f"{labels.index(label)} {(x0 + x1) / 2} {(y0 + y1) / 2} {x1 - x0} {y1 - y0}\n"
                    for label, (x0, y0, x1, y1) in zip(photo.labels, photo.normalized_boxes, strict=True)
                ]
                copy.with_suffix(".txt").write_text("".join(rows))
        Path(name, "data.yaml").write_text(
            yaml.safe_dump({"path": name, "train": "train", "val": "val", "names": labels})
        )
        cost = run(sys.executable, HERE / "peer.py", f"{name}/data.yaml", model, epochs, name)
        network = yolo(f"{name}/peer/weights/last.pt")

    def detect(photo: Photo) -> Detections:
        boxes, none = network.predict(photo.path, imgsz=SIZE, conf=SCORE_FLOOR)[0].boxes, np.empty(0)
        names = [labels[int(index)] for index in boxes.cls]
        return Detections(
            boxes.xyxy.numpy(), boxes.conf.numpy(), names, photo.width, photo.height, none, none, photo.path
        )

    return cost, score(scored, map(detect, scored))


def medians(results: Path) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for row in map(json.loads, results.read_text().splitlines()):
        groups[row["set"], row["run"], row["images"], row["setting"]].append(row)
    return [
        rows[0]
        | {key: statistics.median(row[key] for row in rows) for key in ("seconds", "ap", "ap50")}
        | {"seed": len(rows)}
        for _, rows in sorted(groups.items())
    ]


def plot(rows: list[dict[str, Any]], path: Path, calibration: float) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(REFERENCE)), REFERENCE, strict=True):
        lines = defaultdict(list)
        for row in rows:
            if row["set"] == name and row["whole"]:
                lines[row["run"]].append((row["seconds"], row["ap"]))
        if scale := calibration / REFERENCE_CALIBRATION:
            lines["YOLOv5n pretrained (times scaled)"] = [
                (seconds * scale, ap) for seconds, ap in REFERENCE[name]
            ]
        for label, points in lines.items():
            color = "tab:orange" if label == "Gridbox" else "tab:blue" if "scaled" in label else "tab:gray"
            axes.plot(*zip(*sorted(points), strict=True), "o-", label=label, color=color)
        axes.set(
            title=name,
            xscale="log",
            xlabel="seconds, whole process",
            ylabel="AP",
            ylim=(0, 100),
            xlim=(10, 3000),
        )
        axes.legend(fontsize=7)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(SCORING_SPLITS)}")
    parser.add_argument("--sets", nargs="*", choices=SCORING_SPLITS, default=list(SCORING_SPLITS))
    parser.add_argument("--seconds", nargs="*", type=int, default=[60], help="0 stands for the default run")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--images", nargs="+", type=int, default=[None], help="train on this many only")
    parser.add_argument(
        "--peer", help="local weights such as yolo11n.pt, or yolo26n.yaml to start from scratch"
    )
    parser.add_argument("--epochs", type=int, default=30, help="the peer's")
    parser.add_argument(
        "--results", type=Path, default=HERE.parent / "runs/training.jsonl", help="runs are added to it"
    )
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--calibration", type=float, default=0, help="its seconds here, to plot YOLOv5n")
    options = parser.parse_args()
    options.results.parent.mkdir(exist_ok=True)

    for name, count, seed in itertools.product(options.sets, options.images, options.seeds):
        dataset = read_dataset(options.data / name)
        train, scored = dataset.split("train"), dataset.split(SCORING_SPLITS[name])
        train = random.Random(seed).sample(train, count) if count else train
        runs = {}
        for seconds in options.seconds:
            budget = ["--seconds", seconds] if seconds else []
            runs["Gridbox", f"{seconds} s" if seconds else "default"] = train_and_score(
                train, scored, "--seed", seed, *budget
            )
        if options.peer and seed == options.seeds[0]:
            label = options.peer + (" pretrained" if options.peer.endswith(".pt") else " from scratch")
            runs[label, f"{options.epochs} epochs"] = train_peer(train, scored, options.peer, options.epochs)
        with open(options.results, "a") as file:
            for (label, setting), (cost, scores) in runs.items():
                row = {
                    "set": name,
                    "run": label,
                    "images": len(train),
                    "whole": not count,
                    "setting": setting,
                    "seed": seed,
                }
                print(
                    json.dumps(row | cost._asdict() | {"ap": 100 * scores.ap, "ap50": 100 * scores.ap50}),
                    file=file,
                )

    print("| set | run | images | setting | runs | seconds | AP | AP50 |\n" + "|---" * 8 + "|")
    for row in (rows := medians(options.results)):
        print(ROW.format(**row))
    if options.plot:
        plot(rows, options.plot, options.calibration)


if __name__ == "__main__":
    main()
