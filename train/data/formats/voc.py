"""Pascal VOC's XML, as VOC, labelImg, CVAT and Label Studio write it: a file for each image."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .records import Box, LabelError, NotLabels, Record, flag, label_name, number, reading, size_of
from .shapes import centered, extent, rotated


def read_voc(path: Path, root: Any) -> Record:
    if not any(child.tag in ("filename", "size", "object") for child in root) and len(root):
        raise NotLabels
    folder, name, full_path = ((root.findtext(tag) or "").strip() for tag in ("folder", "filename", "path"))
    names = [f"{folder}/{name}" if folder else name, full_path]
    if name and full_path.endswith(name):
        names.reverse()  # the path says more about the folder
    size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    record = Record("Pascal VOC", path, names, size=size, sidecar=True)
    for item in root.iterfind("object"):  # direct children only, which leaves out <part> boxes
        fields = {child.tag: child for child in item}
        if not flag(_text(fields, "deleted")):
            with reading(path, f"line {item.sourceline}"):
                label = label_name(_text(fields, "name"))
                record.boxes.append(Box(label, _extent(path, fields), flag(_text(fields, "difficult"))))
    return record


def _text(fields: dict[str, Any], tag: str) -> str | None:
    return fields[tag].text if tag in fields else None


def _extent(path: Path, fields: dict[str, Any]) -> Sequence[float]:
    if "robndbox" in fields:  # from roLabelImg
        x, y, width, height, radians = _numbers(path, fields["robndbox"], "cx", "cy", "w", "h", "angle")
        return rotated(centered(x, y, width, height), math.degrees(radians))
    if "bndbox" in fields:
        degrees = _text(fields, "rotation")
        if "attributes" in fields:  # from CVAT
            degrees = fields["attributes"].findtext("attribute[name='rotation']/value")
        return rotated(_numbers(path, fields["bndbox"], "xmin", "ymin", "xmax", "ymax"), number(degrees or 0))
    if "polygon" in fields:  # from LabelMe's website
        return extent(
            value for pt in fields["polygon"].iterfind("pt") for value in _numbers(path, pt, "x", "y")
        )
    raise ValueError("this object has no <bndbox>")


def _numbers(path: Path, parent: Any, *tags: str) -> list[float]:
    children, values = {child.tag: child for child in parent}, []
    for tag in tags:
        if tag not in children:
            raise ValueError(f"this object has no <{parent.tag}> with <{tag}>")
        try:
            values.append(number(children[tag].text))
        except ValueError as error:
            raise LabelError(f"{path}, line {children[tag].sourceline}: {error}") from error
    return values
