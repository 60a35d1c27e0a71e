"""What a project holds. It comes from browsers and from zips, so every field has a type and a range."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gridbox.model.config import MAX_LABELS, Label, Section
from gridbox.train.data.formats.records import label_name

from ..limits import MAX_BOXES, MAX_PHOTOS

Name = Annotated[Label, AfterValidator(label_name)]
Stamp = Annotated[int, Field(ge=0, lt=2**53)]  # milliseconds since 1970; of two versions, the later wins


class Box(Section):
    xyxy: tuple[float, float, float, float]  # in pixels of the upright photo
    label: Name
    ignored: bool = False  # a crowd, or marked difficult
    draft: bool = False  # model-labelled

    @model_validator(mode="after")
    def _check(self) -> Self:
        x0, y0, x1, y1 = self.xyxy
        if not (x0 < x1 and y0 < y1):
            raise ValueError(f"the box {self.xyxy} has no area")
        return self


class Labelling(Section):
    """The part of a photo that the editor changes. Until someone touches it, `boxes` is None."""

    boxes: tuple[Box, ...] | None = None
    checked: bool = False
    removed: bool = False
    edited: Stamp = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.checked and (self.boxes is None or any(box.draft for box in self.boxes)):
            raise ValueError("a checked photo has a list of boxes, and no drafts")
        return self


class Entry(Labelling):
    file: str  # from the project's folder, with forward slashes
    name: str  # as the user knows it
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    split: Literal["train", "val", "test", "unlisted"] | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(self.file.encode()).hexdigest()[:16]


class Edit(Section):
    """The new state of some photos, by id, and perhaps of the labels. Sending it twice does no harm."""

    photos: dict[str, Labelling] = {}
    labels: tuple[Name, ...] | None = None
    labels_edited: Stamp = 0


@dataclass(frozen=True)
class Contents:
    photos: Mapping[str, Entry] = field(default_factory=dict)  # by id
    labels: Mapping[str, int] = field(default_factory=dict)  # in the palette's order, with COCO's ids
    labels_edited: int = 0
    notes: Sequence[str] = ()  # what was read and mended

    def check_limits(self) -> None:
        boxes = sum(len(photo.boxes or ()) for photo in self.photos.values())
        for what, count, limit in (
            ("photos", len(self.photos), MAX_PHOTOS),
            ("boxes", boxes, MAX_BOXES),
            ("labels", len(self.labels), MAX_LABELS),
        ):
            if count > limit:
                raise ValueError(f"A project takes up to {limit:,} {what}, and this would make {count:,}.")


def by_id(photos: Iterable[Entry]) -> dict[str, Entry]:
    return {photo.id: photo for photo in photos}


def labels_in(photos: Iterable[Labelling]) -> list[str]:
    return list(dict.fromkeys(box.label for photo in photos for box in photo.boxes or ()))


def with_labels(ids: Mapping[str, int], more: Mapping[str, int | None]) -> dict[str, int]:
    """Add labels. Each gets the id that it asks for, if that is free."""
    merged, taken = dict(ids), set(ids.values())
    highest = max([0, *taken, *(wanted for wanted in more.values() if wanted)])
    for label, wanted in more.items():
        if label not in merged:
            if wanted is None or wanted in taken:
                wanted = highest = highest + 1
            merged[label] = wanted
            taken.add(wanted)
    return merged


def relabelled(ids: Mapping[str, int], labels: Sequence[str]) -> dict[str, int]:
    """Return the ids of a new list of labels. A new name in the place of a lost one takes over its id."""
    renamed = {new: ids[old] for old, new in zip(ids, labels, strict=False) if old not in labels}
    return with_labels({}, {label: ids.get(label, renamed.get(label)) for label in labels})
