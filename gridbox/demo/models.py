"""The models that a visitor may choose. A name from a visitor never reaches the file system."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from gridbox.model.choices import NAMED_MODELS, OPEN_MODEL
from gridbox.model.detector import Detector
from gridbox.model.predictor import Predictor
from gridbox.model.store.locate import HUB_ID

from .threads import detached, hub_call
from .untrusted import load_from_hub

Model = Predictor | Detector

KEPT_MODELS = 4  # besides the named ones


class Models:
    """Each model loads once, on its own thread, however many visitors ask for it."""

    def __init__(self, first: str) -> None:
        self.first = first if first in NAMED_MODELS else f"{Path(first).resolve().name} (this page's model)"
        self.names = list(dict.fromkeys([self.first, *NAMED_MODELS]))
        ready = Future[Model]()
        ready.set_result(_compiled(Predictor.from_pretrained, first))  # now, so that no visitor waits
        self._models: dict[Hashable, Future[Model]] = {self.first: ready}
        self._lock = threading.Lock()

    def named(self, name: str | None, has_labels: bool = False) -> Future[Model]:
        """Without a name, labels mean the open model, and no labels the page's own."""
        name = (name or "").strip() or (OPEN_MODEL if has_labels else self.first)
        if name in self.names:
            return self._load(name, Predictor.from_pretrained, name)
        if not HUB_ID.fullmatch(name):
            raise ValueError("Choose a model from the list, or type a Hub id such as user/model.")
        return self._load(name, load_from_hub, name)

    def trained(self, folder: Path) -> Future[Model]:
        # A deleted model's number can come again, with another time.
        return self._load((folder, folder.stat().st_mtime_ns), Predictor.from_pretrained, str(folder))

    def _load(self, key: Hashable, load: Callable[[str], Model], name: str) -> Future[Model]:
        with self._lock:
            future = self._models.pop(key, None)
            if future is None or (future.done() and future.exception()):
                start = hub_call if load is load_from_hub else detached
                future = start(partial(_compiled, load, name))
            self._models[key] = future
            for old in [other for other in self._models if other not in self.names][:-KEPT_MODELS]:
                del self._models[old]
            return future


def _compiled(load: Callable[[str], Model], name: str) -> Model:
    model = load(name)
    model.backend()
    return model
