"""What every format's reader returns, and the parsing that they share."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import webencodings

MAX_FILE_BYTES = 10**9


class Box(NamedTuple):
    label: str
    xyxy: Sequence[float]
    ignored: bool = False


@dataclass
class Record:
    """What a label file says about one image, before the image is found and the boxes are mended."""

    file: Path
    names: list[str]  # what the image may be called, likeliest first
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] = (0, 0)  # the image's width and height, if the file gives them
    normalized: bool = False
    label_ids: dict[str, int] = field(default_factory=dict)
    shared_file: bool = True  # the file labels many images, so its name may name their split
    skipped: int = 0  # shapes that have no area, such as points and lines


class LabelError(ValueError):
    """A label file that cannot be understood. The message names the file and the place."""


@contextmanager
def reading(path: Path, place: str = "") -> Iterator[None]:
    """Name the file, and the place in it, in any error that its content causes."""
    where = f"{path}, {place}" if place else str(path)
    try:
        yield
    except LabelError:
        raise
    except KeyError as error:
        raise LabelError(f"{where}: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise LabelError(f"{where}: {error}") from error


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LabelError(f"{path}: a label file may have at most {MAX_FILE_BYTES // 10**9} GB; split it")
    return path.read_bytes()


def read_text(path: Path) -> str:
    """Return UTF-8 text, or UTF-16 with a byte order mark."""
    try:
        return webencodings.decode(read_bytes(path), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise LabelError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """Return the lines that are not empty, without the space round them."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def number(value: Any) -> float:
    """Parse a finite number, with a decimal point or a decimal comma."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, TypeError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"expected a number, got {value!r:.40}")
    return result


def size_of(width: Any, height: Any) -> tuple[float, float]:
    """Parse a stated image size. It is only a hint, so anything unreadable counts as none."""
    try:
        return number(width), number(height)
    except ValueError:
        return 0, 0


def flag(value: Any) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def label_name(value: Any) -> str:
    """Return a label without stray spaces or control characters, and with its accents composed."""
    name = unicodedata.normalize(
        "NFC", re.sub(r"[\s\x00-\x1f]+", " ", "" if value is None else str(value))
    ).strip()
    if not name:
        raise ValueError("a box has no label")
    return name


def extent(coordinates: Sequence[Any]) -> list[float]:
    """Return the xyxy box round the points x, y, x, y, ..."""
    values = [number(value) for value in coordinates]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"expected two or more points, got {len(values)} numbers")
    return [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]


def turned(xyxy: Sequence[float], degrees: float, pivot: tuple[float, float]) -> Sequence[float]:
    """Return the extent of a box that is rotated clockwise round a point."""
    if not degrees:
        return xyxy
    center, turn = complex(*pivot), complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    corners = [(complex(x, y) - center) * turn + center for x in xyxy[::2] for y in xyxy[1::2]]
    return extent([part for corner in corners for part in (corner.real, corner.imag)])
