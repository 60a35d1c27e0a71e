"""The one image loader: any usual file, PIL image or array becomes upright 8-bit RGB."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

ImageSource = str | os.PathLike[str] | Image.Image | np.ndarray

MAX_PIXELS = 120_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
SUFFIXES = frozenset(
    f".{name}" for name in "jpg jpeg jpe jfif png webp tif tiff bmp gif avif heic heif".split()
)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Header(NamedTuple):
    """The upright size of a photo, and the EXIF orientation that leads there."""

    width: int
    height: int
    orientation: int


def read_header(source: ImageSource) -> Header:
    """Return a photo's size and orientation, as a rule without decoding its pixels."""
    with _opened(source) as image:
        return _header(image)


def load_image(source: ImageSource) -> Image.Image:
    """Return the upright RGB photo at full size, without its metadata."""
    return load_reduced(source)[0]


def load_reduced(source: ImageSource, side: int | None = None) -> tuple[Image.Image, Header]:
    """Return the upright RGB photo, shrunk 2, 4 or 8 times if both sides keep `side` pixels.

    A JPEG file decodes several times quicker that way. Every other source is shrunk by the same
    factor, so that all forms of one photo agree.
    """
    with _opened(source) as image:
        header = _header(image)
        factor = next((f for f in (8, 4, 2) if side and min(image.size) >= side * f), 1)
        wanted = (image.width // factor, image.height // factor)
        if factor > 1 and image is not source and image.draft(None, wanted):
            factor = 1
        image.load()
        turn = _TURNS.get(_orientation(image))  # after loading: Pillow turns a TIFF by itself
        rgb = _to_rgb(image).reduce(factor)  # always a copy, with no tie to the file
        upright = rgb if turn is None else rgb.transpose(turn)
        upright.info = {}
        return upright, header


def visible_files(folder: Path) -> list[Path]:
    """List the files under a folder, in order, without those that an operating system adds."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX", "$RECYCLE", "@eaDir"))
            and os.path.realpath(os.path.join(parent, name)) not in seen
        )
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return files


@contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    if isinstance(source, np.ndarray):
        yield _checked(_from_array(source))
        return
    if isinstance(source, Image.Image):
        yield _checked(source)
        return
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"expected a path, a PIL image or an RGB array, got {type(source).__name__}")
    if "HEIF" not in Image.OPEN:
        pillow_heif.register_heif_opener()
    with open(source, "rb") as file:
        try:
            yield _checked(Image.open(file, formats=FORMATS))
        except UnidentifiedImageError as error:
            raise ValueError(f"{source}: not an image that Gridbox reads ({', '.join(FORMATS)})") from error
        except Image.DecompressionBombError as error:
            raise ValueError(f"{source}: over the limit of {MAX_PIXELS:,} pixels") from error
        except (OSError, SyntaxError, EOFError, RuntimeError, ValueError) as error:
            raise ValueError(f"{source}: cannot read this image: {error}") from error


def _checked(image: Image.Image) -> Image.Image:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise ValueError(f"{image.width} x {image.height} is outside the limit of 1 to {MAX_PIXELS:,} pixels")
    return image


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _header(image: Image.Image) -> Header:
    orientation = _orientation(image)
    width, height = image.size
    if orientation in (5, 6, 7, 8) and image.format != "TIFF":
        width, height = height, width
    return Header(width, height, orientation)


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or not array.size:
        raise ValueError(f"expected an array of height x width x 3, got the shape {array.shape}")
    return Image.fromarray(_to_8_bits(array))


def _to_8_bits(array: np.ndarray) -> np.ndarray:
    """Scale by the smallest usual depth that holds the data: 12-bit cameras save 16-bit files."""
    if array.dtype == np.uint8:
        return array
    values = np.nan_to_num(array.astype(np.float32), copy=False, posinf=0)
    peak = float(values.max())
    white = next((top for top in (1, 255, 1023, 4095, 16383, 65535) if peak <= top * 1.01), peak)
    values *= 255 / white
    return values.clip(0, 255, out=values).round().astype(np.uint8)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
