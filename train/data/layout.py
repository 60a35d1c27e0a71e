"""Where a dataset's files lie, and which split each image belongs to."""

import operator
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from gridbox.model.media.images import visible_files

from .finder import ImageFinder
from .formats.records import LabelError, Record, read_lines
from .formats.yolo import Project
from .names import IMAGE_FOLDERS, is_image, path_parts, plain, split_of, swapped
from .photos import UNLISTED, split_name


def images_beside(root: Path) -> list[Path]:
    """Return the images near a folder that holds only labels, as `annotations/` does."""
    if (twin := swapped(root, "labels", "images")) and twin.is_dir():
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
    projects = [project for project in projects if project.splits]
    if not projects:
        return {}
    folders = set(map(Path, set(map(os.path.dirname, files))))
    places = folders | {folder.parent for folder in folders}
    places |= {file for file in files if split_name(file.stem)}
    drafts = [project.file.parent for project in projects if project.model_labelled]
    splits: dict[Path, str] = {}
    for project in projects:
        root = project.file.parent
        local = sorted(
            place
            for place in places
            if place.is_relative_to(root)
            and not any(place.is_relative_to(draft) for draft in drafts if root in draft.parents)
        )
        for split, entry in project.splits:
            ending = path_parts(entry)[::-1]
            lengths = {place: _shared_length(place.relative_to(root).parts[::-1], ending) for place in local}
            longest = max(lengths.values(), default=0)
            matches = [place for place, length in lengths.items() if length == longest > 0]
            written = Path(os.path.normpath(root / project.base / entry))
            if written in local or (not confined and not matches and os.path.exists(written)):
                matches = [written]
            if len(matches) == 1 and splits.get(matches[0]) != "train":  # val is often train again
                splits[matches[0]] = split
    return splits


def _shared_length(first: Iterable[str], second: Iterable[str]) -> int:
    """Count the leading names that two paths have in common."""
    return len(list(takewhile(bool, map(operator.eq, map(plain, first), map(plain, second)))))


def files_of_splits(splits: dict[Path, str], root: Path) -> list[Path]:
    """Return the images and labels in the folders that data.yaml names outside its own."""
    outside = [place for place in splits if not place.is_relative_to(root)]
    twins = [twin for place in outside if (twin := swapped(place, "images", "labels"))]
    return [file for folder in outside + twins for file in visible_files(folder)]


class Splitter:
    """Gives each image its split: from list files, else data.yaml, else its label file, else its folders."""

    def __init__(
        self, root: Path, files: Sequence[Path], named: dict[Path, str], finder: ImageFinder
    ) -> None:
        self.root = root
        self.folders = {place: split for place, split in named.items() if place.is_dir()}
        self.of_folder = cache(self._of_folder)
        self.lists = {
            file: split
            for file in files
            if file.suffix.lower() == ".txt"
            and (split := "train" if file.stem.lower() == "trainval" else split_name(file.stem))
            and file.parent.name.lower() not in ("layout", "segmentation", "action")  # VOC's other tasks
            and plain(file.stem) not in finder.by_stem
        } | {place: split for place, split in named.items() if place.is_file()}

        entries = []
        for file in sorted(
            self.lists, key=lambda f: (f.stem.lower() == "trainval", self.lists[f] != "train")
        ):
            with suppress(LabelError):  # not text, so not a list
                for line in read_lines(file):
                    entries.append(Record("list", file, list(dict.fromkeys([line, line.split()[0]]))))
        self.listed: dict[Path, str] = {}
        used = set()
        for match in finder.match(entries):
            self.listed.setdefault(match.image, self.lists[match.record.file])
            used.add(match.record.file)
        self.lists = {file: split for file, split in self.lists.items() if file in used}
        self.lists_training = "train" in self.listed.values()

    def split(self, image: Path, record: Record | None = None) -> str | None:
        if image in self.listed:
            return self.listed[image]
        by_project, by_image_folder = self.of_folder(os.path.dirname(image))
        if by_project:
            return by_project
        by_labels = record and (split_of((record.subset,)) or self.of_folder(os.path.dirname(record.file))[1])
        split = by_labels or by_image_folder
        return UNLISTED if self.lists_training and split in (None, "train") else split

    def _of_folder(self, path: str) -> tuple[str | None, str | None]:
        """Return the split that data.yaml gives a folder, and the one that its name gives it."""
        folder = Path(path)
        named = next((self.folders[each] for each in (folder, *folder.parents) if each in self.folders), None)
        return named, split_of(folder.relative_to(self.root).parts) if folder.is_relative_to(
            self.root
        ) else None
