"""Pascal VOC and CVAT for images."""

from pathlib import Path, PureWindowsPath
from typing import Any

from lxml import etree

from .records import (
    Box,
    LabelError,
    Record,
    extent,
    flag,
    label_name,
    number,
    read_bytes,
    reading,
    size_of,
    turned,
)


def read_xml(path: Path) -> tuple[str, list[Record]] | None:
    """Return the format's name and the file's records, or None for some other XML."""
    try:
        root = etree.fromstring(read_bytes(path).lstrip(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise LabelError(f"{path}, line {error.lineno}: not valid XML: {error.msg}") from error
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2].rpartition(":")[2].lower()
    if root.tag == "annotation":
        return "Pascal VOC", [_voc(path, root)]
    if root.tag == "annotations":
        if root.find("track") is not None:
            raise LabelError(f'{path}: these are video tracks; export them as "CVAT for images"')
        return "CVAT", [_cvat(path, image) for image in root.iterfind("image")]
    return None


def _voc(path: Path, root: Any) -> Record:
    stated = [PureWindowsPath((root.findtext(tag) or "").strip()) for tag in ("filename", "path")]
    # The image that shares the file's name comes first: the name inside goes stale on renaming.
    names = [path.stem + stated[0].suffix, path.stem, *(name.name for name in stated)]
    size = size_of(root.findtext("size/width"), root.findtext("size/height"))
    record = Record(path, names, size=size, shared_file=False)
    for item in root.iterfind("object"):  # direct children only, which leaves out <part> boxes
        with reading(path, f"line {item.sourceline}"):
            label = label_name(item.findtext("name"))
        corners = []
        for tag in ("xmin", "ymin", "xmax", "ymax"):
            side = item.find(f"bndbox/{tag}")
            if side is None:
                raise LabelError(f"{path}, line {item.sourceline}: this object has no <bndbox> with <{tag}>")
            with reading(path, f"line {side.sourceline}"):
                corners.append(number(side.text))
        record.boxes.append(Box(label, corners, flag(item.findtext("difficult"))))
    return record


def _cvat(path: Path, image: Any) -> Record:
    record = Record(path, [image.get("name", "")], size=size_of(image.get("width"), image.get("height")))
    for shape in image.iterchildren(etree.Element):
        with reading(path, f"line {shape.sourceline}"):
            if (box := _cvat_extent(shape.tag, shape.attrib)) is None:
                record.skipped += 1
                continue
            center = ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
            xyxy = turned(box, number(shape.get("rotation", 0)), center)
            record.boxes.append(Box(label_name(shape.get("label")), xyxy))
    return record


def _cvat_extent(tag: str, fields: Any) -> list[float] | None:
    if tag == "box":
        return [number(fields[name]) for name in ("xtl", "ytl", "xbr", "ybr")]
    if tag == "polygon":
        return extent(fields["points"].replace(";", ",").split(","))
    if tag == "ellipse":
        x, y, rx, ry = (number(fields[name]) for name in ("cx", "cy", "rx", "ry"))
        return [x - rx, y - ry, x + rx, y + ry]
    if tag == "mask":
        x, y, width, height = (number(fields[name]) for name in ("left", "top", "width", "height"))
        return [x, y, x + width, y + height]
    return None
