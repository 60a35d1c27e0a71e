"""Which photos train, and which are kept apart to score the result."""

import hashlib

from .photos import SPLITS, Dataset, Photo, count_labels, split_name

HELD_OUT = 0.1
MAX_HELD_OUT = 300
MIN_PHOTOS_TO_HOLD_OUT = 10


def training_photos(dataset: Dataset, val: Dataset | None, seed: int) -> tuple[list[Photo], list[Photo]]:
    """Return photos to train on and to validate on. A `test` split is never touched.

    No image is on both sides, whatever its file is called.
    """
    train, own_val = dataset.split("train") + dataset.split(None), dataset.split("val")
    if not train:  # all that the user gave is called val or test
        train, own_val = own_val or dataset.photos, []
    held = scoring_photos(val) if val else own_val or _hold_out(train, seed)
    scored = {photo.digest for photo in held}
    kept = [photo for photo in train if photo.digest not in scored]
    if copies := len(set(train) - set(kept) - set(held)):
        dataset.notes["training images left out, being copies of validation images"] = copies
    if not kept:
        raise ValueError("every training image is also a validation image: give other validation data")
    if all(photo.ignored.all() for photo in kept):
        raise ValueError("the training images have no boxes; `gridbox inspect` shows what was read")
    return kept, held


def scoring_photos(dataset: Dataset, split: str | None = None) -> list[Photo]:
    """Return the named split, or by default `val`, else `test`, else every photo."""
    if split is None:
        return dataset.split("val") or dataset.split("test") or dataset.photos
    photos = dataset.photos if split == "all" else dataset.split(split_name(split) or split)
    if not photos:
        present = [name for name in SPLITS if dataset.split(name)]
        raise ValueError(f"the data has no split {split!r}: choose from {', '.join([*present, 'all'])}")
    return photos


def _hold_out(photos: list[Photo], seed: int) -> list[Photo]:
    """Pick by a hash of seed and content, so that adding photos moves few of the old ones."""
    distinct = list({photo.digest: photo for photo in photos}.values())
    if len(distinct) < MIN_PHOTOS_TO_HOLD_OUT:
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
