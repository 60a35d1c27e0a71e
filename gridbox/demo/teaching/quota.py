"""Keeps the visitors' projects within their share of the disk."""

import threading
from contextlib import suppress
from pathlib import Path

from ..limits import MAX_ALL_PROJECTS_MB, MAX_PROJECT_MB, MAX_PROJECTS, MB


class Quota:
    def __init__(self, folders: list[Path]) -> None:
        self._used = {folder: _size(folder) for folder in folders}
        self._lock = threading.Lock()

    def reserve(self, folder: Path, more: int) -> None:
        """Count `more` bytes that are about to be written, or refuse them."""
        size = _size(folder) + more
        with self._lock:
            others = [used for other, used in self._used.items() if other != folder]
            if more and size > MAX_PROJECT_MB * MB:
                raise ValueError(
                    f"A project takes up to {MAX_PROJECT_MB:,} MB. Remove some photos or models."
                )
            if len(others) >= MAX_PROJECTS or (more and sum(others) + size > MAX_ALL_PROJECTS_MB * MB):
                raise ValueError(
                    f"This server is full: it keeps up to {MAX_PROJECTS:,} projects and "
                    f"{MAX_ALL_PROJECTS_MB:,} MB. Try again later."
                )
            self._used[folder] = size

    def release(self, folder: Path) -> None:
        with self._lock:
            self._used.pop(folder, None)


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a file that was being replaced
            total += path.stat().st_size
    return total
