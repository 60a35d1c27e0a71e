"""The list of what `gridbox detect` wrote in a folder. Nothing else there is ever replaced."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gridbox.model.files import file_digest

LEDGER = ".gridbox-files"


class Written(NamedTuple):
    digest: str
    format: str
    labels: str  # a hash of the model's labels and their ids, which give the file its meaning


class Ledger:
    """One JSON line for each file, added before it moves into place. A name's last line counts."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.files, self.lock = folder, dict[Path, Written](), threading.Lock()
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in (folder / LEDGER).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line that a kill cut short
                    name, *written = json.loads(line)
                    self.files[Path(name)] = Written(*written)

    def is_unchanged(self, name: Path) -> bool:
        """Tell whether the file is still as it was written."""
        return name in self.files and self.files[name].digest == file_digest(self.folder / name)

    def add(self, name: Path, draft: Path, format: str, labels: str) -> None:
        written = Written(file_digest(draft), format, labels)
        if self.files.get(name) != written:
            with self.lock, open(self.folder / LEDGER, "a", encoding="ascii") as file:
                file.write("\n" + json.dumps([name.as_posix(), *written]))
            self.files[name] = written
