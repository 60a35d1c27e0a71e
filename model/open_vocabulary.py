"""`gridbox-open` in its two halves, so that new names need no new pass over a photo.

    model = OpenVocabulary()                          # downloads on first use
    cells = model.cells("a.jpg")                      # the slow half, the same for all names
    for cells in model.cells_each(paths): ...         # the same for many photos, on all cores

    weights = model.label_weights(["kettle", "mug"])  # a row for each name; kept on disk
    cells.logits(weights), cells.scores(weights)      # (576, K), beside cells.boxes (576, 4)
    model.detect(cells, "a.jpg", ["kettle", "mug"])   # Detections in milliseconds, as a Detector gives

`Cells` (inference/cells.py) is five arrays of 1.5 MB in all: store `vars(cells)`, and restore with
`Cells(**arrays)`. Put `model.identity` in the key of such a cache. To turn scores of your own into
`Detections`, see `inference.pipeline.detect_outputs`.

`Detector` and `Predictor` give this model through `from_pretrained("gridbox-open", labels=...)`. Their
`with_labels(names)` returns one for other names that shares the compiled trunk, and their
`open_vocabulary` is an instance of this class (on other models, None). All instances share one compiled
trunk and are safe to call from several threads. PyTorch is loaded only for a name that is new to this
machine, and to compile the trunk once.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from .cache import fingerprint, keep_latest, read_entry, write_entry
from .choices import OPEN_MODEL
from .environment import bf16_allowed, cache_folder, thread_count
from .inference.backends import Backend, compile_graph
from .inference.cells import Cells, Named, read_cells
from .inference.detections import Detections
from .inference.graph import GRAPH_VERSION, DeferredGraph, Graph
from .inference.pipeline import Settings, detect_outputs
from .inference.threads import map_ahead, stream_count
from .inference.transform import Transform
from .labels import Names
from .media.images import ImageSource, load_reduced
from .store.locate import DownloadOptions
from .store.owlvit import REVISION, download_owlvit
from .vocabulary import PREPROCESSING, open_config

if TYPE_CHECKING:
    from .network.text import NameEncoder

KEPT_NAMES = 5000  # in the cache, at 2 kB each

_backends: WeakValueDictionary[tuple[int, int, bool], Backend] = WeakValueDictionary()
_compiling, _encoding = threading.Lock(), threading.Lock()


class OpenVocabulary:
    def __init__(self, options: DownloadOptions | None = None) -> None:
        self.folder = download_owlvit(options)
        self.identity = fingerprint({}, REVISION, GRAPH_VERSION)
        self._in_use: set[Backend] = set()  # a compiled trunk is freed with the last model that ran it

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "identity": self.identity, "_in_use": set()}

    def cells(self, source: ImageSource) -> Cells:
        """Return all that the model sees in a path, PIL image or RGB array."""
        return _cells(self._trunk(thread_count(), streams=1), source)

    def cells_each(self, sources: Iterable[ImageSource]) -> Iterator[Cells]:
        """Yield the cells of a stream of photos, in order."""
        streams = stream_count(sources, thread_count())
        return map_ahead(partial(_cells, self._trunk(thread_count(), streams)), sources, streams)

    def label_weights(self, labels: Names) -> np.ndarray:
        """Return a row of float32 weights for each distinct name, or say what is wrong with the names."""
        folder = cache_folder() / "names"
        paths = {
            name: folder / f"{fingerprint({}, self.identity, name)}-0.features"
            for name in open_config(labels).labels
        }
        rows = {name: bytes(read_entry(path) or b"") for name, path in paths.items()}
        if new := [name for name, row in rows.items() if not row]:
            with _encoding:
                rows |= zip(new, map(np.ndarray.tobytes, self.encoder(new)), strict=True)
            with suppress(OSError):  # without a cache, the next run encodes them again
                for name in new:
                    write_entry(paths[name], rows[name])
                keep_latest(folder, KEPT_NAMES)
        return np.stack([np.frombuffer(row, np.float32) for row in rows.values()])

    def detect(
        self, cells: Cells, source: ImageSource, labels: Names, threshold: float | None = None, **options: Any
    ) -> Detections:
        """Find names in the `cells` of the photo `source`. `options` are `overlap` and `across_labels`."""
        config = open_config(labels)
        settings = Settings(config.threshold if threshold is None else threshold, **options)
        return detect_outputs(
            config.labels, cells.decode(self.label_weights(config.labels)), settings, source
        )

    def backend(self, label_weights: np.ndarray, threads: int, streams: int = 1) -> Backend:
        """Return the whole model, with these names, as a backend for the pipeline."""
        return Named(self._trunk(threads, streams), label_weights)

    def _trunk(self, threads: int, streams: int) -> Backend:
        key = (threads, streams, bf16_allowed())
        with _compiling:
            if (backend := _backends.get(key)) is None:
                graph = DeferredGraph(self._trace, self.identity, OPEN_MODEL)
                backend = _backends[key] = compile_graph(graph, threads, streams, cached=True)
            self._in_use.add(backend)
        return backend

    def _trace(self) -> Graph:
        from .network.export import trace
        from .network.open_network import CellOutputs, open_network

        return trace(CellOutputs(open_network(self.folder)), PREPROCESSING.size)

    @cached_property
    def encoder(self) -> "NameEncoder":
        from .network.text import NameEncoder

        return NameEncoder(self.folder)


def _cells(backend: Backend, source: ImageSource) -> Cells:
    image, _ = load_reduced(source, PREPROCESSING.size)
    return read_cells(backend, Transform(PREPROCESSING.size).pixels(image)[None])
