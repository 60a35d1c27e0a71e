"""Recognises a dataset's label files, pairs them with their images, and counts what it mended."""

import atexit
import os
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from gridbox.model.config import MAX_LABEL_LENGTH, MAX_LABELS
from gridbox.model.media.images import read_header, visible_files

from .archive import unpack
from .finder import ImageFinder, is_image, plain
from .formats.json_formats import read_json
from .formats.records import Record
from .formats.tables import read_table
from .formats.xml_formats import read_xml
from .formats.yolo import Project, read_projects, read_yolo
from .layout import Splitter, files_of_splits, images_beside, project_splits
from .mending import mend
from .photos import UNLISTED, Dataset, count_labels

READERS = {".xml": read_xml, ".json": read_json, ".jsonl": read_json, ".csv": read_table, ".tsv": read_table}
# An image that is labelled twice takes the labels of the format that comes first here.
FORMATS = ("Pascal VOC", "COCO", "CVAT", "LabelMe", "Label Studio", "CSV", "YOLO", "Gridbox JSON")


def read_dataset(
    data: str | os.PathLike[str], images: str | os.PathLike[str] | None = None, *, confined: bool = False
) -> Dataset:
    """Read a folder, a label file or a zip. `images` is their folder, if they lie somewhere else.

    A `confined` dataset, which a zip always is, can refer to no file outside itself.
    """
    for path in (data, images):
        if path is not None and not Path(path).expanduser().exists():
            raise FileNotFoundError(f"{path}: no such file or folder")
    source = _absolute(data)
    if source.suffix.lower() == ".zip" and source.is_file():
        folder = Path(tempfile.mkdtemp(prefix="gridbox-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        unpack(source, folder)
        source, confined = folder, True

    root = source if source.is_dir() else source.parent
    files = visible_files(root)
    is_project = source.suffix.lower() in (".yaml", ".yml", ".data", ".names")
    label_files = files if source.is_dir() or is_project else [source]
    projects = []
    if any(file.suffix.lower() == ".txt" for file in label_files) or is_project:
        projects = read_projects([source] if is_project else []) or read_projects(files)
        if not projects and not confined:  # one split's folder, with data.yaml further up
            projects = read_projects(
                [f for parent in root.parents[:2] for f in sorted(parent.glob("*.y*ml"))]
            )
            projects = [Project(each.file, each.names, keypoints=each.keypoints) for each in projects]
    named_splits = project_splits(projects, files, confined)
    outside = files_of_splits(named_splits, root)

    pictures = visible_files(_absolute(images)) if images else files + outside
    if not any(map(is_image, pictures)) and not confined and not images:
        pictures = images_beside(root)
    finder = ImageFinder(pictures, confined)
    notes: Counter[str] = Counter()
    pairs = _pair(label_files + outside, projects, finder, notes)
    if not pairs:
        raise ValueError(
            f"{data}: found no labels. Give the folder that holds images and labels, in one of "
            f"these formats: {', '.join(FORMATS)}"
        )
    if source.is_dir() or is_project:
        notes["images with no label file or entry, left out"] = len(finder.images.keys() - pairs.keys())
    return _assemble(pairs, Splitter(root, label_files, named_splits, finder), notes)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _pair(
    files: Sequence[Path], projects: Sequence[Project], finder: ImageFinder, notes: Counter[str]
) -> dict[Path, tuple[str, Record]]:
    """Return each labelled image with its format and its record."""
    records: dict[str, list[Record]] = defaultdict(list)
    for file in files:
        if (reader := READERS.get(file.suffix.lower())) and (read := reader(file)):
            records[read[0]] += read[1]
    pairs: dict[Path, tuple[str, Record]] = {}
    lost = []

    def yolo_records() -> Iterator[Record]:
        """A text file is labels if an image that has none yet, or its folder's name, says so."""
        for file in files:
            if file.suffix.lower() == ".txt" and all(file != project.file for project in projects):
                image = finder.find([file.stem], file)
                if image not in pairs and (image or "labels" in map(plain, file.parts[-3:-1])):
                    yield read_yolo(file, projects)

    for name in FORMATS:
        for record in yolo_records() if name == "YOLO" else records[name]:
            image = finder.find(record.names, record.file)
            if image is None:
                lost.append(record)
            elif image in pairs:
                notes["second copies of an image's labels, skipped"] += 1
            else:
                pairs[image] = (name, record)
    if lost and not pairs:
        raise FileNotFoundError(
            f"{lost[0].file}: its image {lost[0].names[0]} was not found, nor was any other; "
            "give their folder with --images"
        )
    if lost:
        notes[f"labels whose image is missing (such as {lost[0].names[0]}), left out"] = len(lost)
    return pairs


def _assemble(pairs: dict[Path, tuple[str, Record]], splitter: Splitter, notes: Counter[str]) -> Dataset:
    photos, ids, tables = [], dict[str, int](), {}
    for image, (_, record) in sorted(pairs.items()):
        photos.append(mend(record, image, read_header(image), splitter.split(image, record), notes))
        tables[id(record.label_ids)] = record.label_ids  # a COCO file's records share one table
    for table in tables.values():
        ids = table | ids
    labels = sorted(count_labels(photos), key=lambda label: (ids.get(label, 0), label))
    if len(labels) > MAX_LABELS or any(len(label) > MAX_LABEL_LENGTH for label in labels):
        raise ValueError(
            f"the data has {len(labels)} labels, the longest of {max(map(len, labels))} letters; "
            f"the limits are {MAX_LABELS} labels and {MAX_LABEL_LENGTH} letters"
        )
    notes["labels that differ from another only in case, kept apart"] = len(labels) - len(
        set(map(plain, labels))
    )
    notes["images that no split's list names, not trained on"] = sum(p.split == UNLISTED for p in photos)
    formats = " and ".join(dict.fromkeys(name for name, _ in pairs.values()))
    return Dataset(photos, labels, {label: ids[label] for label in labels if label in ids}, formats, +notes)
