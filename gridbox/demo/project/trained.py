"""A project's models. Each training adds a numbered folder, and none is ever replaced."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from gridbox.model.config import read_config
from gridbox.model.store import folder as storage

from ..limits import MAX_MODELS

MODELS_FOLDER = "gridbox-models"
TAUGHT = "taught.json"  # how many checked and how many model-labelled photos a model was given
REPORT = "report.html"


class TrainedModels:
    def __init__(self, project: Path) -> None:
        self.root = project / MODELS_FOLDER

    def folders(self) -> dict[int, Path]:
        """Return each model's folder by its number, the newest first."""
        numbered = {int(path.name): path for path in self.root.glob("*") if path.name.isdecimal()}
        return dict(sorted(numbered.items(), reverse=True))

    def folder(self, number: int) -> Path:
        if not (folder := self.folders().get(number)):
            raise FileNotFoundError(f"This project has no model {number}. Train one in Teach.")
        return folder

    def check_room(self) -> None:
        if len(self.folders()) >= MAX_MODELS:
            raise ValueError(f"A project keeps up to {MAX_MODELS} models. Delete one first.")

    def add(self, finished: Path) -> int:
        """Move a whole model folder in, and return its number."""
        number = max(self.folders(), default=0) + 1
        self.root.mkdir(parents=True, exist_ok=True)
        finished.rename(self.root / str(number))
        return number

    def delete(self, number: int) -> None:
        shutil.rmtree(self.folder(number))

    def describe(self) -> list[dict[str, Any]]:
        described = []
        for number, folder in self.folders().items():
            with suppress(OSError, ValueError):  # half deleted, or not a model
                config, taught = read_config(folder / storage.CONFIG), folder / TAUGHT
                described.append(
                    {
                        "number": number,
                        "ap50": config.metrics.get("AP50"),
                        "taught": json.loads(taught.read_bytes()) if taught.exists() else None,
                        "hasReport": (folder / REPORT).exists(),
                    }
                )
        return described
