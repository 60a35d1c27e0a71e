"""The files of Google's OWL-ViT (Apache-2.0), which `gridbox-open` downloads on first use."""

import logging
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from ..choices import OPEN_MODEL
from .folder import WEIGHTS
from .locate import DownloadOptions

REPO_ID = "google/owlvit-base-patch32"
REVISION = "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
MEGABYTES = 613
VOCABULARY, MERGES = "vocab.json", "merges.txt"  # the tokenizer's

log = logging.getLogger(__name__)


def download_owlvit(options: DownloadOptions | None = None) -> Path:
    """Return the folder of its files. Once they are in the Hub's cache, no request is made."""
    from .hub import hub_errors  # the Hub's client is slow to load, and most models do without it

    options = options or DownloadOptions()
    if options.revision not in (None, "main", REVISION):
        raise ValueError(f"{OPEN_MODEL} has one version, and no revision {options.revision}")
    if not options.force_download:
        with suppress(FileNotFoundError):
            return _fetch(replace(options, local_files_only=True))
    if not options.local_files_only:
        log.warning("Downloading %s, once: %d MB from %s", OPEN_MODEL, MEGABYTES, REPO_ID)
    try:
        with hub_errors(REPO_ID):
            return _fetch(options)
    except ConnectionError as error:
        raise ConnectionError(
            f"{OPEN_MODEL} needs a network on first use, to download {MEGABYTES} MB from {REPO_ID}, "
            "and the Hub cannot be reached"
        ) from error


def _fetch(options: DownloadOptions) -> Path:
    from huggingface_hub import hf_hub_download

    pinned = asdict(replace(options, revision=REVISION))
    paths = [hf_hub_download(REPO_ID, name, **pinned) for name in (VOCABULARY, MERGES, WEIGHTS)]
    return Path(paths[0]).parent
