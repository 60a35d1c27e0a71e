"""A stranger's model, from the Hub or from a zip. Only its config and weights are taken, never its graph."""

import shutil
import tempfile
from pathlib import Path

import huggingface_hub

from gridbox.model.config import read_config
from gridbox.model.detector import Detector
from gridbox.model.network.trunks import TRUNKS
from gridbox.model.store import folder as storage
from gridbox.model.store import hub

from .limits import MAX_MODEL_MB, MB


def load_from_hub(repo_id: str) -> Detector:
    """Load a public model. The server's own token and downloads are not the visitor's to use."""
    with tempfile.TemporaryDirectory() as downloads, hub.hub_errors(repo_id):
        revision = None
        for name in (storage.CONFIG, storage.WEIGHTS):
            url = huggingface_hub.hf_hub_url(repo_id, name, revision=revision)
            metadata = huggingface_hub.get_hf_file_metadata(url, token=False)
            revision = metadata.commit_hash
            _check_size(repo_id, name, metadata.size)
        folder = hub.download(repo_id, extras=(), revision=revision, token=False, cache_dir=downloads)
        _check_trunk(repo_id, folder)
        return Detector.from_pretrained(folder)


def copy_model(source: Path, target: Path) -> Path:
    target.mkdir()
    for name in (storage.CONFIG, storage.WEIGHTS):
        _check_size(f"model {source.name}", name, (source / name).stat().st_size)
        shutil.copyfile(source / name, target / name)
    _check_trunk(f"model {source.name}", source)
    return target


def _check_size(model: str, name: str, size: int | None) -> None:
    limit = MAX_MODEL_MB if name == storage.WEIGHTS else 2
    if size is None or size > limit * MB:
        raise ValueError(f"{model}: its {name} is over this page's limit of {limit} MB")


def _check_trunk(model: str, folder: Path) -> None:
    if read_config(folder / storage.CONFIG).trunk not in TRUNKS:  # a timm model can be of any size
        raise ValueError(f"{model}: this page runs only the trunks {', '.join(TRUNKS)}")
