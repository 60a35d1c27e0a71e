"""YOLO text labels, in the layouts of Ultralytics, Roboflow, Darknet and Label Studio."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from .records import Box, LabelError, Record, number, read_text, reading, starts_like
from .shapes import centered, extent
from .writing import Result, Writer
from .yolo_pose import are_poses

DRAFT_KEY = "model_labelled"  # in data.yaml
MAX_KEPT_ID = 2000  # above it, the classes that fill the gaps would swamp the real ones
# A class number and a coordinate, or any word and four numbers.
ROW_PATTERN = r"^\W?[ \t]*(\d+[ \t,;]+\d*[.,]\d|\S+([ \t,;]+-?[\d.]+){4})"


@dataclass(eq=False)
class Project:
    """What data.yaml, or a file of names, says about the label files at and below its folder."""

    file: Path
    names: dict[int, str]
    splits: list[tuple[str, str]] = field(default_factory=list)  # a split, and a path as written
    base: str = ""
    keypoints: bool = False
    model_labelled: bool = False
    upright: bool = False  # from a tool that applies EXIF rotation

    def covers(self, folder: Path) -> bool:
        if not folder.is_relative_to(self.file.parent):
            return False
        parts = folder.relative_to(self.file.parent).parts
        # Drafts may share their folder with other labels, which are not theirs to name.
        return not self.model_labelled or ("labels" in parts and parts[0] in ("labels", "images"))


class Row(NamedTuple):
    line: int
    class_id: int
    values: list[float]


def read_yolo(files: Iterable[Path], projects: Sequence[Project]) -> list[Record]:
    """Return a record for each text file that holds rows of numbers, or nothing at all."""

    @cache
    def nearest(folder: Path) -> Project | None:
        above = [project for project in projects if project.covers(folder)]
        options = above or [project for project in projects if not project.model_labelled]
        return max(options, key=lambda each: (len(each.file.parts), each.model_labelled), default=None)

    records = []
    by_project: dict[Project | None, dict[Record, list[Row]]] = defaultdict(dict)
    for file in files:
        record = Record("YOLO", file, [], sidecar=True)
        try:
            by_project[nearest(file.parent)][record] = _rows(file)
        except LabelError as error:
            if not in_labels_folder(file) and not starts_like(file, ROW_PATTERN):
                continue  # such as a caption beside its photo
            record.error = error
        records.append(record)

    for project, rows_of in by_project.items():
        all_values = (row.values for rows in rows_of.values() for row in rows)
        long_rows = [values for values in all_values if len(values) > 5 and max(values[:4]) <= 2]
        poses = (project is not None and project.keypoints) or are_poses(long_rows)
        for record, rows in rows_of.items():
            if poses is None and any(len(row.values) > 5 for row in rows):
                record.caveat = "files read as polygons that could be poses, which `kpt_shape` would tell"
            try:
                _add_boxes(record, rows, project, bool(poses))
            except LabelError as error:
                record.error = error
    return records


def in_labels_folder(file: Path) -> bool:
    return any(folder.lower() == "labels" for folder in file.parts[-3:-1])


def _rows(path: Path) -> list[Row]:
    rows = []
    for line_number, line in enumerate(read_text(path).splitlines(), start=1):
        if not (cells := _cells(line)):
            continue
        with reading(path, f"line {line_number}"):
            index, *values = map(number, cells)
            if index < 0 or index % 1:
                raise ValueError(f"a row starts with a class number, got {cells[0]!r}")
            if len(values) < 4:
                raise ValueError(
                    f"expected a class and four numbers (x, y, width, height), got {len(values)}"
                )
            rows.append(Row(line_number, int(index), values))
    return rows


def _cells(line: str) -> list[str]:
    """Split on spaces, tabs or semicolons; commas separate too, unless they are decimal commas."""
    line = line.partition("#")[0]
    cells = line.replace(";", " ").split()
    if len(cells) >= 5 and not any(cell.startswith(",") or cell.endswith(",") for cell in cells):
        return cells
    return re.findall(r"[^\s,;]+", line)


def _add_boxes(record: Record, rows: list[Row], project: Project | None, poses: bool) -> None:
    """Without a project, the class numbers are the names."""
    for line, class_id, values in rows:
        # An odd number out at the end is a confidence or a track id.
        coordinates = values[:4] if poses else values[: len(values) // 2 * 2]
        if max(coordinates) > 2:
            raise LabelError(
                f"{record.file}, line {line}: YOLO coordinates run from 0 to 1, got {max(coordinates):g}; "
                "divide by the image's size"
            )
        if project and class_id not in project.names:
            raise LabelError(
                f"{record.file}, line {line}: class {class_id} is not among the {len(project.names)} names "
                f"in {project.file.name}"
            )
        label = project.names[class_id] if project else str(class_id)
        record.label_ids[label] = class_id
        xyxy = centered(*coordinates) if len(coordinates) == 4 else extent(coordinates)
        record.boxes.append(Box(label, xyxy, normalized=True))
    scored = [len(row.values) % 2 == 1 and 0 < row.values[-1] < 1 for row in rows]
    record.model_labelled = (project is not None and project.model_labelled) or (bool(rows) and all(scored))
    record.upright = project is not None and project.upright


class YoloWriter(Writer):
    """The format finds an image by its label file's name, so the images are copied too."""

    file_name = "data.yaml"

    @classmethod
    def files(cls, names: Iterable[Path]) -> list[Path]:
        return [Path(cls.file_name), *(path for name in names for path in _image_and_labels(name))]

    def begin(self) -> None:
        self.classes = self.ids(first=0)
        if not all(0 <= index <= MAX_KEPT_ID for index in self.classes.values()):
            self.classes = {label: index for index, label in enumerate(self.labels)}
        # Ultralytics wants every number from 0. Filling the gaps keeps the training data's own numbers.
        names = {index: f"unused-{index}" for index in range(max(self.classes.values()))}
        names |= {index: label for label, index in self.classes.items()}
        project = {DRAFT_KEY: True, "train": "images", "val": "images", "names": names}
        yaml.safe_dump(project, self.file, allow_unicode=True)

    def add(self, result: Result, name: Path, link: str) -> None:
        width, height, rows = result["width"], result["height"], []
        for found in result["detections"]:
            x0, y0, x1, y1 = found["box"]
            box = (x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height
            rows.append(f"{self.classes[found['label']]} {' '.join(f'{value:.6f}' for value in box)}\n")
        image, labels = (self.folder / path for path in _image_and_labels(name))
        for path in (image, labels):
            path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(result["image"], image)
        labels.write_text("".join(rows), encoding="utf-8")


def _image_and_labels(name: Path) -> tuple[Path, Path]:
    """Ultralytics looks for labels at the image's path, with its last `images` folder replaced."""
    image = Path("images", name)
    before, _, after = f"/{image.as_posix()}".rpartition("/images/")
    return image, Path(before.lstrip("/"), "labels", after).with_suffix(".txt")
