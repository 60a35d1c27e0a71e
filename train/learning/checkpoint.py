"""The `--out` folder during a run: one writer, a checkpoint to resume from, and nothing destroyed."""

import io
import pickle
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch
from filelock import FileLock, Timeout

from gridbox.model.files import replacing
from gridbox.model.store import folder as storage

from ..evaluation.report import REPORT_FILES


class Output:
    """Under torchrun only the leader `writes`; for the others every method does nothing."""

    def __init__(self, folder: Path, overwrite: bool, writes: bool) -> None:
        self.folder, self.overwrite, self.writes = folder, overwrite, writes
        self.path = folder / ".checkpoint"
        self.lock = FileLock(folder / ".lock", timeout=0)
        self.run = ""

    def __enter__(self) -> Self:
        if self.writes:
            if self.folder.is_file():
                raise FileExistsError(f"{self.folder} is a file: give a folder for the model")
            if not self.path.exists():
                self._refuse_to_destroy()
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                self.lock.acquire()
            except Timeout:
                raise FileExistsError(
                    f"another run is training into {self.folder}: choose another folder"
                ) from None
        return self

    def __exit__(self, *_: object) -> None:
        if self.writes:
            self.lock.release()
            Path(self.lock.lock_file).unlink(missing_ok=True)
            with suppress(OSError):
                self.folder.rmdir()  # only if the run left nothing

    def claim(self, run: str) -> dict[str, Any] | None:
        """Take the folder for the run with this fingerprint, and return its checkpoint if it has one."""
        self.run = run
        if not self.writes:
            return None
        with suppress(FileNotFoundError, RuntimeError, EOFError, pickle.UnpicklingError):
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
            if saved["run"] == run:
                return saved["state"]
        self._refuse_to_destroy()
        return None

    def checkpoint(self, state: dict[str, Any]) -> None:
        if self.writes:
            content = io.BytesIO()  # torch's own file writer hides the cause of a failure
            torch.save({"run": self.run, "state": state}, content)
            with replacing(self.path) as draft:
                draft.write_bytes(content.getbuffer())

    def save(self, files: Mapping[str, bytes], finished: bool = True) -> None:
        if self.writes:
            storage.write_folder(self.folder, files)
            for name in [self.path.name] if finished else REPORT_FILES:  # an older model's report
                (self.folder / name).unlink(missing_ok=True)

    def _refuse_to_destroy(self) -> None:
        for name in (storage.WEIGHTS, storage.CONFIG, storage.CARD, *REPORT_FILES):
            if storage.current(self.folder, name).exists() and not self.overwrite:
                raise FileExistsError(
                    f"{self.folder} already holds a {name}: choose another folder, or add --overwrite"
                )
