"""One project, with what is going on round it."""

import shutil
import time
from pathlib import Path

from ..project.folder import Project
from .drafts import Drafts
from .quota import Quota
from .training import Training


class Workspace:
    """Without a `quota`, the folder is the user's own, and nothing in it is ever deleted."""

    def __init__(self, folder: Path, quota: Quota | None, is_public: bool) -> None:
        self.project, self.quota = Project(folder), quota
        self.drafts = Drafts(self.project, student=not is_public)
        self.training = Training.left_unfinished(self.project)
        self.visited = time.monotonic()

    @property
    def is_training(self) -> bool:
        return self.training is not None and not self.training.ended.is_set()

    def reserve(self, size: int) -> None:
        if self.quota is None:
            return
        try:
            self.quota.reserve(self.project.folder, size)
        except ValueError:
            self.project.purge_removed()  # they were kept for Undo
            self.quota.reserve(self.project.folder, size)

    def delete(self) -> None:
        if self.quota is None:
            raise PermissionError("This project is your own folder, which the page never deletes.")
        with self.project.lock:
            if self.is_training:
                raise ValueError("Cancel the training first.")
            shutil.rmtree(self.project.folder, ignore_errors=True)
            self.quota.release(self.project.folder)
            self.project.reload()
            self.drafts, self.training = Drafts(self.project, self.drafts.student), None
