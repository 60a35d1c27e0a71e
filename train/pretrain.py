"""Reproduces a bundled model from Pascal VOC 2007.

python -m gridbox.train.pretrain gridbox-fast VOC2007/ --out runs/
"""

import argparse
import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gridbox.model import storage
from gridbox.model.detector import Detector

from .data import Dataset
from .datasets import read_dataset
from .fitting import fit
from .other_objects import with_other_objects
from .recipe import Recipe
from .report import REPORT_FILES

VALIDATION_PHOTOS = 500


class Stage(NamedTuple):
    """One run of `fit`. Unless its recipe names a trunk, it starts from the stage before it."""

    recipe: Recipe
    other_objects: bool = True


STAGES = {
    "gridbox-fast": [
        Stage(Recipe(trunk="mobilenetv3", size=320, views=8, batch=32, steps=6500, positives=7), False),
        Stage(Recipe(tune_trunk=True, teacher=True, size=288, views=18, batch=32, steps=3700, blend=0.4)),
    ],
    "gridbox-accurate": [Stage(Recipe(trunk="dinov2", size=336, views=2, batch=16, steps=2500))],
}


def read_voc(folder: Path) -> Dataset:
    """Read VOC. As published, half of it is `val`; all but 500 of those photos join `train`."""
    dataset = read_dataset(folder)
    val = dataset.split("val")
    moved = set(random.Random(0).sample(val, max(0, len(val) - VALIDATION_PHOTOS)))
    dataset.photos = [replace(photo, split="train") if photo in moved else photo for photo in dataset.photos]
    return dataset


def train_stages(stages: Sequence[Stage], voc: Dataset, out: Path, name: str) -> Detector:
    """Train each stage into its own folder under `out`, skipping those that are finished."""
    base = None
    for number, (recipe, other_objects) in enumerate(stages, start=1):
        folder = out / f"{name}-{number}"
        if not all((folder / file).exists() for file in REPORT_FILES):
            data = with_other_objects(voc, out / "other-objects") if other_objects else voc
            fit(data, folder, base=base, recipe=recipe, fine_grid=False, tune_trunk=bool(recipe.tune_trunk))
        base = folder
    return Detector.from_pretrained(folder)


def bundle(name: str, detector: Detector, folder: Path) -> None:
    """Write a trained model in half precision, without its trunk if that is the Hub's."""
    files = detector.files(name, half=True)
    if detector.config.trunk == "dinov2":
        del files[storage.WEIGHTS]
        state = {key: tensor for key, tensor in detector.state_dict().items() if not key.startswith("trunk.")}
        files[storage.WEIGHTS_ABOVE_TRUNK] = storage.pack_weights(state, half=True)
    del files[storage.CARD]  # docs/models.md is the bundled models' card
    storage.write_folder(folder, files)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a bundled model. Run it again to resume.")
    parser.add_argument("name", choices=STAGES)
    parser.add_argument("voc", type=Path, help="the folder with Annotations, ImageSets and JPEGImages")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="for the full model and its report")
    parser.add_argument(
        "--bundle", type=Path, default=storage.BUNDLE, help="default: replace the bundled model"
    )
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("gridbox").setLevel(logging.INFO)

    detector = train_stages(STAGES[options.name], read_voc(options.voc), options.out, options.name)
    bundle(options.name, detector, options.bundle / options.name)


if __name__ == "__main__":
    main()
