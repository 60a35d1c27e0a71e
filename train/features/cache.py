"""The feature cache's place on disk: its size limit, and runs that share it.

Each trunk and setting has a folder. A run holds a lock file in its folder, and nothing is evicted
from a folder that another run holds. The system frees the lock of a killed run.
"""

import errno
import os
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gridbox.model.names import cache_folder

GB = 10**9
DEFAULT_LIMIT_GB = 20
SPARE_DISK = GB // 2


def size_limit() -> int:
    """Return the most bytes that cached features may take."""
    return int(float(os.environ.get("GRIDBOX_CACHE_GB") or DEFAULT_LIMIT_GB) * GB)


def cache_size() -> int:
    return sum(size for _, size, _ in _files(cache_folder().glob("*")))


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


def make_room(folder: Path, keep: Collection[Path], missing_bytes: int) -> None:
    """Evict the views used longest ago until `missing_bytes` more fit, or say that they cannot."""
    if not missing_bytes:
        return
    folders = list(folder.parent.iterdir())
    spare = shutil.disk_usage(folder).free - SPARE_DISK
    used = sum(size for _, size, _ in _files(folders))
    excess = max(used + missing_bytes - size_limit(), missing_bytes - spare)
    if excess <= 0:
        return
    idle = [other for other in folders if _holders(other) <= (other == folder)]
    for _, size, path in sorted(_files(idle)):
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
    """Delete all that no running training needs, and return the bytes freed."""
    before = cache_size()
    for folder in [*cache_folder().glob("features/*"), *cache_folder().glob("compiled")]:
        if not _holders(folder):
            shutil.rmtree(folder)
    return before - cache_size()


def _holders(folder: Path) -> int:
    count = 0
    for path in folder.glob("*.lock"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            count += 1
    return count


def _files(folders: Iterable[Path]) -> Iterator[tuple[float, int, str]]:
    """Yield the last use, size and path of each file. There can be 100,000, too many for pathlib."""
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for path in (f"{parent}{os.sep}{name}" for name in names if not name.endswith(".lock")):
                try:
                    status = os.stat(path)
                except FileNotFoundError:  # another run may evict it meanwhile
                    continue
                yield status.st_mtime, status.st_size, path
