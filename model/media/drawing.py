"""Boxes, the grid and the objectness heat map, drawn on an RGB image in place."""

import colorsys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

HEAT = (255, 235, 0)
# Pillow's own font has Latin letters only. These come with Linux, macOS and Windows.
SYSTEM_FONTS = ("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "arial.ttf", "msyh.ttc")


def label_color(label: str) -> str:
    """Return a light colour for a label, the same in every picture and on the page."""
    hue = zlib.crc32(label.encode(errors="replace")) * 0.618034 % 1
    return "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, 0.62, 0.95)).hex()


def draw_boxes(
    image: Image.Image,
    boxes: Sequence[Sequence[float]],
    labels: Sequence[str],
    scores: Sequence[float] | None = None,
) -> None:
    """Draw xyxy pixel boxes with captions. The first box ends up on top."""
    pen = ImageDraw.Draw(image)
    line, size = max(2, max(image.size) // 320), max(11, max(image.size) // 48)
    for box, label in zip(reversed(boxes), reversed(labels), strict=True):
        pen.rectangle(tuple(box), outline=label_color(label), width=line)
    for index, label in reversed(list(enumerate(labels))):
        caption = " ".join(label.split()) + ("" if scores is None else f" {scores[index]:.2f}")
        font = _font(label, size)
        width, height = pen.textlength(caption, font) + 2 * line, size * 1.3
        x, y = max(0, min(boxes[index][0], image.width - width)), max(0, boxes[index][1] - height)
        pen.rectangle((x, y, x + width, y + height), fill=label_color(label))
        pen.text((x + line, y + height / 2), caption, fill="black", font=font, anchor="lm")


def draw_grid(image: Image.Image, objectness: np.ndarray, lines: bool = True, heat: bool = True) -> None:
    """Draw the S x S grid, and tint each cell by its (S, S) objectness."""
    if heat:
        mask = Image.fromarray((objectness * 220).astype(np.uint8))
        image.paste(HEAT, mask=mask.resize(image.size, Image.Resampling.NEAREST))
    if lines:
        pen, thickness = ImageDraw.Draw(image, "RGBA"), max(1, max(image.size) // 1000)
        for step in np.linspace(0, 1, len(objectness) + 1)[1:-1]:
            x, y = step * image.width, step * image.height
            pen.line((x, 0, x, image.height), fill=(255, 255, 255, 110), width=thickness)
            pen.line((0, y, image.width, y), fill=(255, 255, 255, 110), width=thickness)


@lru_cache(maxsize=256)
def _font(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return the first font that has all the letters of `text`."""
    for name in () if text.isascii() else SYSTEM_FONTS:
        with suppress(OSError):
            font = ImageFont.truetype(name, size)
            missing = bytes(font.getmask("\U0010ffff"))
            if all(bytes(font.getmask(letter)) != missing for letter in text):
                return font
    return ImageFont.load_default(size)
