"""Recognises each file's format, and tells a damaged label file from a file about something else."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from .formats.coco import is_coco, is_coco_result, read_coco
from .formats.cvat import read_cvat
from .formats.gridbox_json import is_gridbox_json, read_gridbox_json
from .formats.label_studio import is_label_studio, read_label_studio
from .formats.labelme import is_labelme, read_labelme
from .formats.records import LabelError, NotLabels, Record, read_bytes, read_json, reading, starts_like
from .formats.table import DESCRIPTIONS, read_table
from .formats.voc import read_voc
from .formats.yolo import Project, read_yolo
from .notes import Notes

UNRELATED = f"{NotLabels()}, skipped"
USUAL_NAME = re.compile(r"labels|_?annotations(\.coco)?|instances(_\w+)?", re.IGNORECASE)
OTHER_COCO_TASK = re.compile(r"^(captions|person_keypoints|keypoints|panoptic|stuff|image_info|labels)")


def read_label_files(files: Sequence[Path], projects: Sequence[Project], notes: Notes) -> list[Record]:
    """Return the records in all the files, and count the files that hold none."""
    records, texts, unrelated = list[Record](), list[Path](), list[Path]()
    project_files, present = {project.file for project in projects}, set(files)
    for file in files:
        suffix = file.suffix.lower()
        if suffix in READERS and not _is_beside_instances(file, present):
            try:
                records += _read(file)
            except NotLabels as kind:
                if not DESCRIPTIONS.fullmatch(file.name):
                    notes.name(f"{kind}, skipped", file.name)
        elif suffix in (*READERS, ".txt", ".yaml", ".yml") and file not in project_files:
            (texts if suffix == ".txt" else unrelated).append(file)
    records += read_yolo(texts, projects)
    for file in unrelated + sorted(set(texts) - {record.file for record in records}):
        notes.name(UNRELATED, file.name)
    return records


def _is_beside_instances(file: Path, files: set[Path]) -> bool:
    """COCO's files for other tasks list the same images, with other objects or only some of them."""
    name, count = OTHER_COCO_TASK.subn("instances", file.name)
    return count > 0 and file.with_name(name) in files


def _read(file: Path) -> list[Record]:
    reader = READERS[file.suffix.lower()]
    try:
        with reading(file):
            records = reader.read(file)
    except LabelError as error:
        if USUAL_NAME.fullmatch(file.stem) or starts_like(file, reader.pattern):
            raise
        # Too little is left to tell. It counts as labels if it is named after an image that has none.
        return [Record("unknown", file, [], sidecar=True, error=error)]
    for record in records:
        if not record.sidecar:
            record.subset = record.subset or file.stem
    return records


def _read_json(path: Path) -> list[Record]:
    items = read_json(path)
    objects = [item for item in items if isinstance(item, dict)]
    first = objects[0] if objects else {}
    if is_coco(first):
        return read_coco(path, first)
    if is_labelme(first):
        return [read_labelme(path, first)]
    if is_gridbox_json(first):
        return read_gridbox_json(path, items)
    if is_coco_result(first):
        raise NotLabels("lists of model-labelled COCO results, which name no images")
    if any(map(is_label_studio, objects)):
        return read_label_studio(path, items)
    raise NotLabels


def _read_xml(path: Path) -> list[Record]:
    try:
        root = etree.fromstring(read_bytes(path).lstrip(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise LabelError(f"{path}, line {error.lineno}: not valid XML: {error.msg}") from error
    for element in root.iter(etree.Element):
        if not (element.tag.isalpha() and element.tag.islower()):
            element.tag = element.tag.rpartition("}")[2].rpartition(":")[2].lower()
    if root.tag == "annotation":
        return [read_voc(path, root)]
    if root.tag == "annotations":
        return read_cvat(path, root)
    raise NotLabels


class Reader(NamedTuple):
    read: Callable[[Path], list[Record]]
    pattern: str  # by which a file that fails to parse is still known to be labels


JSON = Reader(
    _read_json,
    r"""["'](file_name|supercategory|category_id|imagePath|shape_type|annotation_id|original_width)["']\s*:"""
    r"""|["'](annotations|licenses|shapes|detections)["']\s*:\s*\[\s*(\{|\Z)""",
)
XML = Reader(_read_xml, r"\A[^<]*(<[?!][^<]*)*<(\w+:)?annotations?\b|<bndbox>")
TABLE = Reader(read_table, r"\b[xy].?m(in|ax)\b")
READERS = {".json": JSON, ".jsonl": JSON, ".xml": XML, ".csv": TABLE, ".tsv": TABLE}
