"""Reads samples of more than 8 bits whole. Pillow itself does that only for grey images."""

import io
import sys
from typing import Any

import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

# Pillow keeps the high byte of a 16-bit colour sample. Told the other byte order, it keeps the low one.
_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}
_GREY_AND_ALPHA = "LA;16B"  # has no other order, but its four bytes can be read as four channels
_SEPARATE_PLANES, _BLACK_IS_ZERO = 2, 1  # TIFF's codes
_PLANE_TAGS = {
    *(Tag.ImageWidth, Tag.ImageLength, Tag.Orientation, Tag.Compression, Tag.Predictor),
    *(Tag.RowsPerStrip, Tag.TileWidth, Tag.TileLength),
}


def is_deep(image: Any) -> bool:
    """Tell whether an image has more than 8 bits a sample. For colour, ask before it is loaded."""
    if image.mode.startswith(("I", "F")):
        return True
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return False
    if not is_unloaded(image):
        return False
    return _tags(image).get(Tag.BitsPerSample, (8,))[0] == 16 or ";16" in _raw_mode(image.tile[0])


def read_samples(image: Image.Image) -> np.ndarray:
    """Return a deep image's (H, W) grey, (H, W, 3) RGB or (H, W, 4) RGBA samples."""
    if image.mode not in ("RGB", "RGBA"):
        # Loading a TIFF removes its orientation tag, which the caller has yet to read.
        return np.asarray(reopened(image) if image.format == "TIFF" and is_unloaded(image) else image)
    if _tags(image).get(Tag.PlanarConfiguration) == _SEPARATE_PLANES:
        return np.dstack([_tiff_plane(image, channel) for channel in range(len(image.mode))])
    return _interleaved(image)


def is_unloaded(image: Image.Image) -> bool:
    return bool(getattr(image, "tile", None))


def reopened(image: Any) -> Any:
    """Open an image's file again, at the same page."""
    twin = Image.open(image.fp, formats=[image.format])
    twin.seek(image.tell())
    return twin


def _interleaved(image: Any) -> np.ndarray:
    """Decode a 16-bit colour file twice, for the high bytes and for the low ones."""
    raw_modes = [_raw_mode(tile) for tile in image.tile]
    if raw_modes == [_GREY_AND_ALPHA]:
        return _decoded(image, ["RGBA"]).view(">u2")[..., [0, 0, 0, 1]]
    high = _decoded(image, raw_modes)
    low = _decoded(image, [mode[:-3].upper() + _OTHER_ORDER[mode[-3:]] for mode in raw_modes])
    return high.astype(np.uint16) << 8 | low


def _tiff_plane(image: Any, channel: int) -> np.ndarray:
    """Decode one of a TIFF's separate planes, by putting the directory of a grey TIFF before the file."""
    tags, grey = image.tag_v2, TiffImagePlugin.ImageFileDirectory_v2(prefix=image.tag_v2.prefix)
    for tag in _PLANE_TAGS & set(tags):
        grey[tag] = tags[tag]
    grey[Tag.BitsPerSample], grey[Tag.PhotometricInterpretation] = 16, _BLACK_IS_ZERO
    for tag in {Tag.StripOffsets, Tag.StripByteCounts, Tag.TileOffsets, Tag.TileByteCounts} & set(tags):
        count = len(tags[tag]) // tags[Tag.SamplesPerPixel]
        grey[tag] = tags[tag][channel * count : (channel + 1) * count]
    if Tag.TileOffsets in grey:
        # Saving moves the offsets of strips past the directory, but not those of tiles.
        shift = grey.save(io.BytesIO())
        grey[Tag.TileOffsets] = tuple(offset + shift for offset in grey[Tag.TileOffsets])
    file = io.BytesIO()
    grey.save(file)
    image.fp.seek(0)
    file.write(image.fp.read())
    return np.asarray(Image.open(file, formats=["TIFF"]))


def _decoded(image: Any, raw_modes: list[str]) -> np.ndarray:
    twin = reopened(image)
    twin.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile, mode in zip(image.tile, raw_modes, strict=True)
    ]
    return np.asarray(twin)


def _raw_mode(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else tile.args[0]


def _tags(image: Image.Image) -> Any:
    return getattr(image, "tag_v2", {})
