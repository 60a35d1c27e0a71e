"""How the names of images and folders compare, whichever system or labelling tool wrote them."""

import os
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from gridbox.model.media.images import SUFFIXES

from .photos import split_name

IMAGE_FOLDERS = ("images", "jpegimages", "image", "img", "imgs", "photos")
# Words that say what kind of file a folder holds, not which photos.
_KIND_OF_FILE = re.compile(
    r"((jpeg)?image|img|photo|pic|picture|jpe?g|png|label|annotation|ann|instance|xml|json|txt|imageset|dataset)s?"
    r"|main|data|obj|default|yolo|coco"
)
# Label Studio puts eight hex digits before a file's name on upload, and again on export. A date is none.
_UPLOAD_PREFIX = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)(?=.)")


class Name(NamedTuple):
    """An image's path as a label file gives it."""

    folders: tuple[str, ...]
    stem: str
    suffix: str  # empty unless it is an image's


def plain(name: str) -> str:
    """Return a name without what systems and URLs change: case, accents' form, and percent-encoding."""
    return unicodedata.normalize("NFC", unquote(unquote(name))).casefold()


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def path_parts(path: str) -> list[str]:
    """Split a path from any system."""
    return [part for part in path.strip().replace("\\", "/").split("/") if part not in ("", ".", "..")]


def link_to(image: Path, folder: Path) -> str:
    """Return the image's path as a label file in `folder` states it."""
    path = os.path.realpath(image)
    with suppress(ValueError):  # on Windows, there is none to another drive
        path = os.path.relpath(path, folder.resolve())
    return Path(path).as_posix()


def parse_name(text: str) -> Name:
    """Split a path, a URL, or one of Label Studio's links."""
    if "?d=" in text:
        text = unquote(text.partition("?d=")[2])
    elif "://" in text:
        text = text.partition("://")[2].partition("/")[2].partition("?")[0]
    # Uploads lie in a folder of the server's, which says nothing about where they came from.
    *folders, name = path_parts(re.sub(r"^(.*/)?(data|media)/upload/(\d+/)?", "", text)) or [""]
    stem, dot, suffix = name.rpartition(".")
    if (dot + suffix).lower() in SUFFIXES:
        return Name(tuple(folders), stem, dot + suffix)
    return Name(tuple(folders), name, "")


def without_prefixes(stem: str) -> list[str]:
    """Return what a plain stem was before each of Label Studio's prefixes."""
    prefix = _UPLOAD_PREFIX.match(stem)
    return [stem[prefix.end() :], *without_prefixes(stem[prefix.end() :])] if prefix else []


def as_uploaded(stem: str) -> str:
    """Return a plain stem as Label Studio stores it, with no spaces and little punctuation."""
    return re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))


@lru_cache(maxsize=4096)
def folder_tags(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Return what sets these folders apart: `labels/valid/north` and `val_images/North` give the same."""
    tags = []
    for folder in folders:
        words = re.findall(r"[^\W\d_]+|\d+", plain(folder))
        tags.append(" ".join(split_name(word) or word for word in words if not _KIND_OF_FILE.fullmatch(word)))
    return tuple(filter(None, tags))


@lru_cache(maxsize=4096)
def split_of(folders: tuple[str, ...]) -> str | None:
    """Return the split that the innermost of these names stands for, if any does."""
    return next(filter(None, map(split_name, reversed(folders))), None)


def swapped(folder: Path, old: str, new: str) -> Path | None:
    """Return the path with `new` in place of its last `old`."""
    for index in reversed(range(len(folder.parts))):
        if folder.parts[index].lower() == old:
            return Path(*folder.parts[:index], new, *folder.parts[index + 1 :])
    return None
