"""Where a dataset's files lie, and which split each image belongs to."""

import os
from collections.abc import Sequence
from pathlib import Path

from gridbox.model.media.images import visible_files

from .finder import IMAGE_FOLDERS, ImageFinder, is_image, path_parts, plain, shared_length
from .formats.records import Record, read_lines
from .formats.yolo import Project
from .photos import UNLISTED, split_name


def images_beside(root: Path) -> list[Path]:
    """Return the images near a folder that holds only labels, as `annotations/` does."""
    if twin := _swapped(root, "labels", "images"):
        return visible_files(twin)
    found = []
    for path in sorted(root.parent.iterdir()):
        if path.is_dir() and (plain(path.name) in IMAGE_FOLDERS or split_name(path.name)):
            found += visible_files(path)
        elif not path.name.startswith("."):
            found.append(path)
    return list(filter(is_image, found))


def project_splits(projects: Sequence[Project], files: Sequence[Path], confined: bool) -> dict[Path, str]:
    """Return the folders and list files that data.yaml names, each with its split.

    A path from another computer is matched to the local one that ends most like it.
    """
    places = {parent for file in files for parent in (file.parent, file.parent.parent)}
    places |= {file for file in files if split_name(file.stem)}
    splits: dict[Path, str] = {}
    for project in projects:
        root = project.file.parent
        local = sorted(place for place in places if place.is_relative_to(root))
        for split, entry in project.splits:
            ending = path_parts(entry)[::-1]
            lengths = {place: shared_length(place.relative_to(root).parts[::-1], ending) for place in local}
            longest = max(lengths.values(), default=0)
            matches = [place for place, length in lengths.items() if length == longest > 0]
            written = Path(os.path.normpath(root / project.base / entry))
            if written in local or (not confined and not matches and os.path.exists(written)):
                matches = [written]
            if len(matches) == 1 and splits.get(matches[0]) != "train":  # val is often train again
                splits[matches[0]] = split
    return splits


def files_of_splits(splits: dict[Path, str], root: Path) -> list[Path]:
    """Return the images and labels in the folders that data.yaml names outside its own."""
    outside = [place for place in splits if not place.is_relative_to(root)]
    twins = [twin for place in outside if (twin := _swapped(place, "images", "labels"))]
    return [file for folder in outside + twins for file in visible_files(folder)]


class Splitter:
    """Gives each image its split: from list files, else data.yaml, else the names of files and folders."""

    def __init__(
        self, root: Path, files: Sequence[Path], named: dict[Path, str], finder: ImageFinder
    ) -> None:
        self.root = root
        self.folders = {place: split for place, split in named.items() if place.is_dir()}
        lists = {
            file: split
            for file in files
            if file.suffix.lower() == ".txt"
            and (split := "train" if file.stem.lower() == "trainval" else split_name(file.stem))
            and file.parent.name.lower() not in ("layout", "segmentation", "action")  # VOC's other tasks
            and plain(file.stem) not in finder.by_stem
        } | {place: split for place, split in named.items() if place.is_file()}
        self.listed: dict[Path, str] = {}
        for file in sorted(lists, key=lambda each: (each.stem.lower() == "trainval", lists[each] != "train")):
            for line in read_lines(file):
                if image := finder.find([line, line.split()[0]], file):
                    self.listed.setdefault(image, lists[file])
        self.lists_training = "train" in self.listed.values()

    def split(self, image: Path, record: Record) -> str | None:
        if image in self.listed:
            return self.listed[image]
        for folder in image.parents:
            if folder in self.folders:
                return self.folders[folder]
        names = [record.file.stem] if record.shared_file else []
        for path in (record.file, image):
            if path.is_relative_to(self.root):
                names += reversed(path.parent.relative_to(self.root).parts)
        split = next(filter(None, map(split_name, names)), None)
        return UNLISTED if self.lists_training and split in (None, "train") else split


def _swapped(path: Path, old: str, new: str) -> Path | None:
    """Return the folder whose path has `new` in place of the last `old`, if there is one."""
    for index in reversed(range(len(path.parts))):
        if path.parts[index].lower() == old:
            twin = Path(*path.parts[:index], new, *path.parts[index + 1 :])
            return twin if twin.is_dir() else None
    return None
