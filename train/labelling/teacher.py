"""The teacher: `gridbox-open`, loaded once for the process, with each photo's cells cached on disk."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from gridbox.model.cache import fingerprint, read_entry, write_entry
from gridbox.model.environment import bf16_allowed
from gridbox.model.files import file_digest
from gridbox.model.inference.cells import Cells
from gridbox.model.media.images import ImageSource, load_image
from gridbox.model.open_vocabulary import OpenVocabulary

from ..features import cache

ENTRY_BYTES = 1_500_000
CHUNK = 32  # photos for which room is made at a time, so that any number of them fits any cache


class Teacher:
    """Safe to call from several threads. Nothing is downloaded until it is needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._model: OpenVocabulary | None = None

    @property
    def model(self) -> OpenVocabulary:
        with self._lock:
            if self._model is None:
                model = OpenVocabulary()
                _ = model.encoder  # it takes seconds to load, which a new label must not wait for
                self._model = model
            return self._model

    def cells(self, source: ImageSource, digest: str) -> Cells:
        """Return the cells of a photo whose `content_digest` is given."""
        [cells] = self.cells_each([source], [digest])
        return cells

    def cells_each(self, sources: Sequence[ImageSource], digests: Sequence[str]) -> Iterator[Cells]:
        """Yield each photo's cells. Each is stored as soon as it is made, so a stopped pass loses nothing."""
        with cache.hold(fingerprint({}, self.model.identity, bf16_allowed())) as folder:
            paths = [folder / f"{digest[:32]}-0.features" for digest in digests]
            for start in range(0, len(paths), CHUNK):
                yield from self._cached(sources[start : start + CHUNK], paths[start : start + CHUNK])

    def _cached(self, sources: Sequence[ImageSource], paths: Sequence[Path]) -> Iterator[Cells]:
        stored = [read_entry(path) for path in paths]
        missing = [source for source, content in zip(sources, stored, strict=True) if content is None]
        cache.make_room(paths[0].parent, keep=(), missing_bytes=len(missing) * ENTRY_BYTES)
        made = self.model.cells_each(missing) if missing else iter(())
        for path, content in zip(paths, stored, strict=True):
            if content is None:
                arrays = {name: np.ascontiguousarray(array) for name, array in vars(next(made)).items()}
                write_entry(path, safetensors.numpy.save(arrays))
            else:
                arrays = safetensors.numpy.load(bytes(content))
            yield Cells(**arrays)


TEACHER = Teacher()


def content_digest(source: ImageSource) -> str:
    """Hash a file's bytes, as `Photo.digest` does, or the pixels of an image in memory."""
    if isinstance(source, str | os.PathLike):
        return file_digest(Path(source))
    image = load_image(source)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
