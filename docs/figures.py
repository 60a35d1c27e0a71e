"""Draws the figure in how-it-works.md with Gridbox's own code: python docs/figures.py"""

from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont

from gridbox import Detector
from gridbox.model import BoxCodec, grid_anchors, to_normalized, to_pixels
from gridbox.model.media.drawing import draw_grid

HERE = Path(__file__).parent
SIDE, GRID, CELL = 448, 7, 4 * 7 + 2
BOX = torch.tensor([80.0, 120, 240, 400])
FONT = ImageFont.load_default(16)


def encoding_panel(anchor_size: tuple[float, float] | None, codecs: list[BoxCodec]) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), "#283044")
    draw_grid(image, torch.zeros(GRID, GRID).numpy(), heat=False)
    pen, anchor = ImageDraw.Draw(image), grid_anchors(GRID, anchor_size)[CELL]
    x0, y0, x1, y1 = to_pixels(anchor, SIDE, SIDE).tolist()
    left, top, right, bottom = BOX.tolist()
    pen.rectangle((x0, y0, x1, y1), outline="#ffeb00", width=3)
    pen.rectangle((left, top, right, bottom), outline="#43f9e3", width=3)
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    across = [(left, y, right, y), (x, top, x, bottom)]
    for line in [(x0, y0, left, top), (x1, y1, right, bottom)] if anchor_size else across:
        pen.line(line, fill="white", width=3)
    for row, codec in enumerate(codecs):
        values = codec.encode(to_normalized(BOX, SIDE, SIDE), anchor).tolist()
        text = f"{codec.encoding}: " + ", ".join(f"{value:.3f}" for value in values)
        pen.text((12, 10 + 24 * row), text, font=FONT, stroke_width=4, stroke_fill="#283044")
    return image


panels = [
    Detector.from_pretrained().detect(HERE.parent / "examples/astronaut.jpg").draw(grid=True),
    encoding_panel(None, [BoxCodec("ltrb")]),
    encoding_panel((0.25, 0.35), [BoxCodec("centroid"), BoxCodec("corners"), BoxCodec("minmax")]),
]
figure = Image.new("RGB", (3 * SIDE + 16, SIDE), "white")
for place, panel in enumerate(panels):
    figure.paste(panel.resize((SIDE, SIDE)), (place * (SIDE + 8), 0))
figure.save(HERE / "images/grid.jpg", quality=88)
