"""Tells a JPEG that lacks only its end marker from one that has lost pixels."""

import io
import re

from PIL import Image

START_OF_IMAGE, START_OF_SCAN, END_OF_IMAGE = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
# Arbitrary data behind each of the eight restart markers, so that a decoder reads it wherever it stopped.
_FILLER = b"".join(bytes([*range(254, 0, -1), 0xFF, 0xD0 + restart]) for restart in range(8))


def with_end_marker(content: bytes) -> Image.Image:
    """Open a JPEG that ends early, or raise OSError if more than its end marker is missing.

    Given the marker, a decoder silently makes up whatever is missing. The picture is whole only if it
    stays the same when other data comes before the marker.
    """
    content = content.removesuffix(END_OF_IMAGE[:1])
    plain, filled = (_open(content + ending + END_OF_IMAGE) for ending in (b"", _FILLER))
    if plain.tobytes() != filled.tobytes() or _finished_coefficients(content) < 64 * len(plain.getbands()):
        raise OSError("the file is cut short")
    return _open(content + END_OF_IMAGE)


def _open(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=["JPEG"])


def _finished_coefficients(content: bytes) -> int:
    """Count the coefficients whose last bit some scan holds: a progressive file can end between scans."""
    picture = content.rpartition(START_OF_IMAGE)[2]  # thumbnails come first
    count = 0
    for header in re.finditer(START_OF_SCAN + b"\0.(.)", picture, re.DOTALL):
        components = ord(header[1])
        first, last, bit_positions = picture[header.end() + 2 * components :][:3]
        if bit_positions & 0x0F == 0:
            count += components * (last - first + 1)
    return count
