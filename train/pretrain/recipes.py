"""Reproduces a bundled model from Pascal VOC 2007.

python -m gridbox.train.pretrain gridbox-fast VOC2007/ --out runs/
"""

import argparse
import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import safetensors.numpy

from gridbox.model.detector import Detector
from gridbox.model.files import locked
from gridbox.model.network.trunks import trunk_spec
from gridbox.model.network.weights import weight_arrays
from gridbox.model.store import folder as storage

from ..data.photos import Dataset
from ..data.reader import read_dataset
from ..evaluation.report import REPORT_FILES
from ..fitting import fit
from ..memory import keep_freed_memory
from ..recipe import Recipe
from .mosaics import as_mosaics
from .other_objects import with_other_objects

VALIDATION_PHOTOS = 500


class Stage(NamedTuple):
    """One run, which goes on from the one before it."""

    recipe: Recipe
    mosaics: Mapping[int, int] | None = None  # the `passes` of `as_mosaics`; without them, the plain photos


_FAST = Recipe(size=352, tune_trunk=True, batch=32, trunk_rate=0.006, dropout=0.1, label_smoothing=0.1)
MODELS = {
    "gridbox-fast": [
        Stage(replace(_FAST, trunk="mobilenetv3", views=16, steps=4400)),
        # VOC's objects are large, so these teach the small ones. The last run restores the balance.
        Stage(replace(_FAST, views=8, steps=2000, trunk_rate=0.004), mosaics={1: 1, 2: 3, 3: 2}),
        Stage(replace(_FAST, views=8, steps=700, rate=0.25), mosaics={1: 1, 2: 1}),
    ],
    "gridbox-accurate": [
        Stage(
            Recipe(
                trunk="dinov2", size=448, views=3, batch=16, steps=4000, dropout=0.15, label_smoothing=0.15
            )
        )
    ],
}


def read_voc(folder: Path) -> Dataset:
    """Read VOC. As published, half of it is `val`; all but 500 of those photos join `train`."""
    dataset = read_dataset(folder)
    val = dataset.split("val")
    moved = set(random.Random(0).sample(val, max(0, len(val) - VALIDATION_PHOTOS)))
    dataset.photos = [replace(photo, split="train") if photo in moved else photo for photo in dataset.photos]
    return dataset


def pretrain(stages: Sequence[Stage], voc: Dataset, folder: Path) -> Detector:
    """Train on VOC's boxes and DETR's. Each stage has a numbered folder, and is skipped if it is finished."""
    voc, last = with_other_objects(voc, folder.parent / "other-objects"), None
    for number, (recipe, mosaics) in enumerate(stages, start=1):
        base, last = last, folder / str(number)
        if not all((last / file).exists() for file in REPORT_FILES):
            data = as_mosaics(voc, mosaics, folder.parent / "mosaics") if mosaics else voc
            fit(data, last, base=base, recipe=recipe, fine_grid=False)
    return Detector.from_pretrained(last)


def bundle(name: str, detector: Detector, folder: Path) -> None:
    """Write a trained model in half precision, without its trunk if that is the Hub's."""
    files = detector.files(name, half=True)
    del files[storage.CARD]  # docs/models.md is the bundled models' card
    if not trunk_spec(detector.config.trunk).bundled:
        weights = {
            key: array for key, array in weight_arrays(detector).items() if not key.startswith("trunk.")
        }
        above_trunk = safetensors.numpy.save(dict(storage.as_float16(weights)))
        files = {storage.CONFIG: files[storage.CONFIG], storage.WEIGHTS_ABOVE_TRUNK: above_trunk}
    with locked(folder):
        storage.write_model(folder, files)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a bundled model. Run it again to resume.")
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("voc", type=Path, help="the folder with Annotations, ImageSets and JPEGImages")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="for the full model and its report")
    parser.add_argument(
        "--bundle", type=Path, default=storage.BUNDLE, help="default: replace the bundled model"
    )
    options = parser.parse_args()
    keep_freed_memory()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("gridbox").setLevel(logging.INFO)

    detector = pretrain(MODELS[options.name], read_voc(options.voc), options.out / options.name)
    bundle(options.name, detector, options.bundle / options.name)
