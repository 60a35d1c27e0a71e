"""Whether boxes were drawn before or after a photo's EXIF rotation. Labelling tools differ."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from enum import Enum, auto

from gridbox.model.media.images import Header

from .formats.records import Record

UPRIGHT_TOOLS = ("LabelMe", "Label Studio")  # though their old versions state the stored size, and mean it
OVERSHOOT = 1.05  # people draw boxes a little over the edge


class Frame(Enum):
    UPRIGHT = auto()
    STORED = auto()
    UNKNOWN = auto()


def find_frames(headers: Mapping[Record, Header]) -> dict[Record, Frame]:
    """Return the frame of each record whose photo is rotated or mirrored by EXIF.

    Boxes that fit only one frame say the most, then the stated size, then the same source's other photos.
    """
    sources: dict[Hashable, list[Record]] = defaultdict(list)
    for record, header in headers.items():
        if header.orientation in range(2, 9) and record.boxes:
            sources[record.format, record.file.parent if record.sidecar else record.file].append(record)

    frames: dict[Record, Frame] = {}
    for records in sources.values():
        by_boxes = {record: _frame_by_boxes(record, headers[record]) for record in records}
        by_size = {record: _frame_by_size(record, headers[record]) for record in records}
        # Some exporters state the stored size of photos that they showed upright.
        against_stored = {by_boxes[record] for record in records if by_size[record] is Frame.STORED}
        if against_stored - {None} == {Frame.UPRIGHT} and not records[0].sidecar:
            by_size = dict.fromkeys(records, Frame.UPRIGHT)
        known = {record: by_boxes[record] or by_size[record] for record in records}
        seen = {frame for frame in known.values() if frame}
        if not seen and (records[0].format in UPRIGHT_TOOLS or records[0].model_labelled):
            seen = {Frame.UPRIGHT}
        usual = seen.pop() if len(seen) == 1 else Frame.UNKNOWN
        frames |= {record: Frame.UPRIGHT if record.upright else known[record] or usual for record in records}
    return frames


def has_shape_of(size: tuple[float, float], other: tuple[float, float]) -> bool:
    """Tell whether two sizes have the same ratio of width to height."""
    return min(size) > 0 and abs(size[0] / size[1] * other[1] / other[0] - 1) < 0.01


def _frame_by_size(record: Record, header: Header) -> Frame | None:
    upright = has_shape_of(record.size, (header.width, header.height))
    stored = has_shape_of(record.size, (header.height, header.width))
    return _only(upright, stored) if header.orientation >= 5 else None


def _frame_by_boxes(record: Record, header: Header) -> Frame | None:
    boxes = [box.xyxy for box in record.boxes if not box.normalized]
    resized = min(record.size) > 0 and sorted(record.size) != sorted((header.width, header.height))
    if header.orientation < 5 or not boxes or resized:
        return None
    right, bottom = (max(max(box[axis::2]) for box in boxes) / OVERSHOOT for axis in (0, 1))
    upright = right <= header.width and bottom <= header.height
    stored = right <= header.height and bottom <= header.width
    return _only(upright, stored)


def _only(upright: bool, stored: bool) -> Frame | None:
    if upright == stored:
        return None
    return Frame.UPRIGHT if upright else Frame.STORED
