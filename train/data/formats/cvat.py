"""The XML of "CVAT for images", from a job, a task or a whole project."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .records import Box, LabelError, NotLabels, Record, flag, label_name, number, reading, size_of
from .shapes import ellipse, extent, join_groups, rotated


def read_cvat(path: Path, root: Any) -> list[Record]:
    if root.find("track") is not None:
        raise LabelError(f'{path}: these are video tracks; export them as "CVAT for images"')
    if root.find("image") is None:
        raise NotLabels
    task_subset = root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or ""
    return [_record(path, image, task_subset) for image in root.iterfind("image")]


def _record(path: Path, image: Any, task_subset: str) -> Record:
    name, subset = image.get("name", ""), image.get("subset")
    size = size_of(image.get("width"), image.get("height"))
    # A project's export keeps each subset's images in a folder of that name.
    record = Record("CVAT", path, [f"{subset}/{name}" if subset else name], size=size)
    record.subset = subset or task_subset
    parts = []
    for shape in image.iterchildren("*"):
        with reading(path, f"line {shape.sourceline}"):
            if shape.tag == "tag" or flag(shape.get("outside")):
                continue
            if shape.tag in ("points", "polyline"):
                record.points_and_lines += 1
            elif xyxy := _extent(shape):
                group = number(shape.get("group_id") or 0) or None
                parts.append((group, Box(label_name(shape.get("label")), xyxy)))
            else:
                record.unboxed += 1
    record.boxes = join_groups(parts)
    return record


def _extent(shape: Any) -> Sequence[float] | None:
    def numbers(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    degrees = number(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            return rotated(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
        case "polygon":
            return extent(_coordinates(shape))
        case "ellipse":
            x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
            return ellipse(x, y, radius_x, radius_y, degrees)
        case "mask":
            x, y, width, height = numbers("left", "top", "width", "height")
            return [x, y, x + width, y + height]
        case "cuboid" if "xtl1" in shape.attrib:
            corners = [f"{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br")]
            return extent(numbers(*(axis + corner for corner in corners for axis in "xy")))
        case "skeleton":
            visible = [point for point in shape.iterfind("points") if not flag(point.get("outside"))]
            if len(visible) > 1:
                x0, y0, x1, y1 = extent(value for point in visible for value in _coordinates(point))
                return [x0, y0, x1, y1] if x0 < x1 and y0 < y1 else None
    return None


def _coordinates(shape: Any) -> list[str]:
    return shape.attrib["points"].replace(";", ",").split(",")
