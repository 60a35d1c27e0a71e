"""Samples of more than 8 bits, brought down to 8.

Cameras put 10, 12 or 14 bits into 16-bit files without scaling them, so a file's type does not tell which
value is white. What the file states about that comes first; otherwise the samples tell.
"""

import struct
import sys
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
FULL_RANGE = WHITES[-1]

# Pillow keeps the high byte of a 16-bit colour sample. Told the other byte order, it keeps the low one.
_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B" if sys.byteorder == "little" else "16L"}
_GREY_AND_ALPHA = "LA;16B"  # has no other order, but its four bytes can be read as four channels


@dataclass(frozen=True)
class Stated:
    """What a file says about its depth."""

    max_value: int = 0
    significant_bits: int | None = None


def array_to_8_bits(samples: np.ndarray, stated: Stated | None = None) -> np.ndarray:
    """Scale (H, W) grey, (H, W, 3) RGB or (H, W, 4) RGBA samples of any type to uint8."""
    if samples.dtype == np.uint8:
        return samples
    channels = np.atleast_3d(np.nan_to_num(samples, posinf=0))
    colour, alpha = channels[..., :3], channels[..., 3:]
    white = _white(colour, stated or Stated())
    scaled = channels.astype(np.float32)
    scaled[..., :3] *= 255 / white
    if alpha.size:  # beside 12-bit colour, some writers make 4,095 opaque and others 65,535
        scaled[..., 3:] *= 255 / max(white, float(alpha.max()))
    return scaled.clip(0, 255, out=scaled).round().astype(np.uint8).reshape(samples.shape)


def is_deep(image: Image.Image) -> bool:
    """Tell whether an image has more than 8 bits a sample. For colour, ask before it is loaded."""
    if image.mode.startswith(("I", "F")):
        return True
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return False
    return any(";16" in _raw_mode(tile) for tile in getattr(image, "tile", ()))


def image_to_8_bits(image: Image.Image) -> Image.Image:
    """Return the pixels of a deep image as an 8-bit image."""
    stated = _stated(image)
    samples = _colour_samples(image) if image.mode in ("RGB", "RGBA") else _grey_samples(image)
    result = Image.fromarray(array_to_8_bits(samples, stated))
    if (transparent := image.info.get("transparency")) is not None:
        result.putalpha(Image.fromarray((np.atleast_3d(samples) != transparent).any(axis=2)))
    return result


def _white(colour: np.ndarray, stated: Stated) -> float:
    """Return the value that stands for white in (H, W, C) samples."""
    brightest = colour.max(axis=2).ravel()
    hot_pixels = min(16 + brightest.size // 100_000, brightest.size // 20)
    peak = float(np.partition(brightest, -1 - hot_pixels)[-1 - hot_pixels])
    if bits := stated.significant_bits:  # the standard asks for scaled samples, but not every writer obeys
        is_scaled = peak >= 2**bits or _is_widened(colour[colour <= peak], bits)
        return FULL_RANGE if is_scaled else 2**bits - 1
    needed = max(peak, stated.max_value)
    if needed < 2:  # a mask, or floats from 0 to 1, which filters overshoot
        return 1
    if colour.dtype.kind == "u" and needed <= FULL_RANGE and _is_widened(colour[colour <= peak], 8):
        return FULL_RANGE
    return next((white for white in WHITES if needed <= white * 1.01), needed)


def _is_widened(samples: np.ndarray, bits: int) -> bool:
    """Tell whether 16-bit samples were scaled up from `bits`: their spare bits then hold no detail."""
    spare = samples % 2 ** (16 - bits)
    return bool((spare <= (samples >> bits) + 1).all())  # zeros, or the top bits again, rounded


def _stated(image: Any) -> Stated:
    if image.format == "PNG" and image.fp and (bits := _significant_bits(image.fp)):
        return Stated(significant_bits=bits)
    tags = getattr(image, "tag_v2", {})
    if max_values := tags.get(ExifTags.Base.MaxSampleValue):
        return Stated(max_value=int(np.max(max_values)))
    if tags.get(ExifTags.Base.BitsPerSample) == (12,):
        return Stated(max_value=4095)
    has_profile = image.info.get("icc_profile") or "srgb" in image.info
    if has_profile and image.mode not in ("I", "F"):  # a developed photo, not a sensor's counts
        return Stated(max_value=FULL_RANGE)
    return Stated()


def _significant_bits(png: IO[bytes]) -> int | None:
    """Read the sBIT chunk, which Pillow skips."""
    png.seek(8)
    while True:
        length, kind = struct.unpack(">I4s", png.read(8))
        if kind == b"sBIT":
            return min(ord(png.read(1)), 16)
        if kind in (b"IDAT", b"IEND"):
            return None
        png.seek(length + 4, 1)


def _grey_samples(image: Image.Image) -> np.ndarray:
    # Loading a TIFF removes its orientation tag, which the caller has yet to read.
    return np.asarray(reopened(image) if image.format == "TIFF" and is_unloaded(image) else image)


def _colour_samples(image: Any) -> np.ndarray:
    """Decode a 16-bit colour file twice, for the high bytes and for the low ones."""
    raw_modes = [_raw_mode(tile) for tile in image.tile]
    if raw_modes == [_GREY_AND_ALPHA]:
        return _decoded(image, ["RGBA"]).view(">u2")[..., [0, 0, 0, 1]]
    high = _decoded(image, raw_modes)
    low = _decoded(image, [mode[:-3].upper() + _OTHER_ORDER[mode[-3:]] for mode in raw_modes])
    return high.astype(np.uint16) << 8 | low


def _decoded(image: Any, raw_modes: list[str]) -> np.ndarray:
    twin = reopened(image)
    twin.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile, mode in zip(image.tile, raw_modes, strict=True)
    ]
    return np.asarray(twin)


def is_unloaded(image: Image.Image) -> bool:
    return bool(getattr(image, "tile", None))


def reopened(image: Any) -> Any:
    """Open an image's file again, at the same page."""
    twin = Image.open(image.fp, formats=[image.format])
    twin.seek(image.tell())
    return twin


def _raw_mode(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else tile.args[0]
