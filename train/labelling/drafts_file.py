"""The drafts in a model's folder: COCO to correct, and a contact sheet to look at.

A file is replaced only while it is just as we wrote it. Once edited it belongs to the user: later runs
read its corrections, and put their own drafts under the next free name.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from gridbox.model.cache import fingerprint
from gridbox.model.files import ForeignFileError, is_foreign, replacing

from ..data.earlier_drafts import DRAFTS, SHEET
from ..data.finder import ImageFinder
from ..data.formats.coco import DRAFT_INFO, coco_dataset, read_coco
from ..data.formats.records import Record
from ..data.inspection import SHEET_MARK, write_contact_sheet
from ..data.label_files import read_label_files
from ..data.names import link_to
from ..data.notes import Notes
from ..data.photos import Dataset, Photo
from ..data.reader import checked_labels
from ..data.sources import choose_labels

AS_WRITTEN = "gridbox_checksums"  # the whole file's, then each image's


def write_drafts(folder: Path, drafts: Mapping[Photo, np.ndarray], labels: Sequence[str]) -> Path:
    """Write each photo's boxes with their (N,) scores, and return the file."""
    names = chain(["drafts.json"], (f"drafts-{number}.json" for number in count(2)))
    path = next(folder / name for name in names if not _is_edited(folder / name))
    entries = [
        (
            link_to(photo.path, folder),
            (photo.width, photo.height),
            zip(photo.labels, photo.boxes.tolist(), photo.ignored, scores.tolist(), strict=True),
        )
        for photo, scores in drafts.items()
    ]
    data = coco_dataset(entries, {label: index for index, label in enumerate(labels, start=1)})
    data["info"] = DRAFT_INFO
    data[AS_WRITTEN] = [fingerprint({}, data), *map(_checksum, read_coco(path, data))]
    with replacing(path) as draft:
        draft.write_text(json.dumps(data, indent=1))
    write_contact_sheet(Dataset(list(drafts), list(labels)), folder / SHEET)
    return path


def refuse_foreign_sheet(folder: Path) -> None:
    if is_foreign(folder / SHEET, SHEET_MARK):
        raise ForeignFileError(folder / SHEET)


def with_corrections(dataset: Dataset, folder: Path) -> Dataset:
    """Give unlabelled photos the boxes that were changed by hand in the folder's files of drafts."""
    notes, records = Notes(), list[Record]()
    for path in sorted(folder.glob("*.json")):
        if DRAFTS.fullmatch(path.name) and _is_edited(path):
            drafted = set(_checksums(path))
            records += [
                record
                for record in read_label_files([path], [], notes)
                if not (record.model_labelled and _checksum(record) in drafted)
            ]
    if not records:
        return dataset
    finder = ImageFinder([photo.path for photo in dataset.photos + dataset.unlabelled], [], confined=True)
    waiting = {photo.path: photo for photo in dataset.unlabelled}
    matches = [match for match in finder.match(records) if match.image in waiting]
    corrected = [
        replace(photo, split=waiting.pop(photo.path).split) for photo in choose_labels(matches, folder, notes)
    ]
    notes.count("images whose drafts were corrected, used as they are", len(corrected))
    return replace(
        dataset,
        photos=dataset.photos + corrected,
        labels=list(dict.fromkeys(dataset.labels + checked_labels(corrected))),
        format=dataset.format or "COCO",
        notes=dataset.notes + notes.tally(),
        unlabelled=list(waiting.values()),
    )


def _is_edited(path: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        data = json.loads(path.read_bytes())
        written = data.pop(AS_WRITTEN)[0]
        return written != fingerprint({}, data)
    return path.exists()


def _checksums(path: Path) -> list[str]:
    with suppress(ValueError, LookupError, TypeError):  # a labelling tool's export has none
        return list(map(str, json.loads(path.read_bytes())[AS_WRITTEN]))
    return []


def _checksum(record: Record) -> str:
    return fingerprint({}, record.names, record.boxes)[:8]
