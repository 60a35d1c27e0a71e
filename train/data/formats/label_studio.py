"""Label Studio's JSON and JSON-MIN exports. Its coordinates are percentages of the image's sides."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..names import parse_name
from .records import Box, Record, label_name, number, reading, size_of
from .shapes import ellipse, extent, rotated

Region = dict[str, Any]
GEOMETRY = "x y width height radiusX radiusY rotation points rle vertices imageDataURL".split()


def is_label_studio(task: dict[str, Any]) -> bool:
    in_full = isinstance(task.get("data"), dict) and ("annotations" in task or "completions" in task)
    return in_full or ("annotation_id" in task and "bbox" not in task)


def read_label_studio(path: Path, tasks: list[Any]) -> list[Record]:
    records = []
    for position, task in enumerate(tasks, start=1):
        with reading(path, f"entry {position}"):
            fields = task["data"] if isinstance(task.get("data"), dict) else task
            for regions in _annotations(task):
                records += [_record(path, link, shown) for link, shown in _by_image(fields, regions).items()]
    return records


def _annotations(task: dict[str, Any]) -> list[list[Region]]:
    """Return each submitted annotation: the ground truth, then the newest first. Predictions are none."""
    if not isinstance(task.get("data"), dict):  # JSON-MIN has an entry for each annotation
        items = [item for value in task.values() if isinstance(value, list) for item in value]
        return [[item for item in items if isinstance(item, dict)]] if task.get("annotation_id") else []
    annotations = task.get("annotations") or task.get("completions") or []
    submitted = [each for each in annotations if not each.get("was_cancelled") and not each.get("skipped")]
    submitted.sort(key=lambda each: (bool(each.get("ground_truth")), str(each.get("created_at") or "")))
    return [[result | result.get("value", {}) for result in each["result"]] for each in reversed(submitted)]


def _by_image(fields: dict[str, Any], regions: list[Region]) -> dict[str, list[Region]]:
    """Return the task's image with its regions, or each image of a task that shows several."""
    lists = {key: value if isinstance(value, list) else [value] for key, value in fields.items()}
    texts = {key: items for key, items in lists.items() if items and isinstance(items[0], str)}
    images = {key: links for key, links in texts.items() if key == "image" or parse_name(links[0]).suffix}
    images = images or {key: links for key, links in texts.items() if "/" in links[0]}
    regions = [region for region in regions if region.keys() & GEOMETRY]
    if not images:
        return {}
    default = images.get("image") or next(iter(images.values()))
    targets = {region.get("to_name") for region in regions}
    has_default = len(images) == 1 or ("image" in images and len(targets) == 1)
    shown: dict[str, list[Region]] = {}
    for region in regions:
        links = images.get(region.get("to_name", ""), default if has_default else [])
        if not links or (len(links) > 1 and "item_index" not in region):
            raise ValueError("the task has several images, and does not say on which one a region lies")
        for link in links:
            shown.setdefault(link, [])
        shown[links[region.get("item_index", 0)]].append(region)
    return shown or {link: [] for link in default}


def _record(path: Path, link: str, regions: list[Region]) -> Record:
    record = Record("Label Studio", path, [link])
    # A shape is repeated for each control that describes it, and only one of those holds its label.
    shapes: dict[str, Region] = defaultdict(dict)
    for region in regions:
        shapes[json.dumps([region.get(key) for key in ("id", *GEOMETRY)])] |= region
    for shape in shapes.values():
        record.size = size_of(shape.get("original_width"), shape.get("original_height"))
        labels = [name for key, names in shape.items() if key.endswith("labels") for name in names]
        is_point = "x" in shape and "height" not in shape and "radiusX" not in shape
        if is_point or ("vertices" in shape and not shape.get("closed")):
            record.points_and_lines += 1
        elif labels and (xyxy := _extent(shape, *record.size)):
            record.boxes.append(Box(label_name(labels[0]), xyxy, normalized=True))
        else:
            record.unboxed += 1
    return record


def _extent(shape: Region, image_width: float, image_height: float) -> list[float] | None:
    """Return the box from 0 to 1. A shape is rotated in pixels, where both axes have one unit."""
    sides = (image_width or 100, image_height or 100)

    def pixels(*keys: str) -> list[float]:
        return [number(shape[key]) * sides[index % 2] / 100 for index, key in enumerate(keys)]

    degrees = number(shape.get("rotation") or 0)
    box: Sequence[float] | None = None
    if "points" in shape:
        return [percent / 100 for percent in extent(value for point in shape["points"] for value in point)]
    if "radiusX" in shape:
        x, y, radius_x, radius_y = pixels("x", "y", "radiusX", "radiusY")
        box = ellipse(x, y, radius_x, radius_y, degrees)
    elif "height" in shape:
        x, y, width, height = pixels("x", "y", "width", "height")
        box = rotated([x, y, x + width, y + height], degrees, pivot=(x, y))
    elif "rle" in shape and image_width and image_height:
        box = _brush_extent(shape["rle"], int(image_width), int(image_height))
    return [value / side for value, side in zip(box, sides * 2, strict=True)] if box else None


def _brush_extent(rle: list[int], width: int, height: int) -> list[float] | None:
    """Return the box round a brush's pixels, or None if it has none or cannot be decoded."""
    corners = []
    try:
        for first, last in _painted_runs(rle, width * height):
            (top, left), (bottom, right) = divmod(first, width), divmod(last, width)
            corners += [left, top, right + 1, bottom + 1] if top == bottom else [0, top, width, bottom + 1]
    except ValueError:
        return None
    return extent(corners) if corners else None


def _painted_runs(rle: list[int], pixel_count: int) -> Iterator[tuple[int, int]]:
    """Yield the first and last pixel of each opaque run of RGBA values, which are packed in bits."""
    bits, position = "".join(f"{byte:08b}" for byte in rle), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    if take(32) != 4 * pixel_count:
        raise ValueError("the brush is not of the image's size")
    value_bits = take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    start = 0
    while start < 4 * pixel_count:
        is_repeat = take(1)
        length = take(length_bits[take(2)]) + 1
        for run in [length] if is_repeat else [1] * length:
            first, end = start // 4, (start + run) // 4  # the pixels whose alpha, the fourth value, is in it
            if take(value_bits) and first < end:
                yield first, end - 1
            start += run
