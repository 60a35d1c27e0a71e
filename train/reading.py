"""From what `fit` is given to the photos that it trains and validates on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gridbox.model.choices import OBJECT

from .data.damage import without_damaged
from .data.earlier_drafts import SHEET
from .data.in_memory import is_row
from .data.mending import BACKGROUND
from .data.merging import held_out_beside_val, merged
from .data.names import plain
from .data.photos import Dataset, Photo, count_objects
from .data.reader import PathLike, Source, read_dataset
from .data.splits import photos_to_draft, training_photos
from .labelling.drafting import draft_photos
from .labelling.drafts_file import refuse_foreign_sheet, with_corrections, write_drafts
from .progress import Reporter

log = logging.getLogger(__name__)


class Data(NamedTuple):
    dataset: Dataset
    train: list[Photo]
    held: list[Photo]  # for validation

    def as_one_class(self) -> "Data":
        train = [photo.as_one_class(OBJECT) for photo in self.train]
        return Data(replace(self.dataset, labels=[OBJECT]), train, self.held)


def read_data(
    data: Source | Sequence[Source],
    val: Source | None,
    images: PathLike | None,
    seed: int,
    drafts_folder: Path | None = None,
    box_format: str | None = None,
) -> Data:
    """Read, merge and split. With a `drafts_folder`, the dataset's `unlabelled` are the photos to draft.

    Damaged photos go first, so that removing one later changes neither the split nor the run.
    """
    is_several = isinstance(data, list | tuple) and not any(map(is_row, data))
    sources: Any = data if is_several else [data]
    if not sources:
        raise ValueError("give at least one dataset")
    datasets = [_read(source, images, box_format, drafts_folder is not None) for source in sources]
    validation = None if val is None else _read(val, images, box_format, unlabelled=False)
    dataset = merged(datasets)
    if drafts_folder:
        dataset = with_corrections(dataset, drafts_folder)
    train, held = training_photos(dataset, validation, seed, held_out_beside_val(datasets, seed))
    dataset.unlabelled = photos_to_draft(dataset, held)
    if validation:
        dataset.notes.update({f"in the validation data, {note}": n for note, n in validation.notes.items()})
    return Data(dataset, train, held)


def with_drafts(data: Data, names: Sequence[str], folder: Path, report: Reporter) -> Data:
    """Add drafts of the unlabelled photos to the training photos, and write them to `folder`."""
    dataset, train, held = data
    spelling = {plain(label): label for label in dataset.labels}
    names = list(
        dict.fromkeys(name if name in dataset.labels else spelling.get(plain(name), name) for name in names)
    )
    if not dataset.unlabelled:
        if lacking := [name for name in names if not count_objects(train)[name]]:
            raise ValueError(
                f"no training photo has a box of “{lacking[0]}”, and none is without labels: "
                "add photos that have no label file or entry"
            )
        return data
    refuse_foreign_sheet(folder)
    drafts = draft_photos(dataset.unlabelled, names, train, report)
    labels = list(dict.fromkeys([*dataset.labels, *names]))
    path = write_drafts(folder, drafts, labels)
    counts, doubtful = count_objects(drafts), sum(int(photo.ignored.sum()) for photo in drafts)
    found = ", ".join(f"{counts[label]} {label}" for label in labels)
    log.info("Model-labelled %d images: %s; %d doubtful boxes are ignored", len(drafts), found, doubtful)
    log.info("Look at the drafts in %s, and correct them in %s", folder / SHEET, path)
    return Data(replace(dataset, labels=labels), train + list(drafts), held)


def _read(source: Source, images: PathLike | None, box_format: str | None, unlabelled: bool) -> Dataset:
    dataset = read_dataset(source, images, box_format=box_format, unlabelled=unlabelled)
    return without_damaged(
        _with_blanks_unlabelled(dataset) if unlabelled else replace(dataset, unlabelled=[])
    )


def _with_blanks_unlabelled(dataset: Dataset) -> Dataset:
    """A labelling tool exports a project that is barely begun with an empty entry for every other photo."""
    blank = [photo for photo in dataset.photos if not photo.labels]
    if dataset.unlabelled or 2 * len(blank) <= len(dataset.photos):
        return dataset
    notes = dataset.notes.copy()
    notes["images with no boxes, taken as not yet labelled since they are most"] = len(blank)
    del notes[BACKGROUND]
    return replace(dataset, photos=[p for p in dataset.photos if p.labels], unlabelled=blank, notes=notes)
