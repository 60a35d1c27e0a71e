"""Writing boxes as COCO's JSON objects."""

from collections.abc import Iterable, Sequence
from typing import Any


def coco_annotation(
    number: int, image: int, category: int, xyxy: Sequence[float], **more: Any
) -> dict[str, Any]:
    x0, y0, x1, y1 = xyxy
    width, height = round(x1 - x0, 6), round(y1 - y0, 6)
    box = {"bbox": [x0, y0, width, height], "area": round(width * height, 6), "iscrowd": 0}
    return {"id": number, "image_id": image, "category_id": category, **box, **more}


def coco_dataset(
    entries: Iterable[tuple[str, tuple[int, int], Iterable[tuple[str, Sequence[float]]]]],
) -> dict[str, Any]:
    """Build a dataset from each image's file name, size, and labelled xyxy boxes."""
    images, annotations, ids = [], list[dict[str, Any]](), dict[str, int]()
    for image, (name, (width, height), objects) in enumerate(entries, start=1):
        images.append({"id": image, "file_name": name, "width": width, "height": height})
        for label, xyxy in objects:
            annotations.append(
                coco_annotation(len(annotations) + 1, image, ids.setdefault(label, len(ids) + 1), xyxy)
            )
    categories = [{"id": index, "name": label} for label, index in ids.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}
