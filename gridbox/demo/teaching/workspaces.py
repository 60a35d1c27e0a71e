"""Finds a visitor's workspace by the random key that their browser holds, and clears away old ones."""

import hashlib
import os
import re
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import platformdirs

from ..limits import KEEP_HOURS
from .quota import Quota
from .workspace import Workspace

KEY = re.compile(r"[0-9a-f]{32}")
FOLDER = re.compile(r"visitor-[0-9a-f]{32}")
IDLE_SECONDS = 600  # then a workspace leaves memory
MAX_OPEN = 200


def projects_folder(is_public: bool) -> Path:
    """Not in the cache, which holds only what can be rebuilt. Those that expire never mix with the others."""
    given = os.environ.get("GRIDBOX_PROJECTS", "").strip()
    root = Path(given or platformdirs.user_data_path("gridbox") / "projects").expanduser().absolute()
    return root / ("public" if is_public else "local")


class SharedWorkspace:
    """The folder of `--project`, which is the same for everyone."""

    def __init__(self, folder: Path) -> None:
        self.workspace = Workspace(folder, quota=None, is_public=False)

    def find(self, key: str) -> Workspace:
        self.workspace.visited = time.monotonic()
        return self.workspace

    def open_ones(self) -> list[Workspace]:
        return [self.workspace]

    def sweep(self) -> None:
        """A user's folder never expires."""


class VisitorWorkspaces:
    """On a public server, a project is deleted `KEEP_HOURS` after its last visit. Elsewhere it stays."""

    def __init__(self, root: Path, is_public: bool) -> None:
        self.root, self.is_public = root, is_public
        self.quota = Quota(self._folders())
        self._recent: dict[Path, Workspace] = {}
        # Whatever still uses a workspace keeps it here, so that no folder is ever open twice.
        self._in_use = WeakValueDictionary[Path, Workspace]()
        self._lock = threading.Lock()

    def find(self, key: str) -> Workspace:
        folder = self.root / f"visitor-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        with self._lock:
            workspace = self._in_use.get(folder) or Workspace(folder, self.quota, self.is_public)
            self._recent.pop(folder, None)
            self._recent[folder] = self._in_use[folder] = workspace
            if len(self._recent) > MAX_OPEN:
                del self._recent[next(iter(self._recent))]
        workspace.visited = time.monotonic()
        with suppress(FileNotFoundError):  # there is none until something is saved
            os.utime(folder)
        return workspace

    def open_ones(self) -> list[Workspace]:
        with self._lock:
            return list(self._recent.values())

    def sweep(self) -> None:
        with self._lock:
            for folder, workspace in list(self._recent.items()):
                if time.monotonic() - workspace.visited > IDLE_SECONDS and not workspace.is_training:
                    del self._recent[folder]
            for folder in self._folders():
                if folder not in self._recent and self._has_expired(folder):
                    self._in_use.pop(folder, None)
                    shutil.rmtree(folder, ignore_errors=True)
                    self.quota.release(folder)

    def _has_expired(self, folder: Path) -> bool:
        return self.is_public and time.time() - folder.stat().st_mtime > KEEP_HOURS * 3600

    def _folders(self) -> list[Path]:
        return [path for path in self.root.glob("*") if FOLDER.fullmatch(path.name)]


Workspaces = SharedWorkspace | VisitorWorkspaces
