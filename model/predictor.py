"""The Predictor: a saved model, ready to detect without PyTorch."""

import importlib.util
import json
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from .config import Config, Preprocessing, read_config
from .environment import device_name, thread_count
from .inference.backends import Backend, compile_graph
from .inference.graph import Graph
from .inference.pipeline import Pipeline
from .store import folder as storage
from .store.locate import DownloadOptions, Name, locate, one_name


class Predictor(Pipeline):
    """Detects as `Detector` does, with weights that stay as they were saved."""

    def __init__(self, config: Config, make_backend: Callable[[int], Backend]) -> None:
        self.config = config
        self._make_backend, self._lock = cache(make_backend), threading.Lock()

    def backend(self, streams: int = 1) -> Backend:
        with self._lock:
            return self._make_backend(streams)

    @classmethod
    def from_pretrained(
        cls,
        name: Name | None = None,
        *,
        pretrained_model_name_or_path: Name | None = None,
        subfolder: str | None = None,
        **hub_options: Any,
    ) -> Self:
        """Load a bundled model by name, a model folder, a Hub id, or a file from `gridbox export`.

        A model that carries no graph, or a GRIDBOX_DEVICE other than the CPU, needs PyTorch after all.
        """
        name, options = one_name(name, pretrained_model_name_or_path), DownloadOptions(**hub_options)
        path = Path(name).expanduser()
        if path.suffix.lower() == ".onnx" and not path.is_dir():
            config, graph = _read_export(path)
            return cls(config, partial(compile_graph, graph, thread_count(), cached=True))
        folder = locate(name, subfolder, options)
        config = read_config(storage.current(folder, storage.CONFIG))
        if device_name() in (None, "cpu") and (stored := _read_graph(folder, config)):
            return cls(config, partial(compile_graph, stored, thread_count(), cached=True))
        if not importlib.util.find_spec("torch"):
            raise ModuleNotFoundError(
                f"{name} needs PyTorch here: only a model with a {storage.GRAPH} that fits its config runs "
                "without it, on the CPU. Use the full install, where `save_pretrained` also writes that file"
            )
        from .detector import Detector

        return cls(config, Detector.from_pretrained(folder).backend)


def _read_graph(folder: Path, config: Config) -> Graph | None:
    """Return the folder's graph, unless it has none that was made for this config."""
    path = storage.current(folder, storage.GRAPH)
    if not path.is_file() or config.signature.encode() not in (operations := path.read_bytes()):
        return None
    weights = storage.as_float32(storage.read_tensors(storage.current(folder, storage.WEIGHTS))[0])
    calibration = storage.read_calibration(folder)
    return Graph(operations, weights, calibration.if_for(weights, config) if calibration else {}, str(path))


def _read_export(path: Path) -> tuple[Config, Graph]:
    graph = Graph(path.read_bytes(), name=str(path))
    try:
        metadata = {entry.key: entry.value for entry in graph.model().metadata_props}
        labels, size, threshold = (json.loads(metadata[key]) for key in ("labels", "size", "threshold"))
        ids = json.loads(metadata.get("label_ids", "{}"))
        config = Config(
            labels=labels, label_ids=ids, preprocessing=Preprocessing(size=size), threshold=threshold
        )
    except (KeyError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or was not written by `gridbox export`") from error
    return config, graph
