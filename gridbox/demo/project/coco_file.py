"""A project's label file. To any other reader it is COCO, and lists only the photos that were checked.

The rest lies under the key "gridbox", so that one write saves a project whole.
"""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from gridbox.model.files import ForeignFileError, is_foreign, replacing
from gridbox.train.data.formats.coco import coco_dataset
from gridbox.train.data.formats.records import LabelError, label_name, read_text, reading

from .contents import Box, Contents, Entry, by_id

LABEL_FILE = "gridbox.coco.json"
PROJECT_VERSION = 1
MARK = b'"project_version"'


def as_coco(contents: Contents) -> dict[str, Any]:
    checked, others = list[Entry](), list[Entry]()
    for photo in contents.photos.values():
        (checked if photo.checked and not photo.removed else others).append(photo)
    coco = coco_dataset(
        [
            (
                photo.file,
                (photo.width, photo.height),
                [(b.label, b.xyxy, b.ignored) for b in photo.boxes or ()],
            )
            for photo in checked
        ],
        contents.labels,
    )
    for image, photo in zip(coco["images"], checked, strict=True):
        image["gridbox"] = photo.model_dump(include={"name", "split", "edited"})
    own = {
        "project_version": PROJECT_VERSION,
        "labels_edited": contents.labels_edited,
        "notes": contents.notes,
        "other_photos": [photo.model_dump(exclude_defaults=True) for photo in others],
    }
    return coco | {"info": {"description": "A Gridbox project"}, "gridbox": own}


def write_contents(path: Path, contents: Contents) -> None:
    with replacing(path, MARK) as draft, open(draft, "w") as file:
        file.write(json.dumps(as_coco(contents)))
        file.flush()
        os.fsync(file.fileno())


def read_contents(path: Path) -> Contents:
    """Return what the file holds, or an empty project if there is no file."""
    if not path.exists():
        return Contents()
    if is_foreign(path, MARK):
        raise ForeignFileError(path)
    try:
        with reading(path):
            coco = json.loads(read_text(path))
            version = coco["gridbox"]["project_version"]
            if version <= PROJECT_VERSION:
                return _contents(coco)
    except LabelError as error:
        cause, where = error.__cause__, ""
        if isinstance(cause, json.JSONDecodeError):
            where = f" at line {cause.lineno}, column {cause.colno}"
        raise LabelError(
            f"{path} is damaged{where}, and was left as it is. "
            "Restore it from a backup, or move it away to start the project again"
        ) from error
    raise LabelError(
        f"{path}: this project has version {version}, and this Gridbox reads up to {PROJECT_VERSION}: "
        "upgrade Gridbox"
    )


def _contents(coco: dict[str, Any]) -> Contents:
    own = coco["gridbox"]
    labels = {label_name(category["name"]): int(category["id"]) for category in coco["categories"]}
    photos = [*_checked_photos(coco, labels), *map(Entry.model_validate, own["other_photos"])]
    return Contents(by_id(photos), labels, int(own["labels_edited"]), list(map(str, own["notes"])))


def _checked_photos(coco: dict[str, Any], labels: dict[str, int]) -> list[Entry]:
    names, boxes = {index: label for label, index in labels.items()}, defaultdict(list)
    for item in coco["annotations"]:
        x, y, width, height = item["bbox"]
        xyxy = (x, y, round(x + width, 6), round(y + height, 6))
        boxes[item["image_id"]].append(
            Box(xyxy=xyxy, label=names[item["category_id"]], ignored=bool(item.get("iscrowd")))
        )
    return [
        Entry(
            file=image["file_name"],
            width=image["width"],
            height=image["height"],
            boxes=tuple(boxes[image["id"]]),
            checked=True,
            **{"name": image["file_name"], **image.get("gridbox", {})},
        )
        for image in coco["images"]
    ]
