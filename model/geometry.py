"""IoU, for NumPy arrays and PyTorch tensors alike."""

from collections.abc import Iterable
from typing import Any


def iou[Array: Any](first: Iterable[Array], second: Iterable[Array]) -> Array:
    """Return the intersection over union of boxes that broadcast against each other.

    Each argument unpacks into x0, y0, x1, y1, as `boxes.T` and `boxes.unbind(dim)` do.
    """
    left, top, right, bottom = first
    x0, y0, x1, y1 = second
    shared = _area(left.clip(min=x0), top.clip(min=y0), right.clip(max=x1), bottom.clip(max=y1))
    return shared / (_area(left, top, right, bottom) + _area(x0, y0, x1, y1) - shared + 1e-12)


def _area[Array: Any](x0: Array, y0: Array, x1: Array, y1: Array) -> Array:
    return (x1 - x0).clip(min=0) * (y1 - y0).clip(min=0)
