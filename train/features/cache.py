"""The feature cache's place on disk: its size limit, and runs that share it.

Each trunk and setting has a folder. A run holds a lock file in its folder, and nothing is evicted
from a folder that another run holds. The system frees the lock of a killed run.
"""

import errno
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gridbox.model.cache import Entry, entries
from gridbox.model.environment import GB, cache_folder, cache_limit

SPARE_DISK = GB // 2
_KEY, _LOCK = "[0-9a-f]" * 32, "[0-9a-f]" * 12 + ".lock"


def cache_size() -> int:
    return sum(entry.size for entry in _entries([*_feature_folders(), *_model_folders()]))


@contextmanager
def hold(key: str) -> Iterator[Path]:
    """Yield the folder for features made under `key`, safe from other runs' eviction."""
    folder = cache_folder() / "features" / key
    lock = FileLock(folder / f"{secrets.token_hex(6)}.lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        advice = f"cannot write the cache ({error.strerror}); set GRIDBOX_CACHE to another folder"
        raise OSError(error.errno, advice, str(cache_folder())) from error
    try:
        yield folder
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def make_room(held: Path, keep: Collection[Path], missing_bytes: int) -> None:
    """Evict the views used longest ago until `missing_bytes` more fit, or say that they cannot."""
    if not missing_bytes:
        return
    folders = _feature_folders()
    spare = shutil.disk_usage(held).free - SPARE_DISK
    used = sum(entry.size for entry in _entries(folders))
    excess = max(used + missing_bytes - cache_limit(), missing_bytes - spare)
    if excess <= 0:
        return
    own_locks = {held: 1}
    idle = [folder for folder in folders if _count_holders(folder) == own_locks.get(folder, 0)]
    for _, size, path in sorted(_entries(idle)):
        if excess > 0 and Path(path) not in keep:
            Path(path).unlink(missing_ok=True)
            excess, spare = excess - size, spare + size
    if missing_bytes > spare:
        raise OSError(
            errno.ENOSPC,
            f"the features need {missing_bytes / GB:.1f} GB and the disk can spare "
            f"{max(spare, 0) / GB:.1f}; free some, or set GRIDBOX_CACHE to another disk",
            str(cache_folder()),
        )


def clear_cache() -> int:
    """Delete all of our own files that no running training needs, and return the bytes freed."""
    before = cache_size()
    idle = [folder for folder in _feature_folders() if not _count_holders(folder)]
    for entry in _entries([*idle, *_model_folders()]):
        Path(entry.path).unlink(missing_ok=True)
    for folder in idle:
        with suppress(OSError):  # it stays if anything else is in it
            folder.rmdir()
    return before - cache_size()


def _model_folders() -> list[Path]:
    return [cache_folder() / "compiled", cache_folder() / "names"]


def _feature_folders() -> list[Path]:
    return list(cache_folder().glob(f"features/{_KEY}"))


def _count_holders(folder: Path) -> int:
    count = 0
    for path in folder.glob(_LOCK):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            count += 1
    return count


def _entries(folders: Iterable[Path]) -> list[Entry]:
    return [entry for folder in folders for entry in entries(folder)]
