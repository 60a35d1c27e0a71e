"""The models that a visitor may choose. A name from a visitor never reaches the file system."""

import tempfile
import threading
from functools import cache, lru_cache
from pathlib import Path

import huggingface_hub

from gridbox.model.choices import BUNDLED_MODELS
from gridbox.model.config import read_config
from gridbox.model.detector import Detector
from gridbox.model.network.trunks import TRUNKS
from gridbox.model.store import folder as storage
from gridbox.model.store import hub
from gridbox.model.store.locate import HUB_ID

from .common import MAX_HUB_MODEL_MB
from .workspace import Workspace

YOURS = "the model you trained"

_bundled = cache(Detector.from_pretrained)


class Models:
    def __init__(self, first: str) -> None:
        self.first = first if first in BUNDLED_MODELS else f"{Path(first).resolve().name} (this page's model)"
        self.names = list(dict.fromkeys([self.first, *BUNDLED_MODELS]))
        self.default = Detector.from_pretrained(first)
        self.default.backend()  # compile now, so that the first visitor does not wait
        self.loading = threading.Lock()

    def get(self, name: str, workspace: Workspace | None = None) -> Detector:
        if name == self.first:
            return self.default
        if name == YOURS:
            if not (workspace and workspace.detector):
                raise ValueError("Train a model in the Teach tab first.")
            return workspace.detector
        with self.loading:
            return _bundled(name) if name in BUNDLED_MODELS else _from_hub(str(name).strip())


@lru_cache(maxsize=3)
def _from_hub(repo_id: str) -> Detector:
    """Load a public model from its config and weights alone: a stranger's graph is never fetched.

    The server's own token and downloads are not the visitor's to use.
    """
    if not HUB_ID.fullmatch(repo_id):
        raise ValueError("Choose a model from the list, or type a Hub id such as user/model.")
    with tempfile.TemporaryDirectory() as downloads, hub.hub_errors(repo_id):
        revision = None
        for name, limit in ((storage.CONFIG, 2), (storage.WEIGHTS, MAX_HUB_MODEL_MB)):
            url = huggingface_hub.hf_hub_url(repo_id, name, revision=revision)
            metadata = huggingface_hub.get_hf_file_metadata(url, token=False)
            revision = metadata.commit_hash
            if metadata.size is None or metadata.size > limit * 10**6:
                raise ValueError(f"{repo_id}: its {name} is over this page's limit of {limit} MB")
        folder = hub.download(repo_id, extras=(), revision=revision, token=False, cache_dir=downloads)
        if read_config(folder / storage.CONFIG).trunk not in TRUNKS:  # a timm model can be of any size
            raise ValueError(f"{repo_id}: this page runs only the trunks {', '.join(TRUNKS)}")
        return Detector.from_pretrained(folder)
