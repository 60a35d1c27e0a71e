"""What each idea buys on VOC, at an equal number of photos and steps. Run it again to resume."""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from common import HERE
from recall import recalls

from gridbox.train import fit, read_dataset
from gridbox.train.data.photos import Dataset
from gridbox.train.pretrain.other_objects import with_other_objects
from gridbox.train.pretrain.recipes import read_voc
from gridbox.train.progress import Progress

PHOTOS = 1000
FULL = {"trunk": "mobilenetv3", "size": 288, "views": 4, "batch": 16, "steps": 300}
FULL |= {"fine_grid": False, "tune_trunk": False}
ONE_VIEW = FULL | {"views": 1}
REFERENCE = "+ 4 views: the reference"
OTHER_OBJECTS = "model-labelled other objects"
ROWS: dict[str, dict[str, Any]] = {
    "baseline, with labels": ONE_VIEW | {"neck": False, "assignment": "center", "loss": "smooth-l1"},
    "+ neck": ONE_VIEW | {"assignment": "center", "loss": "smooth-l1"},
    "+ quality assignment, box voting": ONE_VIEW | {"loss": "smooth-l1"},
    "+ IoU loss": ONE_VIEW,
    REFERENCE: FULL,
    **{f"encoding {name}": FULL | {"encoding": name} for name in ("centroid", "corners", "minmax")},
    "standardisation off": FULL | {"standardize": "off"},
    "SSD's constants": FULL | {"standardize": "ssd"},
    OTHER_OBJECTS: FULL,
    "from the reference, new photos, head only": FULL | {"trunk": None, "head_only": True},
    "from the reference, new photos, neck and head": FULL | {"trunk": None},
    "trunk mobilenetv4_conv_small": FULL | {"trunk": "mobilenetv4_conv_small.e2400_r224_in1k"},
    "trunk dinov2, 336 px, 2 views": FULL | {"trunk": "dinov2", "size": 336, "views": 2},
    "trunk tuned": FULL | {"tune_trunk": True},
}


def run_row(name: str, voc: Dataset, coco: Dataset, out: Path) -> str:
    folders = {row: out / f"row-{number}" for number, row in enumerate(ROWS)}
    options, ticks = ROWS[name], []
    base = None if options["trunk"] else folders[REFERENCE]
    data = replace(voc, photos=voc.split("train")[bool(base) :: 4][:PHOTOS] + voc.split("val"))
    if name == OTHER_OBJECTS:
        data = with_other_objects(data, out.parent / "other-objects")

    def clock(progress: Progress) -> None:
        if progress.stage == "Training":
            ticks.append(time.process_time())

    detector = fit(data, folders[name], base=base, overwrite=True, progress=clock, **options)
    figures = [100 * value for value in detector.config.metrics.values()] + recalls(detector, coco.photos)
    return f"| {name} | {' | '.join(f'{value:.1f}' for value in figures)} | {ticks[-1] - ticks[0]:.0f} |\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path)
    parser.add_argument("coco", type=Path, help="a dataset with COCO's labels, for recall")
    parser.add_argument("--out", type=Path, default=HERE.parent / "runs/ablation")
    options = parser.parse_args()
    voc, coco, table = read_voc(options.voc), read_dataset(options.coco), options.out / "table.md"
    if not table.exists():
        options.out.mkdir(parents=True, exist_ok=True)
        table.write_text("| run | AP | AP50 | AR, VOC | AR, the rest | CPU seconds |\n" + "|---" * 6 + "|\n")
    for name in ROWS:
        if f"| {name} |" not in table.read_text():
            table.write_text(table.read_text() + run_row(name, voc, coco, options.out))
    print(table.read_text())


if __name__ == "__main__":
    main()
