"""COCO, LabelMe, Label Studio, and the JSON that `gridbox detect` writes."""

import json
import math
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .records import (
    Box,
    LabelError,
    Record,
    extent,
    flag,
    label_name,
    number,
    read_text,
    reading,
    size_of,
    turned,
)


def read_json(path: Path) -> tuple[str, list[Record]] | None:
    """Return the format's name and the file's records, or None for some other JSON."""
    with reading(path):
        items = _values(path)
        first = items[0] if items and isinstance(items[0], dict) else {}
        if "images" in first and "categories" in first:
            return "COCO", _coco(path, first)
        if "shapes" in first:
            return "LabelMe", [_labelme(path, first)]
        if "detections" in first:
            name, read = "Gridbox JSON", _detections
        elif ("data" in first and "annotations" in first) or "annotation_id" in first:
            name, read = "Label Studio", _label_studio
        else:
            return None
    records = []
    for position, item in enumerate(items, start=1):
        with reading(path, f"entry {position}"):
            records.append(read(path, item))
    return name, [record for record in records if record]


def _values(path: Path) -> list[Any]:
    """Return the items of a JSON list, or the values that follow each other in the file."""
    text, values, end = read_text(path), [], 0
    try:
        while start := re.compile(r"\S").search(text, end):
            value, end = json.JSONDecoder().raw_decode(text, start.start())
            values += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise LabelError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
    return values


def _coco(path: Path, data: dict[str, Any]) -> list[Record]:
    names = {str(category["id"]): label_name(category["name"]) for category in data["categories"]}
    ids = {name: int(key) for key, name in names.items() if key.lstrip("-").isdigit()}
    records = {
        str(image["id"]): Record(
            path, [image["file_name"]], size=size_of(image.get("width"), image.get("height")), label_ids=ids
        )
        for image in data["images"]
    }
    if len(records) < len(data["images"]):
        raise ValueError("two images have the same id, so their boxes cannot be told apart")
    for position, item in enumerate(data.get("annotations", []), start=1):
        with reading(path, f"annotation {position}"):
            for key, known in (("image_id", records), ("category_id", names)):
                if str(item[key]) not in known:
                    raise ValueError(f"its {key} {item[key]} is not listed in the file")
            if item.get("bbox") or not item.get("segmentation"):
                x, y, width, height = map(number, item["bbox"])
                xyxy = [x, y, x + width, y + height]
            else:
                xyxy = extent([value for polygon in item["segmentation"] for value in polygon])
            ignored = flag(item.get("iscrowd")) or flag(item.get("ignore"))
            records[str(item["image_id"])].boxes.append(Box(names[str(item["category_id"])], xyxy, ignored))
    return list(records.values())


def _labelme(path: Path, data: dict[str, Any]) -> Record:
    stated = data.get("imagePath") or ""
    names = [path.stem + Path(stated).suffix, stated]
    record = Record(
        path, names, size=size_of(data.get("imageWidth"), data.get("imageHeight")), shared_file=False
    )
    for position, shape in enumerate(data["shapes"], start=1):
        with reading(path, f"shape {position}"):
            kind, points = shape.get("shape_type"), [number(v) for point in shape["points"] for v in point]
            if kind in ("point", "points", "line", "linestrip"):
                record.skipped += 1
                continue
            if kind == "circle":
                (x, y), radius = points[:2], math.dist(points[:2], points[2:])
                points = [x - radius, y - radius, x + radius, y + radius]
            record.boxes.append(Box(label_name(shape["label"]), extent(points)))
    return record


def _label_studio(path: Path, task: dict[str, Any]) -> Record | None:
    """Read a task of the full export or of JSON-MIN. One that nobody has labelled gives None."""
    if "data" in task:
        done = [each for each in task["annotations"] if not each.get("was_cancelled")]
        if not done:
            return None
        shapes = [{**result, **result.get("value", {})} for result in done[-1]["result"]]
    else:
        if not task.get("annotation_id"):
            return None
        shapes = [
            s for value in task.values() if isinstance(value, list) for s in value if isinstance(s, dict)
        ]
    fields = task.get("data", task)
    links = [unquote(value) for value in (fields.get("image"), *fields.values()) if isinstance(value, str)]
    links = [link.split("?d=")[-1].split("?")[0] for link in links]
    # Label Studio puts eight hex digits before the name of an uploaded file.
    record = Record(
        path, [*links, *(re.sub(r"(^|/)[0-9a-f]{8}-", r"\1", link) for link in links)], normalized=True
    )
    for shape in shapes:
        labels = shape.get("rectanglelabels") or shape.get("polygonlabels") or shape.get("labels")
        if not labels or not ("points" in shape or "height" in shape):
            record.skipped += 1
            continue
        record.size = size_of(shape.get("original_width"), shape.get("original_height"))
        scale = [(side or 100) / 100 for side in record.size * 2]  # from percent to pixels
        if "points" in shape:
            percent = extent([value for point in shape["points"] for value in point])
        else:
            x, y, width, height = (number(shape[key]) for key in ("x", "y", "width", "height"))
            percent = [x, y, x + width, y + height]
        box = [value * factor for value, factor in zip(percent, scale, strict=True)]
        pixels = turned(box, number(shape.get("rotation") or 0), (box[0], box[1]))
        xyxy = [value / factor / 100 for value, factor in zip(pixels, scale, strict=True)]
        record.boxes.append(Box(label_name(labels[0]), xyxy))
    return record


def _detections(path: Path, task: dict[str, Any]) -> Record | None:
    boxes = [Box(label_name(found["label"]), extent(found["box"])) for found in task["detections"]]
    return Record(path, [task["image"] or ""], boxes, size_of(task["width"], task["height"]))
