"""The Detector: a network that can detect, and be saved, loaded and shared."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self, overload

import torch
from huggingface_hub import PyTorchModelHubMixin

from .config import Config, read_config
from .inference.backends import (
    WORTH_COMPILING,
    WeightWatch,
    best_device,
    eager_runner,
    fastest_runner,
    fingerprint,
)
from .inference.detections import Detections
from .inference.pipeline import Predictor, Settings
from .inference.threads import Item, Result, map_ahead
from .media.images import ImageSource
from .names import DEFAULT_MODEL, DEFAULT_OVERLAP
from .network.network import Decoded, Network
from .network.trunks import Trunk, build_trunk
from .store import folder as storage
from .store import hub
from .store.card import model_card

_compiling = threading.Lock()


class Detector(Network, PyTorchModelHubMixin):
    """Finds objects in photos. Get one from `Detector.from_pretrained` or `gridbox.train.fit`."""

    def __init__(self, config: Config, trunk: Trunk | None = None) -> None:
        super().__init__(config, trunk)
        self._compiled: tuple[Config, WeightWatch, dict[int, Predictor]] | None = None

    @overload
    def detect(self, source: ImageSource, threshold: float | None = ..., **options: Any) -> Detections: ...
    @overload
    def detect(
        self, source: list[Any] | tuple[Any, ...], threshold: float | None = ..., **options: Any
    ) -> list[Detections]: ...
    def detect(self, source: Any, threshold: float | None = None, **options: Any) -> Any:
        """Find the objects in a path, PIL image or RGB array; a list gives a list.

        `threshold` is the lowest score to keep, by default the model's own. For the `options`
        `overlap`, `across_labels` and `tile`, see `settings`.
        """
        if isinstance(source, list | tuple):
            return list(self.detect_each(source, threshold, **options))
        settings = self.settings(threshold, **options)
        return self.predictor()(source, settings)

    def detect_each(
        self, sources: Iterable[ImageSource], threshold: float | None = None, **options: Any
    ) -> Iterator[Detections]:
        """Detect in a stream of photos on all cores, in order, holding only a few at a time."""
        settings = self.settings(threshold, **options)
        return self.map(lambda predict, source: predict(source, settings), sources)

    def map(
        self, work: Callable[[Predictor, Item], Result], items: Iterable[Item], count: float = math.inf
    ) -> Iterator[Result]:
        """Yield `work(predictor, item)` for each item, in the way that is quickest for `count` photos."""
        if count * (self.config.preprocessing.size / 320) ** 2 < WORTH_COMPILING:
            return map_ahead(partial(work, self.predictor(compiled=False)), items, workers=1)
        workers = torch.get_num_threads()
        return map_ahead(partial(work, self.predictor(workers)), items, workers)

    def settings(
        self,
        threshold: float | None = None,
        overlap: float = DEFAULT_OVERLAP,
        across_labels: bool = False,
        tile: int | None = None,
    ) -> Settings:
        """Check a detection's settings.

        Of two boxes whose IoU is over `overlap` the weaker goes: if they have the same label or,
        with `across_labels`, any. `tile` also looks at overlapping squares of that many pixels.
        """
        return Settings(
            self.config.threshold if threshold is None else threshold, overlap, across_labels, tile
        )

    def predictor(self, streams: int = 1, compiled: bool = True) -> Predictor:
        """Return the current weights ready to run, for `streams` threads that call at once."""
        if not compiled:
            return Predictor(self.config, eager_runner(Decoded(self).eval()))
        with _compiling:
            if not self._compiled or self._compiled[0] is not self.config or self._compiled[1].changed():
                self._compiled = None
            predictors = self._compiled[2] if self._compiled else {}
            if streams not in predictors:
                config, graph = self.config, Decoded(self).eval()
                key = fingerprint(graph, config.preprocessing, config.encoding, config.box_voting)
                predictors[streams] = Predictor(
                    config, fastest_runner(graph, config.preprocessing.size, key, streams)
                )
                self._compiled = (config, WeightWatch(self), predictors)
            return predictors[streams]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_compiled": None}  # a copy compiles its own

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls,
        name: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        device: str | torch.device | None = None,
        **hub_options: Any,
    ) -> Self:
        """Load a bundled model by name, a model folder, or a Hub id.

        `hub_options`, such as `revision` and `token`, go to `huggingface_hub.hf_hub_download`.
        """
        folder = hub.locate(name, **hub_options)
        config = read_config(storage.current(folder, storage.CONFIG))
        if (folder / storage.WEIGHTS_ABOVE_TRUNK).exists() and folder.parent == storage.BUNDLE:
            detector = cls(config, build_trunk(config.trunk, weights=True))
            storage.load_weights(
                detector, folder / storage.WEIGHTS_ABOVE_TRUNK, detector.trunk.state_dict(prefix="trunk.")
            )
        else:
            detector = cls(config)
            storage.load_weights(detector, storage.current(folder, storage.WEIGHTS), {})
        return detector.to(device or best_device())

    def save_pretrained(self, folder: str | os.PathLike[str], *, half: bool = False) -> None:  # type: ignore[override]
        """Write a self-contained model folder. If that fails, a model already there stays whole."""
        storage.write_folder(Path(folder), self.files(half=half))

    def push_to_hub(  # type: ignore[override]
        self, repo_id: str, *, private: bool = True, token: str | None = None, **commit_options: Any
    ) -> str:
        """Upload weights, config and a current card, and return the model's address.

        A new repository is private unless `private=False`. `commit_options`, such as
        `commit_message`, go to `HfApi.create_commit`.
        """
        return hub.upload(repo_id, "model", lambda name: self.files(name), private, token, **commit_options)

    def files(self, name: str = "path/to/this/folder", half: bool = False) -> dict[str, bytes]:
        """Return the content of a model folder, whose card loads the model as `name`."""
        return {
            storage.WEIGHTS: storage.pack_weights(self.state_dict(), half),
            storage.CONFIG: self.config.model_dump_json(indent=2).encode() + b"\n",
            storage.CARD: model_card(self.config, self.grid_size, name).encode(),
        }
