"""The cache pass, which runs the frozen part once per view, and batches read back from it."""

import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from gridbox.model.files import replacing
from gridbox.model.inference.backends import WORTH_COMPILING, eager_runner, fastest_runner, fingerprint
from gridbox.model.inference.threads import map_ahead
from gridbox.model.media.images import load_reduced
from gridbox.model.network.network import Network

from ..data.photos import Photo
from ..progress import Progress, Reporter
from . import cache
from .cut import BelowSeam, Seam
from .views import VERSION, View

log = logging.getLogger(__name__)


class CachedView(NamedTuple):
    path: Path
    view: View


class Batch(NamedTuple):
    """B views' features, and their M boxes in one flat list."""

    levels: list[Tensor]  # each (B, C, H, W)
    boxes: Tensor  # (M, 4) normalised xyxy
    images: Tensor  # (M,) which view holds the box
    classes: Tensor  # (M,)
    ignored: Tensor  # (M,)


@contextmanager
def cached_views(
    network: Network,
    seam: Seam,
    photos: Sequence[Photo],
    count: int,
    report: Reporter,
    deadline: float = math.inf,
) -> Iterator[list[CachedView]]:
    """Yield `count` views of each photo, computing those that the cache lacks.

    A photo gets fewer if the pass would end after `deadline`, or the cache outgrow its limit.
    """
    frozen, settings = BelowSeam(network, seam), network.config.preprocessing
    key = fingerprint(frozen, seam, settings, VERSION)
    run = eager_runner(frozen)
    view_bytes = sum(level.nbytes for level in run(np.zeros((1, settings.size, settings.size, 3), np.uint8)))
    fitting = cache.size_limit() // (view_bytes * len(photos))
    if not fitting:
        raise ValueError(
            f"one view of each photo needs {view_bytes * len(photos) / cache.GB:.1f} GB of cache, "
            "which is over its limit: raise GRIDBOX_CACHE_GB"
        )
    if fitting < count:
        log.info("Using %d views of each photo; more would need a larger GRIDBOX_CACHE_GB", fitting)
    count, workers = min(count, fitting), torch.get_num_threads()

    with cache.hold(key) as folder:
        paths = dict(zip(photos, map_ahead(lambda p: _paths(folder, p, count), photos, workers), strict=True))
        missing = {photo: [n for n in range(count) if not _touch(paths[photo][n])] for photo in photos}
        todo = [photo for photo in photos if missing[photo]]
        total = sum(map(len, missing.values()))
        cache.make_room(folder, {path for each in paths.values() for path in each}, total * view_bytes)
        if total >= WORTH_COMPILING:
            run = fastest_runner(frozen, settings.size, key, streams=workers)
        allowed = count

        def compute(photo: Photo) -> int:
            image, _ = load_reduced(photo.path, settings.size)
            made = {n: View(photo, settings.size, n).pixels(image) for n in missing[photo] if n < allowed}
            for number, pixels in made.items():
                _write(paths[photo][number], run(pixels[None]))
            return len(made)

        started, made_count = time.monotonic(), 0
        for done, made in enumerate(map_ahead(compute, todo, workers), start=1):
            made_count += made
            report(Progress("Caching features", done / len(todo)))
            if made_count > 50 and done < len(todo):
                now = time.monotonic()
                affordable = (deadline - now) * made_count / (now - started) / (len(todo) - done)
                allowed = int(np.clip(affordable, 1, count))
        yield [
            CachedView(path, View(photo, settings.size, number))
            for photo in photos
            for number, path in enumerate(paths[photo])
            if path.exists()
        ]


def read_batch(chosen: Sequence[CachedView], classes: dict[str, int], device: torch.device) -> Batch:
    """Map the views' files into memory, and gather their half-precision levels and their boxes."""
    stored = [safetensors.torch.load_file(cached.path) for cached in chosen]
    levels = [
        torch.stack([one[name] for one in stored]).to(device).permute(0, 3, 1, 2)
        for name in sorted(stored[0])
    ]
    boxes, objects = zip(*(cached.view.boxes() for cached in chosen), strict=True)
    rows = [
        (image, classes[view.photo.labels[index]], int(view.photo.ignored[index]))
        for image, (_, view) in enumerate(chosen)
        for index in objects[image].tolist()
    ]
    images, labels, ignored = torch.tensor(rows, dtype=torch.long, device=device).reshape(-1, 3).T
    flat = torch.from_numpy(np.concatenate(boxes)).to(device)
    return Batch(levels, flat, images, labels, ignored.bool())


def _paths(folder: Path, photo: Photo, count: int) -> list[Path]:
    return [folder / f"{photo.digest[:32]}-{number}.safetensors" for number in range(count)]


def _touch(path: Path) -> bool:
    """Mark a view as just used, and return whether it is there and whole."""
    try:
        os.utime(path)
        with safe_open(path, "numpy"):
            return True
    except FileNotFoundError:
        return False
    except SafetensorError:  # cut off by a power failure
        path.unlink(missing_ok=True)
        return False


def _write(path: Path, levels: list[Tensor]) -> None:
    arrays = {f"level{i}": level[0].contiguous().numpy() for i, level in enumerate(levels)}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays))
