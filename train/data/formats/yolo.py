"""YOLO text labels, in the layouts of Ultralytics, Roboflow and Darknet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from ..photos import split_name
from .records import Box, LabelError, Record, extent, label_name, number, read_lines, read_text, reading

NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels")


@dataclass
class Project:
    """What data.yaml, or a file of names, says about the label files at and below its folder."""

    file: Path
    names: dict[int, str]
    splits: list[tuple[str, str]] = field(default_factory=list)  # a split, and a path as written
    base: str = ""
    keypoints: bool = False


def read_projects(files: Sequence[Path]) -> list[Project]:
    """Return the projects among the files, those from YAML first."""
    projects = [_read_yaml(file) for file in files if file.suffix.lower() in (".yaml", ".yml")]
    for file in files:
        if file.suffix.lower() == ".names" or file.name.lower() in NAME_FILES:
            projects.append(Project(file, dict(enumerate(map(label_name, read_lines(file))))))
    return [project for project in projects if project]


def _read_yaml(path: Path) -> Project | None:
    # A Windows path in double quotes is a run of bad escapes to YAML.
    text = re.sub(r'"[A-Za-z]:\\[^"\n]*"', lambda match: match[0].replace("\\", "/"), read_text(path))
    try:
        data = yaml.load(text, yaml.BaseLoader)  # all strings, so that a label "no" is not False
    except yaml.YAMLError as error:
        raise LabelError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    data = {key.lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
    if "names" not in data:
        if path.stem.lower() in ("data", "dataset"):
            raise LabelError(f"{path}: it has no `names`, the list of class names")
        return None
    with reading(path):
        names = data["names"]
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
            raise ValueError("`names` must be a list of names, or map each class number to a name")
        splits = [
            (split, entry)
            for key, value in data.items()
            if (split := split_name(key))
            for entry in (value if isinstance(value, list) else [value])
            if entry and isinstance(entry, str)
        ]
        base = data["path"] if isinstance(data.get("path"), str) else ""
        return Project(
            path, {int(i): label_name(name) for i, name in pairs}, splits, base, "kpt_shape" in data
        )


def read_yolo(path: Path, projects: Sequence[Project]) -> Record:
    """Read one label file with the names of the nearest project. Without one, numbers are the names."""
    above = [project for project in projects if path.is_relative_to(project.file.parent)]
    project = max(above or projects, key=lambda each: len(each.file.parts), default=None)
    record = Record(path, [path.stem], normalized=True, shared_file=False)
    for line_number, line in enumerate(read_text(path).splitlines(), start=1):
        if not (cells := _cells(line)):
            continue
        with reading(path, f"line {line_number}"):
            index, *values = map(number, cells)
            if index < 0 or index % 1:
                raise ValueError(f"a row starts with a class number, got {cells[0]!r}")
            if project and index not in project.names:
                raise ValueError(
                    f"class {index:g} is not among the {len(project.names)} names in {project.file.name}"
                )
            label = project.names[int(index)] if project else str(int(index))
            record.label_ids[label] = int(index)
            record.boxes.append(Box(label, _box(values[:4] if project and project.keypoints else values)))
    return record


def _cells(line: str) -> list[str]:
    """Split on spaces, tabs or semicolons; commas separate too, unless they are decimal commas."""
    line = line.partition("#")[0]
    cells = line.replace(";", " ").split()
    if len(cells) >= 5 and not any(cell.startswith(",") or cell.endswith(",") for cell in cells):
        return cells
    return re.findall(r"[^\s,;]+", line)


def _box(values: list[float]) -> list[float]:
    if len(values) < 4:
        raise ValueError(f"expected a class and four numbers (x, y, width, height), got {len(values)}")
    # An odd number out at the end is a confidence or a track id.
    values = values[: len(values) // 2 * 2]
    if max(values) > 2:
        raise ValueError(f"YOLO coordinates run from 0 to 1, got {max(values):g}; divide by the image's size")
    if len(values) > 4:
        return extent(values)
    x, y, width, height = values
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
