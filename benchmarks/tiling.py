"""What tiles buy on large mosaics of validation photos, and on wide rows of them."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from gridbox import Detector
from gridbox.train import Photo, evaluate, read_dataset
from gridbox.train.pretrain.mosaics import mosaic

SIDE, CELL = 5, (500, 375)  # photos along a mosaic's side, and the pixels that each gets


def joined(photos: Sequence[Photo], columns: int, rows: int, folder: Path) -> list[Photo]:
    count = columns * rows
    return [
        mosaic(photos[start : start + count], folder / f"{columns}-{start}.jpg", columns, CELL)
        for start in range(0, len(photos) - count + 1, count)
    ]


def compare_rows(detector: Detector, photos: Sequence[Photo], folder: Path) -> None:
    """Join photos of 500 x 375, four at a time, into 2000 x 375."""
    apart = [photo for photo in photos if (photo.width, photo.height) == CELL][:120]
    rows = joined(apart, 4, 1, folder)
    print("\n| photos | boxes | AP |\n|---|---|---|")
    for name, some, tile in (
        ("apart", apart, None),
        ("joined", rows, None),
        ("joined, `--no-tile`", rows, 0),
    ):
        boxes = sum(map(len, detector.detect_each((photo.path for photo in some), tile=tile)))
        print(f"| {name} | {boxes} | {100 * evaluate(detector, some, tile=tile).ap:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", help="Pascal VOC, whose photos have at most 500 px")
    photos = read_dataset(parser.parse_args().voc).split("val")
    detector = Detector.from_pretrained()
    with tempfile.TemporaryDirectory() as folder:
        for side in (2, 3):
            scores = evaluate(detector, joined(photos, side, side, Path(folder)))
            print(f"{side}×{side} photos in one view: AP {100 * scores.ap:.1f}, AP50 {100 * scores.ap50:.1f}")
        mosaics = joined(photos, SIDE, SIDE, Path(folder))
        print("| tile | AP | AP50 | ms a mosaic |\n|---|---|---|---|")
        for tile in (None, 1000, 640):
            scores = evaluate(detector, mosaics, tile=tile)
            detector.detect(mosaics[0].path)
            started = time.perf_counter()
            detector.detect(mosaics[1].path, tile=tile)
            took = 1000 * (time.perf_counter() - started)
            print(f"| {tile or 'none'} | {100 * scores.ap:.1f} | {100 * scores.ap50:.1f} | {took:.0f} |")
        compare_rows(detector, photos, Path(folder))


if __name__ == "__main__":
    main()
