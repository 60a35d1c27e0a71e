"""The `--out` folder during a run: one writer, a checkpoint to resume from, and no good model lost."""

import hashlib
import io
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from gridbox.model.files import locked, replacing
from gridbox.model.store import folder as storage

CHECKPOINT = ".gridbox-checkpoint"
UNFINISHED = ".gridbox-unfinished"  # the run that saved the folder's weights when it was stopped


class RunFolder:
    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self.overwrite = folder, overwrite
        self.run, self.speed = "", 0.0
        self.saved = _read_checkpoint(folder / CHECKPOINT)

    def claim(self, run: str) -> dict[str, Any] | None:
        """Take the folder for the run with this fingerprint, and return its checkpoint if it has one."""
        self.run = run
        if self.holds_other_model():
            self.require_overwrite()
        saved, self.saved = self.saved, {}
        return saved["state"] if saved.get("run") == run else None

    def planned_speed(self, measured: float) -> float:
        """Return the `measured` speed, unless an unfinished run is here, whose plan must not change."""
        self.speed = self.saved.get("speed") or measured
        return self.speed

    def holds_other_model(self) -> bool:
        """Tell whether a model is there that is not this run's own unfinished one."""
        weights, note = storage.current(self.folder, storage.WEIGHTS), self.folder / UNFINISHED
        if weights.exists() and note.exists() and note.read_text() == self._note(weights.read_bytes()):
            return False
        return storage.holds_model(self.folder)

    def require_overwrite(self) -> None:
        if not self.overwrite:
            raise FileExistsError(
                f"{self.folder} already holds a model: choose another folder, or add --overwrite"
            )

    def checkpoint(self, state: dict[str, Any]) -> None:
        content = io.BytesIO()  # torch's own file writer hides the cause of a failure
        torch.save({"run": self.run, "speed": self.speed, "state": state}, content)
        with replacing(self.folder / CHECKPOINT) as draft:
            draft.write_bytes(content.getbuffer())

    def save_unfinished(self, files: Mapping[str, bytes]) -> bool:
        """Save the model so far, unless it would replace another, and return whether it was saved."""
        if self.holds_other_model():
            return False
        storage.write_model(self.folder, files)
        (self.folder / UNFINISHED).write_text(self._note(files[storage.WEIGHTS]))
        return True

    def save(self, files: Mapping[str, bytes]) -> None:
        storage.write_model(self.folder, files)
        for name in {CHECKPOINT, UNFINISHED, storage.GRAPH, storage.CALIBRATION} - files.keys():
            (self.folder / name).unlink(missing_ok=True)

    def _note(self, weights: bytes) -> str:
        return f"{self.run} {hashlib.sha256(weights).hexdigest()}"


def _read_checkpoint(path: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, RuntimeError, EOFError, pickle.UnpicklingError):
        return torch.load(path, map_location="cpu", weights_only=True)
    return {}


@contextmanager
def open_run_folder(folder: Path, overwrite: bool, other_files: Sequence[str]) -> Iterator[RunFolder]:
    """Lock the folder, and refuse at once what the end of the run could not write."""
    with locked(folder):
        storage.refuse_foreign(folder, [*storage.MODEL_FILES, *other_files])
        output = RunFolder(folder, overwrite)
        if storage.holds_model(folder) and not (folder / UNFINISHED).exists():
            output.require_overwrite()
        yield output
