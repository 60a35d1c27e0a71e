"""Several datasets as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .photos import Dataset, Photo
from .splits import TRAINING, hold_out


def merged(datasets: Sequence[Dataset]) -> Dataset:
    """Join datasets by their labels' names. An image that several have is there once, by `_joined`."""
    if len(datasets) == 1:
        return datasets[0]
    notes = sum((dataset.notes for dataset in datasets), Counter[str]())
    photos: dict[str, Photo] = {}
    covered: dict[str, set[str]] = {}  # the labels that an image's datasets so far would have boxed
    sources = [(photo, dataset) for dataset in datasets for photo in dataset.photos]
    for photo, dataset in sorted(sources, key=lambda source: source[0].model_labelled):
        if first := photos.get(photo.digest):
            photo = _joined(first, photo, covered[photo.digest])
            notes["images given twice, each label's boxes taken from the first to have that label"] += 1
        photos[photo.digest] = photo
        covered.setdefault(photo.digest, set()).update(dataset.labels)

    labels = list(dict.fromkeys(label for dataset in datasets for label in dataset.labels))
    lacking = [label for label in labels if any(d.photos and label not in d.labels for d in datasets)]
    if lacking:
        notes["labels that not every dataset has, whose things are background in the others"] = len(lacking)
    return Dataset(
        photos=list(photos.values()),
        labels=labels,
        label_ids=_shared_ids(datasets),
        format=" and ".join(dict.fromkeys(dataset.format for dataset in datasets if dataset.format)),
        notes=notes,
        unlabelled=[photo for dataset in datasets for photo in dataset.unlabelled],
    )


def held_out_beside_val(datasets: Sequence[Dataset], seed: int) -> set[str]:
    """If one dataset has a `val` split, return the digests of images that validate the others.

    Without them, only its labels would be scored.
    """
    others = [dataset for dataset in datasets if all(photo.model_labelled for photo in dataset.split("val"))]
    if len(others) == len(datasets):
        return set()
    training = ([photo for photo in dataset.photos if photo.split in TRAINING] for dataset in others)
    return {photo.digest for photos in training for photo in hold_out(photos, seed)}


def _joined(first: Photo, second: Photo, covered: set[str]) -> Photo:
    """Add the boxes of labels that are new to the image. Drafts add nothing to what people labelled."""
    splits = (first.split, second.split)
    split = next((name for name in ("test", "val") if name in splits), first.split)
    if second.model_labelled and not first.model_labelled:
        return first
    rows = [row for row, label in enumerate(second.labels) if label not in covered]
    return replace(
        first,
        boxes=np.concatenate([first.boxes, second.boxes[rows]]),
        labels=(*first.labels, *(second.labels[row] for row in rows)),
        ignored=np.concatenate([first.ignored, second.ignored[rows]]),
        split=split,
    )


def _shared_ids(datasets: Sequence[Dataset]) -> dict[str, int]:
    """Keep the labels' ids only if the datasets agree on them."""
    pairs = {pair for dataset in datasets for pair in dataset.label_ids.items()}
    ids = dict(sorted(pairs))
    return ids if len(pairs) == len(ids) == len(set(ids.values())) else {}
