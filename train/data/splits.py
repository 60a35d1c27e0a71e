"""Which photos train, and which are kept apart to score the result."""

import hashlib
from collections.abc import Collection, Sequence

from .photos import SPLITS, Dataset, Photo, count_labels, split_name

TRAINING = ("train", None)
HELD_OUT = 0.1
MAX_HELD_OUT = 300
MIN_PHOTOS_TO_HOLD_OUT = 10
MIN_PHOTOS_BESIDE_DRAFTS = 50  # fewer are worth more as examples than as a very rough score


def training_photos(
    dataset: Dataset, val: Dataset | None, seed: int, held_out: Collection[str] = ()
) -> tuple[list[Photo], list[Photo]]:
    """Return photos to train on and to validate on. A `test` split is never touched.

    No image is on both sides, whatever its file is called, and none that is model-labelled validates.
    `held_out` are the digests of training images that validate beside the dataset's own `val` split.
    """
    train, own_val = dataset.split("train") + dataset.split(None), dataset.split("val")
    waiting = [photo for photo in dataset.unlabelled if photo.split in TRAINING]
    if not (train or waiting):  # all that the user gave is called val or test
        train, own_val = own_val or dataset.photos, []
    held = _by_people(
        _of_split(val) if val else own_val + [photo for photo in train if photo.digest in held_out]
    )
    if not (val or held):
        has_drafts = bool(waiting) or any(photo.model_labelled for photo in train)
        held = hold_out(train, seed, MIN_PHOTOS_BESIDE_DRAFTS if has_drafts else MIN_PHOTOS_TO_HOLD_OUT)
    scored = {photo.digest for photo in held}
    kept = [photo for photo in train if photo.digest not in scored]
    if copies := len(set(train) - set(kept) - set(held)):
        dataset.notes["training images left out, being copies of validation images"] = copies
    if dataset.unlabelled:  # their drafts are still to come
        return kept, held
    if not kept:
        raise ValueError("every training image is also a validation image: give other validation data")
    if all(photo.ignored.all() for photo in kept):
        raise ValueError("the training images have no boxes; `gridbox inspect` shows what was read")
    return kept, held


def photos_to_draft(dataset: Dataset, held: Sequence[Photo]) -> list[Photo]:
    """Return each unlabelled training photo once, unless it is a copy of one that has labels or scores."""
    by_split = {split: [p for p in dataset.unlabelled if p.split == split] for split in (*TRAINING, "val")}
    waiting = by_split["train"] + by_split[None]
    if not (waiting or dataset.photos):  # all that the user gave is called val or test
        waiting = by_split["val"] or dataset.unlabelled
    others = set(dataset.unlabelled) - set(waiting)
    taken = {photo.digest for photo in (*dataset.photos, *held, *others)}
    kept = list({photo.digest: photo for photo in waiting if photo.digest not in taken}.values())
    if left_out := len(dataset.unlabelled) - len(kept):
        dataset.notes["images without labels that are copies, or outside the training split, left out"] = (
            left_out
        )
    return kept


def scoring_photos(dataset: Dataset, split: str | None = None) -> list[Photo]:
    """Return what people labelled in the named split, or by default in `val`, else `test`, else anywhere."""
    if photos := _by_people(_of_split(dataset, split)):
        return photos
    raise ValueError(
        "these labels are model-labelled, and a score against them says nothing of accuracy: "
        "check them, and remove their scores"
    )


def _by_people(photos: Sequence[Photo]) -> list[Photo]:
    return [photo for photo in photos if not photo.model_labelled]


def _of_split(dataset: Dataset, split: str | None = None) -> list[Photo]:
    if split is None:
        return dataset.split("val") or dataset.split("test") or dataset.photos
    photos = dataset.photos if split == "all" else dataset.split(split_name(split) or split)
    if not photos:
        present = [name for name in SPLITS if dataset.split(name)]
        raise ValueError(f"the data has no split {split!r}: choose from {', '.join([*present, 'all'])}")
    return photos


def hold_out(photos: list[Photo], seed: int, least: int = MIN_PHOTOS_TO_HOLD_OUT) -> list[Photo]:
    """Pick by a hash of seed and content, so that adding photos moves few of the old ones."""
    photos = _by_people(photos)
    distinct = list({photo.digest: photo for photo in photos}.values())
    if len(distinct) < least:
        return []
    distinct.sort(key=lambda photo: hashlib.sha256(f"{seed}{photo.digest}".encode()).digest())
    left, held = count_labels(distinct), list[Photo]()
    for photo in distinct:
        own = count_labels([photo])
        if all(left[label] > count for label, count in own.items()):  # never a label's last examples
            left -= own
            held.append(photo)
        if len(held) == min(round(HELD_OUT * len(distinct)), MAX_HELD_OUT):
            break
    chosen = {photo.digest for photo in held}
    return [photo for photo in photos if photo.digest in chosen]
