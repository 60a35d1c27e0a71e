"""What every format's writer shares. A writer streams detections into an empty folder."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

Result = Mapping[str, Any]  # the object that `gridbox detect` prints for a photo


class Writer:
    """A context manager. `label_ids` are the ids that the labels had in the training data, if any."""

    file_name: str

    def __init__(self, folder: Path, labels: Sequence[str], label_ids: Mapping[str, int]) -> None:
        self.folder, self.labels, self.label_ids = folder, labels, label_ids

    @classmethod
    def files(cls, names: Iterable[Path]) -> list[Path]:
        """Return every path under the folder that is written for photos of these names."""
        return [Path(cls.file_name)]

    def __enter__(self) -> Self:
        path = self.folder / self.file_name
        with ExitStack() as self.stack:
            self.file = self.stack.enter_context(
                open(path, "w", encoding="utf-8", errors="replace", newline="")
            )
            self.begin()
            self.stack = self.stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self.stack:
            if kind is None:
                self.end()

    def begin(self) -> None: ...

    def add(self, result: Result, name: Path, link: str) -> None:
        """Add a photo. `name` tells it from the others, and `link` is its path as the file states it."""
        raise NotImplementedError

    def end(self) -> None: ...

    def ids(self, first: int) -> dict[str, int]:
        """Return the training data's ids if every label has its own, else count from `first`."""
        own = {label: self.label_ids[label] for label in self.labels if label in self.label_ids}
        if len(set(own.values())) == len(self.labels):
            return own
        return {label: index for index, label in enumerate(self.labels, start=first)}
