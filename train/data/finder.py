"""Finds the image that a label file means, whatever became of its path, case or extension."""

import operator
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from gridbox.model.media.images import SUFFIXES

from .formats.records import LabelError
from .photos import split_name

IMAGE_FOLDERS = ("images", "jpegimages", "image", "img", "imgs", "photos")


def plain(name: str) -> str:
    """Return a name as it compares across systems: macOS and Windows differ in accents and case."""
    return unicodedata.normalize("NFC", name).casefold()


def path_parts(name: str) -> list[str]:
    """Split a path from any system."""
    return [part for part in name.strip().replace("\\", "/").split("/") if part not in ("", ".", "..")]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def shared_length(first: Iterable[str], second: Iterable[str]) -> int:
    """Count the leading names that two paths have in common."""
    return len(list(takewhile(bool, map(operator.eq, map(plain, first), map(plain, second)))))


class ImageFinder:
    """Unless `confined`, a path that leads to an image outside `files` is followed too."""

    def __init__(self, files: Iterable[Path], confined: bool) -> None:
        self.confined = confined
        self.images = dict.fromkeys(filter(is_image, files))
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self.by_stem[plain(image.stem)].append(image)

    def find(self, names: Sequence[str], label_file: Path) -> Path | None:
        """Return the image for the first of `names` that has one."""

        for name in names:
            if not (parts := path_parts(name)):
                continue
            written = Path(os.path.normpath(label_file.parent / name.strip().replace("\\", "/")))
            if written in self.images or (
                not self.confined and is_image(written) and os.path.isfile(written)
            ):
                return written
            stem = Path(parts[-1]).stem if is_image(Path(parts[-1])) else parts[-1]
            options = self.by_stem.get(plain(stem), [])
            if len(options) > 1:
                return _closest(options, parts, label_file)
            if options:
                return options[0]
        return None


def _closest(images: list[Path], parts: list[str], label_file: Path) -> Path:
    """Choose among images of one name, such as train/1.jpg and val/1.jpg."""
    splits = {split_name(name) for name in (*label_file.parts[-3:-1], label_file.stem)} - {None}

    def closeness(image: Path) -> tuple[int, ...]:
        folders = image.parent.parts
        return (
            shared_length(folders[::-1], parts[-2::-1]),
            shared_length(folders, label_file.parent.parts),
            shared_length(folders[::-1], label_file.parent.parts[::-1]),
            any(split_name(name) in splits for name in folders[-2:]),
            plain(image.name) == plain(parts[-1]),
            image.stem in parts[-1],
            image.parent == label_file.parent,
            plain(image.parent.name) in IMAGE_FOLDERS,
        )

    best, second = sorted(images, key=closeness, reverse=True)[:2]
    if closeness(best) == closeness(second) and best.read_bytes() != second.read_bytes():
        raise LabelError(
            f"{label_file}: {parts[-1]} could be {best} or {second}; rename one, or give --images"
        )
    return best
