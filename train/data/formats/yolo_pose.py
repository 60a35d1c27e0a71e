"""Tells YOLO's pose rows from its polygons, where no data.yaml does. Both are only a run of numbers.

A pose is a box (x, y, width, height), then keypoints as x, y or as x, y, visibility.
"""

from collections.abc import Sequence
from itertools import combinations

Row = Sequence[float]
SAMPLE = 200  # rows
ENOUGH = 20  # among so many poses, one would make a tangled polygon
MAX_KEYPOINTS = 150


def are_poses(rows: Sequence[Row]) -> bool | None:
    """Judge the rows of one dataset that have more than a box. None if they make sense either way."""
    if not rows:
        return False
    sample = rows[:: len(rows) // SAMPLE + 1]
    if all(map(_has_visibility, sample)):
        # A polygon that runs along the image's edge has zeros and ones too, but never a 2.
        return any(2 in row[6::3] or len(row) % 2 for row in sample) or _fit_their_boxes(sample, step=3)
    length = len(rows[0])
    if length % 2 or length > 4 + 2 * MAX_KEYPOINTS or any(len(row) != length for row in rows):
        return False
    if all(map(_is_oriented_box, sample)) or not _fit_their_boxes(sample, step=2):
        return False
    # Read as a polygon, a pose has (width, height) as a corner, which strays from the others.
    strays = sum(not _is_inside(row, row[2], row[3]) for row in sample)
    if strays >= len(sample) / 2 or any(map(_crosses_itself, sample[:ENOUGH])):
        return True
    return False if len(sample) >= ENOUGH else None


def _is_oriented_box(row: Row) -> bool:
    """The diagonals of a rectangle halve each other, however the image's sides scale it."""
    return len(row) == 8 and all(abs(row[i] + row[i + 4] - row[i + 2] - row[i + 6]) < 1e-3 for i in (0, 1))


def _has_visibility(row: Row) -> bool:
    return len(row) % 3 == 1 and all(value in (0, 1, 2) for value in row[6::3])


def _is_inside(row: Row, x: float, y: float) -> bool:
    return abs(x - row[0]) <= 0.55 * row[2] and abs(y - row[1]) <= 0.55 * row[3]


def _fit_their_boxes(rows: Sequence[Row], step: int) -> bool:
    """Tell whether the boxes lie in the image, and nearly all keypoints in their box."""
    in_image = all(abs(row[axis] - 0.5) + row[axis + 2] / 2 <= 0.55 for row in rows for axis in (0, 1))
    inside = [
        _is_inside(row, x, y)
        for row in rows
        for x, y in zip(row[4::step], row[5::step], strict=True)
        if x > 0 or y > 0  # an unlabelled keypoint is at 0, 0
    ]
    return in_image and sum(inside) >= 0.9 * len(inside)


def _crosses_itself(row: Row) -> bool:
    """Tell whether the row makes a tangled or a flat polygon, which nobody draws."""
    corners = list(map(complex, row[::2], row[1::2]))
    edges = list(zip(corners, corners[1:] + corners[:1], strict=True))

    def side(edge: tuple[complex, complex], point: complex) -> float:
        return round(((edge[1] - edge[0]).conjugate() * (point - edge[0])).imag, 9)

    return not any(side(edges[0], corner) for corner in corners) or any(
        side(a, b[0]) * side(a, b[1]) < 0 and side(b, a[0]) * side(b, a[1]) < 0
        for a, b in combinations(edges, 2)
    )
