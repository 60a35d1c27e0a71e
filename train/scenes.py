"""Generated scenes with exact labels: a dataset that needs no download."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from .data.formats.coco import coco_dataset

SHAPES = ("circle", "square", "triangle")


def draw_scene(
    seed: int, width: int = 400, height: int = 300
) -> tuple[Image.Image, list[tuple[str, list[int]]]]:
    """Return a picture of one to four shapes, and each one's label and xyxy box."""
    random = np.random.default_rng(seed)
    blotches = Image.fromarray(random.integers(20, 130, (5, 6, 3), dtype=np.uint8))
    image = blotches.resize((width, height), Image.Resampling.BICUBIC)
    pen, objects = ImageDraw.Draw(image), []
    for quarter in random.permutation(4)[: random.integers(1, 5)].tolist():
        side = int(random.uniform(0.18, 0.45) * min(width, height))
        x = quarter % 2 * width // 2 + int(random.integers(width // 2 - side))
        y = quarter // 2 * height // 2 + int(random.integers(height // 2 - side))
        label, color = SHAPES[random.integers(3)], tuple(random.integers(140, 256, 3).tolist())
        right, bottom = x + side - 1, y + side - 1
        if label == "triangle":
            pen.polygon([(x, bottom), (right, bottom), (x + side // 2, y)], fill=color)
        else:
            (pen.ellipse if label == "circle" else pen.rectangle)((x, y, right, bottom), fill=color)
        objects.append((label, [x, y, x + side, y + side]))
    return image, objects


def write_scenes(folder: Path, count: int, first_seed: int = 0) -> Path:
    """Write a COCO dataset of `count` scenes, and return its folder."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for seed in range(first_seed, first_seed + count):
        image, objects = draw_scene(seed)
        image.save(folder / f"scene-{seed}.jpg", quality=90)
        entries.append((f"scene-{seed}.jpg", image.size, objects))
    (folder / "labels.json").write_text(json.dumps(coco_dataset(entries)))
    return folder
