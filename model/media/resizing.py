"""Antialiased bilinear resizing, within one step in 255 of Pillow's and three times as quick."""

import numpy as np
from PIL import Image

try:
    import cykooz_resizer as simd
except ModuleNotFoundError:  # it has no wheels for Linux on Arm
    simd = None  # type: ignore[assignment]


def resized(image: Image.Image, width: int, height: int) -> np.ndarray:
    """Return an RGB image's (height, width, 3) uint8 pixels at a new size."""
    if simd is None:
        return np.array(image.resize((width, height), Image.Resampling.BILINEAR))
    source = simd.ImageData(*image.size, simd.PixelType.U8x3, image.tobytes())
    target = simd.ImageData(width, height, simd.PixelType.U8x3)
    bilinear = simd.ResizeOptions(simd.ResizeAlg.convolution(simd.FilterType.bilinear))
    simd.Resizer().resize(source, target, bilinear)
    return np.frombuffer(bytearray(target.get_buffer()), np.uint8).reshape(height, width, 3)
