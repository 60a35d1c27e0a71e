"""From a model's name to its folder: a bundled one, a local one, or one from the Hub."""

import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from ..choices import BUNDLED_MODELS, DEFAULT_MODEL, NAMED_MODELS
from .folder import BUNDLE, CONFIG, current

Name = str | os.PathLike[str]

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class DownloadOptions:
    """The options of `ModelHubMixin.from_pretrained` that say how to reach the Hub."""

    revision: str | None = None
    token: str | bool | None = None
    cache_dir: str | Path | None = None
    force_download: bool = False
    local_files_only: bool = False


def one_name(name: Name | None, pretrained_model_name_or_path: Name | None) -> Name:
    """Return the model that was named, under our keyword or the Hub's."""
    given = [each for each in (name, pretrained_model_name_or_path) if each is not None]
    if len(given) > 1:
        raise TypeError(f"give one model to load, not both {name} and {pretrained_model_name_or_path}")
    return given[0] if given else DEFAULT_MODEL


def locate(name: Name, subfolder: str | None, options: DownloadOptions) -> Path:
    """Return the folder that holds the model's config, downloading it if need be."""
    path = BUNDLE / name if name in BUNDLED_MODELS else Path(name).expanduser()
    folder = path / (subfolder or "")
    if current(folder, CONFIG).is_file():
        if options.revision not in (None, "main"):
            raise ValueError(f"{name} is a folder on this machine, so it has no revision {options.revision}")
        return folder
    if path.exists():
        raise FileNotFoundError(f"{folder} is not a model folder: give the folder that holds {CONFIG}")
    # "runs/typo" has the form of a Hub id, but where a folder "runs" exists it means a folder.
    asks_for_hub = options != DownloadOptions() or not path.parent.exists()
    if isinstance(name, str) and HUB_ID.fullmatch(name) and asks_for_hub:
        from .hub import download  # the Hub's client takes longer to load than a local model does

        return download(name, subfolder, **asdict(options))
    raise FileNotFoundError(
        f"{name}: no such model folder. A model is a folder, a Hub id such as user/model, "
        f"or one of {', '.join(NAMED_MODELS)}"
    )
