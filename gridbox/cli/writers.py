"""Detections as label files that `gridbox train` reads back. Each is written as a stream."""

import csv
import json
import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import yaml

from gridbox.model.config import Config
from gridbox.model.files import replacing
from gridbox.model.inference.detections import Detections
from gridbox.model.network.boxes import convert_boxes, to_normalized
from gridbox.train.data.formats.coco import coco_annotation


class Writer:
    """Its file appears when the work ends, or is stopped by Ctrl-C, and never half written."""

    names: tuple[str, ...]  # what it writes in the folder, its own file first

    def __init__(self, folder: Path, config: Config) -> None:
        self.folder, self.config, self.count = folder, config, 0
        self.paths = [folder / name for name in self.names]

    def __enter__(self) -> Self:
        self.stack = ExitStack()
        draft = self.stack.enter_context(replacing(self.paths[0]))
        self.file = self.stack.enter_context(open(draft, "w", encoding="utf-8", errors="replace", newline=""))
        self.begin()
        return self

    def __exit__(self, *_: object) -> None:
        with self.stack:
            self.end()

    def begin(self) -> None: ...

    def add(self, found: Detections, name: Path, position: dict[str, float]) -> None:
        """Add one image, which `name` tells from the others, or a video's frame at `position`."""
        raise NotImplementedError

    def end(self) -> None: ...

    def ids(self, first: int) -> dict[str, int]:
        """Return the training data's own label ids if it had any, else count from `first`."""
        own = self.config.label_ids
        usable = len({own[label] for label in self.config.labels if label in own}) == len(self.config.labels)
        return {label: own[label] if usable else n for n, label in enumerate(self.config.labels, start=first)}

    def link(self, found: Detections) -> str:
        """Return the image's path as seen from the label file."""
        path = os.path.realpath(str(found.name))
        with suppress(ValueError):  # on Windows, there is none to another drive
            path = os.path.relpath(path, self.folder.resolve())
        return Path(path).as_posix()


class JsonWriter(Writer):
    names = ("detections.json",)

    def begin(self) -> None:
        self.file.write("[")

    def add(self, found: Detections, name: Path, position: dict[str, float]) -> None:
        entry = found.to_dict() | position | {"image": self.link(found)}
        self.file.write(("," if self.count else "") + "\n" + json.dumps(entry))
        self.count += 1

    def end(self) -> None:
        self.file.write("\n]\n")


class CocoWriter(Writer):
    names = ("coco.json",)

    def begin(self) -> None:
        self.categories, self.box_count = self.ids(first=1), 0
        self.annotations = self.stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        categories = [{"id": index, "name": label} for label, index in self.categories.items()]
        self.file.write(f'{{"info": {{}}, "categories": {json.dumps(categories)}, "images": [')

    def add(self, found: Detections, name: Path, position: dict[str, float]) -> None:
        self.count += 1
        image = {
            "id": self.count,
            "file_name": self.link(found),
            "width": found.width,
            "height": found.height,
        }
        self.file.write(("," if self.count > 1 else "") + "\n" + json.dumps(image))
        for item in found.to_dict()["detections"]:
            self.box_count += 1
            category = self.categories[item["label"]]
            annotation = coco_annotation(
                self.box_count, self.count, category, item["box"], score=item["score"]
            )
            self.annotations.write(("," if self.box_count > 1 else "") + "\n" + json.dumps(annotation))

    def end(self) -> None:
        self.file.write('\n], "annotations": [')
        self.annotations.seek(0)
        shutil.copyfileobj(self.annotations, self.file)
        self.file.write("\n]}\n")


class CsvWriter(Writer):
    names = ("detections.csv",)

    def begin(self) -> None:
        self.rows = csv.writer(self.file)
        self.file.write("\ufeff")  # without it, Excel misreads UTF-8
        self.rows.writerow(["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", "score"])

    def add(self, found: Detections, name: Path, position: dict[str, float]) -> None:
        image = [_guarded(self.link(found)), found.width, found.height]
        rows = [
            [_guarded(item["label"]), *item["box"], item["score"]] for item in found.to_dict()["detections"]
        ]
        self.rows.writerows(image + row for row in rows or [[""] * 6])


class YoloWriter(Writer):
    """The format finds an image by its label file's name, so the images are copied too."""

    names = ("data.yaml", "labels", "images")

    def begin(self) -> None:
        self.classes = self.ids(first=0)
        names = {index: label for label, index in self.classes.items()}
        yaml.safe_dump({"train": "images", "val": "images", "names": names}, self.file, allow_unicode=True)

    def add(self, found: Detections, name: Path, position: dict[str, float]) -> None:
        boxes = convert_boxes(to_normalized(found.boxes, found.width, found.height), "corners", "centroid")
        rows = [
            f"{self.classes[label]} {' '.join(f'{value:.6f}' for value in box)}\n"
            for label, box in zip(found.labels, boxes.tolist(), strict=True)
        ]
        with replacing(self.folder / "labels" / name.with_suffix(".txt")) as draft:
            draft.write_text("".join(rows))
        if not (self.folder / "images" / name).exists():
            with replacing(self.folder / "images" / name) as draft:
                shutil.copyfile(str(found.name), draft)


def _guarded(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


WRITERS: dict[str, type[Writer]] = {
    "json": JsonWriter,
    "coco": CocoWriter,
    "csv": CsvWriter,
    "yolo": YoloWriter,
}
