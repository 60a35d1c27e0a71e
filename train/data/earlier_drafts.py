"""The drafts that training from names leaves in a model's folder, told apart from a user's own files."""

import re
from collections.abc import Sequence
from pathlib import Path

from gridbox.model.files import is_foreign
from gridbox.model.store.folder import holds_model

from .inspection import SHEET_MARK
from .notes import Notes

SHEET = "drafts.jpg"
DRAFTS = re.compile(r"drafts(-\d+)?\.json")


def without_earlier_drafts(files: Sequence[Path], notes: Notes) -> list[Path]:
    """A model's folder may lie among the photos. Its sheet is no photo, and its drafts are its own."""
    sheets = {file for file in files if file.name == SHEET and not is_foreign(file, SHEET_MARK)}
    drafts = {
        file
        for file in files
        if DRAFTS.fullmatch(file.name) and (file.with_name(SHEET) in sheets or holds_model(file.parent))
    }
    notes.count("files of drafts in a model's folder, not read as data", len(drafts))
    return [file for file in files if file not in sheets and file not in drafts]
