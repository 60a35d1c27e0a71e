"""The JSON that `gridbox detect` prints and writes: an object for each photo or frame."""

import json
from pathlib import Path
from typing import Any

from .records import Box, NotLabels, Record, label_name, reading, size_of
from .shapes import extent
from .writing import Result, Writer


def is_gridbox_json(entry: dict[str, Any]) -> bool:
    return entry.keys() >= {"image", "width", "height", "detections"}


def read_gridbox_json(path: Path, entries: list[Any]) -> list[Record]:
    records = []
    for position, entry in enumerate(entries, start=1):
        with reading(path, f"entry {position}"):
            if "frame" in entry:
                continue
            boxes = [Box(label_name(found["label"]), extent(found["box"])) for found in entry["detections"]]
            names, size = [str(entry["image"] or "")], size_of(entry["width"], entry["height"])
            records.append(
                Record("Gridbox JSON", path, names, boxes, size, model_labelled=True, upright=True)
            )
    if not records:
        raise NotLabels("files of model-labelled video frames")
    return records


class JsonWriter(Writer):
    file_name = "detections.json"

    def begin(self) -> None:
        self.file.write("[")
        self.separator = "\n"

    def add(self, result: Result, name: Path, link: str) -> None:
        self.file.write(self.separator + json.dumps({**result, "image": link}))
        self.separator = ",\n"

    def end(self) -> None:
        self.file.write("\n]\n")
