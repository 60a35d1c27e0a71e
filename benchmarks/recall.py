"""Class-agnostic AR@100 on COCO photos: for VOC's 20 classes, and for the other 60."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridbox import Detector
from gridbox.model.choices import OBJECT
from gridbox.train import Photo, read_dataset
from gridbox.train.evaluation.metrics import SCORE_FLOOR, score
from gridbox.train.pretrain.other_objects import VOC_CLASSES


def recalls(detector: Detector, photos: Sequence[Photo]) -> list[float]:
    """Return the average recall of each photo's best 100 boxes, whatever their labels."""
    each = detector.detect_each((photo.path for photo in photos), SCORE_FLOOR, across_labels=True)
    found = [replace(one, labels=[OBJECT] * len(one)) for one in each]

    def only(photo: Photo, in_voc: bool) -> Photo:
        others = np.array([(label in VOC_CLASSES) != in_voc for label in photo.labels], dtype=bool)
        return replace(photo, ignored=photo.ignored | others).as_one_class(OBJECT)

    return [100 * score([only(photo, in_voc) for photo in photos], found).recall for in_voc in (True, False)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a dataset with COCO's labels")
    parser.add_argument("models", nargs="+")
    options = parser.parse_args()
    photos = read_dataset(options.coco).photos
    print("| model | VOC's classes | the rest |\n|---|---|---|")
    for name in options.models:
        print("| {} | {:.1f} | {:.1f} |".format(name, *recalls(Detector.from_pretrained(name), photos)))


if __name__ == "__main__":
    main()
