"""The map between a window of a photo and the square of pixels that the network sees."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..media.resizing import resized

Window = tuple[float, float, float, float]  # xyxy, where the photo runs from 0 to 1
WHOLE_PHOTO: Window = (0, 0, 1, 1)


@dataclass(frozen=True)
class Transform:
    """Stretches `window` to size x size pixels. Where the window leaves the photo, the photo repeats."""

    size: int
    window: Window = WHOLE_PHOTO
    mirrored: bool = False

    def pixels(self, image: Image.Image) -> np.ndarray:
        """Return the (size, size, 3) uint8 square from the upright RGB photo, at any scale."""
        if self.window == WHOLE_PHOTO:
            square = resized(image, self.size, self.size)
        elif crop := self._whole_pixels(image):
            square = resized(image.crop(crop), self.size, self.size)
        else:
            square = self._repeated(image)
        return np.ascontiguousarray(square[:, ::-1]) if self.mirrored else square

    def to_square(self, boxes: np.ndarray) -> np.ndarray:
        """Move (N, 4) normalised xyxy boxes from the photo to the square."""
        origin, extent = self._frame()
        return self._mirror((boxes - origin) / extent)

    def to_photo(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `to_square`."""
        origin, extent = self._frame()
        return origin + self._mirror(boxes) * extent

    def _frame(self) -> np.ndarray:
        x0, y0, x1, y1 = self.window
        return np.array([[x0, y0] * 2, [x1 - x0, y1 - y0] * 2], np.float32)

    def _mirror(self, boxes: np.ndarray) -> np.ndarray:
        if not self.mirrored:
            return boxes
        x0, y0, x1, y1 = boxes.T
        return np.stack([1 - x1, y0, 1 - x0, y1], axis=1)

    def _whole_pixels(self, image: Image.Image) -> tuple[int, int, int, int] | None:
        """Return the window in pixels, if it is a plain crop, as a tile is."""
        corners = np.multiply(self.window, image.size * 2)
        is_inside = min(self.window) >= 0 and max(self.window) <= 1
        x0, y0, x1, y1 = map(round, corners)
        return (x0, y0, x1, y1) if is_inside and np.allclose(corners, (x0, y0, x1, y1)) else None

    def _repeated(self, image: Image.Image) -> np.ndarray:
        x0, y0, x1, y1 = self.window
        width, height = round(self.size / (x1 - x0)), round(self.size / (y1 - y0))
        rows, columns = (round(start) + np.arange(self.size) for start in (y0 * height, x0 * width))
        return resized(image, width, height).take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
