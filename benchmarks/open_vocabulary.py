"""gridbox-open beside transformers' zero-shot-object-detection pipeline, which has the same weights.

The pipeline runs the whole model again for each name. So it is timed with one name, its best case, and
scored from one pass of its own model and processor, which is first checked against the pipeline itself.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from common import GRIDBOX, in_turns, run

from gridbox import Detections, Predictor
from gridbox.model import convert_boxes, load_image
from gridbox.model.choices import OPEN_MODEL
from gridbox.model.store.owlvit import REPO_ID
from gridbox.model.vocabulary import COCO_NAMES
from gridbox.train import Photo, evaluate
from gridbox.train.data.reader import read_dataset
from gridbox.train.evaluation.metrics import SCORE_FLOOR, score

PROMPT = "a photo of a {}"
TIMED_PHOTOS = 12


def peer_queries(pipeline: Any) -> torch.Tensor:
    text = pipeline.tokenizer(list(map(PROMPT.format, COCO_NAMES)), padding=True, return_tensors="pt")
    return pipeline.model.owlvit.get_text_features(**text).pooler_output[None]


def peer_detections(pipeline: Any, queries: torch.Tensor, photo: Photo) -> Detections:
    """Return what the pipeline finds for COCO's names: every cell's box for every name, without NMS."""
    image, model = load_image(photo.path), pipeline.model
    grid, _ = model.image_embedder(**pipeline.image_processor(image, return_tensors="pt"))
    [centroids] = model.box_predictor(grid.flatten(1, 2), grid)
    [logits], _ = model.class_predictor(grid.flatten(1, 2), queries)
    boxes = (convert_boxes(centroids, "centroid", "corners") * torch.tensor(image.size * 2)).int()
    scores = logits.sigmoid().numpy()
    cells, names = np.nonzero(scores > SCORE_FLOOR)
    labels, no_grid = [COCO_NAMES[name] for name in names], np.zeros(0)
    found = Detections(
        boxes.float().numpy()[cells], scores[cells, names], labels, *image.size, no_grid, no_grid, image
    )
    return found[np.argsort(-found.scores)]


def check_against(pipeline: Any, photo: Photo, best: Detections) -> None:
    [own] = pipeline(str(photo.path), [PROMPT.format(best.labels[0])], threshold=SCORE_FLOOR, top_k=1)
    np.testing.assert_allclose(best.boxes[0], list(own["box"].values()), atol=1)
    np.testing.assert_allclose(best.scores[0], own["score"], atol=1e-3)


def accuracy_and_speed(photos: Sequence[Photo]) -> None:
    pipeline = transformers.pipeline("zero-shot-object-detection", REPO_ID, device="cpu")
    with torch.no_grad():
        queries = peer_queries(pipeline)
        found = [peer_detections(pipeline, queries, photo) for photo in photos]
    check_against(pipeline, photos[0], found[0][0])
    scores = {"pipeline": score(photos, found)}
    sides: dict[str, Callable[[Path], object]] = {
        "pipeline": lambda path: pipeline(str(path), ["a photo of a cat"])
    }
    for switch in ("1", "0"):
        os.environ["GRIDBOX_BF16"] = switch
        predictor = Predictor.from_pretrained(OPEN_MODEL)
        name = f"{OPEN_MODEL}, {predictor.backend().precision}"
        sides[name], scores[name] = predictor.detect, evaluate(predictor, photos)
    del os.environ["GRIDBOX_BF16"]

    times = in_turns(sides, [photo.path for photo in photos[:TIMED_PHOTOS]], rounds=3)
    print("| | AP / AP50 | file to boxes | speed |\n|---|---|---|---|")
    for name, taken in times.items():
        ap = f"{100 * scores[name].ap:.1f} / {100 * scores[name].ap50:.1f}" if name in scores else ""
        print(f"| {name} | {ap} | {taken:.0f} ms | {times['pipeline'] / taken:.1f}× |")
    with_nms = score(photos, (each.nms() for each in found))
    print(f"The pipeline's boxes after our NMS: {100 * with_nms.ap:.1f} / {100 * with_nms.ap50:.1f}")


def whole_commands(photos: Sequence[Photo]) -> None:
    print("| one photo, whole command | seconds | MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        for case, name in (("first run", "cat"), ("a new name", "dog"), ("names used before", "dog")):
            command = (*GRIDBOX, "detect", photos[0].path, "--model", OPEN_MODEL, "--labels", name)
            cost = run(*command, GRIDBOX_CACHE=cache)
            print(f"| {case} | {cost.seconds:.1f} | {cost.megabytes:.0f} |")


def main() -> None:
    parts = {"python": accuracy_and_speed, "commands": whole_commands}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="photos that are labelled with COCO's names")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    photos = read_dataset(options.data).photos
    for part in options.parts:
        parts[part](photos)


if __name__ == "__main__":
    main()
