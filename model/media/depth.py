"""Samples of more than 8 bits, brought down to 8.

Cameras put 10, 12 or 14 bits into 16-bit files without scaling them, so a file's type does not tell which
value is white. What the file states about that comes first; otherwise the samples tell.
"""

import struct
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from .samples import read_samples

WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
FULL_RANGE = WHITES[-1]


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


def image_to_8_bits(image: Image.Image) -> Image.Image:
    """Return the pixels of a deep image as an 8-bit image."""
    stated = _stated(image)
    samples = read_samples(image)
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
    if max_values := tags.get(Tag.MaxSampleValue):
        return Stated(max_value=int(np.max(max_values)))
    if tags.get(Tag.BitsPerSample) == (12,):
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
