"""LabelMe's JSON: a file for each image."""

import math
from pathlib import Path
from typing import Any

from .records import ANY_LABEL, Box, Record, flag, label_name, number, reading, size_of
from .shapes import ellipse, extent, join_groups


def is_labelme(data: dict[str, Any]) -> bool:
    match data:
        case {"shapes": _, "imagePath": _} | {"shapes": [{"label": _, "points": _}, *_]}:
            return True
    return False


def read_labelme(path: Path, data: dict[str, Any]) -> Record:
    size = size_of(data.get("imageWidth"), data.get("imageHeight"))
    record = Record("LabelMe", path, [str(data.get("imagePath") or "")], size=size, sidecar=True)
    parts = []
    for position, shape in enumerate(data["shapes"], start=1):
        with reading(path, f"shape {position}"):
            kind, label = shape.get("shape_type"), label_name(shape["label"])
            if label == "_background_":
                continue
            if kind in ("point", "points", "line", "linestrip"):
                record.points_and_lines += 1
                continue
            xyxy = _extent(kind, [number(value) for point in shape["points"] for value in point])
            if label == "__ignore__":
                parts.append((None, Box(ANY_LABEL, xyxy, ignored=True)))
            else:
                parts.append((shape.get("group_id"), Box(label, xyxy, flag(shape.get("difficult")))))
    record.boxes = join_groups(parts)
    return record


def _extent(kind: str | None, coordinates: list[float]) -> list[float]:
    if kind == "circle":  # its centre, and a point on its edge
        radius = math.dist(coordinates[:2], coordinates[2:])
        return ellipse(coordinates[0], coordinates[1], radius, radius)
    x0, y0, x1, y1 = extent(coordinates)
    return [x0, y0, x1 + 1, y1 + 1] if kind == "mask" else [x0, y0, x1, y1]  # a mask gives its last pixel
