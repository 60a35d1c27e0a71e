"""The rule for writing files: replace only what Gridbox wrote, with something whole, one run at a time."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class ForeignFileError(FileExistsError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} would be overwritten, and Gridbox did not write it: move it, or choose another place"
        )


def file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_foreign(path: Path, mark: bytes) -> bool:
    """Tell whether something lies at `path` that lacks the `mark` which our files of that kind hold."""
    return path.exists() and not (path.is_file() and mark in path.read_bytes())


@contextmanager
def replacing(path: Path, mark: bytes | None = None) -> Iterator[Path]:
    """Yield a hidden draft beside `path`, which takes its place if the block succeeds.

    Where the user chose the path, give the `mark` that a file there must hold to be replaced.
    """
    if mark and is_foreign(path, mark):
        raise ForeignFileError(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".gridbox-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make `folder`, and keep other runs out of it. A new folder that stays empty is removed again."""
    import filelock  # it loads asyncio, which a command that writes nothing need not wait for

    if folder.is_file():
        raise FileExistsError(f"{folder} is a file: give a folder")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".gridbox.lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(f"another run is writing to {folder}: choose another folder") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and removes it on release
            Path(lock.lock_file).unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
