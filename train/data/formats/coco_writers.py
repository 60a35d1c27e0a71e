"""Detections as a COCO dataset, and as the results list that COCO's evaluators read."""

import json
import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from .coco import DRAFT_INFO, coco_annotation, coco_categories, coco_image, image_name
from .records import Record, label_name, read_json, reading
from .writing import Result, Writer

log = logging.getLogger(__name__)


class Reference:
    """A COCO file whose image and category ids are to be used."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.abspath(path))
        with reading(path):
            match read_json(path):
                case [{"images": images, "categories": categories}]:
                    self.images = {
                        Record("COCO", self.path, [image_name(image)]): image["id"] for image in images
                    }
                    self.categories = {label_name(each["name"]): int(each["id"]) for each in categories}
                case _:
                    raise ValueError("expected a COCO file, with `images` and `categories`")

    def category_ids(self, labels: Sequence[str]) -> dict[str, int]:
        """Return the labels' ids. A label that the file lacks takes a new one."""
        from ..names import plain

        ids = {plain(name): index for name, index in self.categories.items() if name not in labels}
        unused = count(max(self.categories.values(), default=0) + 1)
        found = {label: self.categories.get(label, ids.pop(plain(label), None)) for label in labels}
        return {label: next(unused) if index is None else index for label, index in found.items()}

    def image_ids(self, photos: Sequence[Path]) -> dict[Path, int | str]:
        """Return the ids of those photos that the file lists."""
        from ..finder import ImageFinder

        matches = ImageFinder(photos, [self.path.parent], confined=True).match(self.images)
        if photos and not matches:
            raise ValueError(f"{self.path} lists none of these images, so it has no ids for them")
        best_last = sorted(matches, key=lambda match: (match.exact, match.fit))
        return {match.image: self.images[match.record] for match in best_last}


class CocoWriter(Writer):
    """An image's id is the one in `reference`, else the number that is its file's name, else a new one.

    Which ids are free is known only at the end, so the results wait in a temporary file.
    """

    file_name = "coco.json"

    def __init__(
        self, folder: Path, labels: Sequence[str], label_ids: Mapping[str, int], reference: Path | None = None
    ) -> None:
        super().__init__(folder, labels, label_ids)
        self.reference = Reference(reference) if reference else None
        self.categories = self.reference.category_ids(labels) if self.reference else self.ids(first=1)
        self.photos: list[Path] = []

    def begin(self) -> None:
        self.spool = self.stack.enter_context(tempfile.TemporaryFile("w+", dir=self.folder))  # noqa: SIM115

    def add(self, result: Result, name: Path, link: str) -> None:
        self.photos.append(Path(os.path.abspath(result["image"])))
        print(json.dumps({**result, "image": link}), file=self.spool)

    def end(self) -> None:
        ids = self._image_ids()
        categories = json.dumps(coco_categories(self.categories))
        self.file.write(f'{{"info": {json.dumps(DRAFT_INFO)}, "categories": {categories}, "images": ')
        self._write_list(
            coco_image(image, result["image"], (result["width"], result["height"]))
            for image, result in self._results(ids)
        )
        self.file.write(', "annotations": ')
        self._write_list(self._annotations(ids))
        self.file.write("}\n")

    def _image_ids(self) -> list[int | str]:
        if self.reference:
            own, taken = self.reference.image_ids(self.photos), set(self.reference.images.values())
        else:
            own = {photo: int(photo.stem) for photo in self.photos if re.fullmatch("[0-9]{1,18}", photo.stem)}
            taken = set(own.values())
        unused = (index for index in count(1) if index not in taken)
        ids: dict[int | str, None] = {}  # an ordered set
        for photo in self.photos:
            ids[own[photo] if photo in own and own[photo] not in ids else next(unused)] = None
        return list(ids)

    def _results(self, ids: Sequence[int | str]) -> Iterator[tuple[int | str, Result]]:
        self.spool.seek(0)
        return zip(ids, map(json.loads, self.spool), strict=True)

    def _annotations(self, ids: Sequence[int | str]) -> Iterator[dict[str, Any]]:
        numbers = count(1)
        for image, result in self._results(ids):
            for found in result["detections"]:
                category = self.categories[found["label"]]
                yield coco_annotation(next(numbers), image, category, found["box"], score=found["score"])

    def _write_list(self, items: Iterable[dict[str, Any]]) -> None:
        self.file.write("[")
        for index, item in enumerate(items):
            self.file.write((",\n" if index else "\n") + json.dumps(item))
        self.file.write("\n]")


class CocoResultsWriter(CocoWriter):
    file_name = "coco-results.json"

    def end(self) -> None:
        ids = self._image_ids()
        # Evaluators refuse a list with an image that the ground truth lacks.
        unlisted = set(ids) - set(self.reference.images.values()) if self.reference else set()
        if unlisted:
            log.warning("%s leaves out %d images that have no id to use", self.file_name, len(unlisted))
        self._write_list(
            {key: annotation[key] for key in ("image_id", "category_id", "bbox", "score")}
            for annotation in self._annotations(ids)
            if annotation["image_id"] not in unlisted
        )
        self.file.write("\n")
