"""Names and places that the command line needs before it loads torch."""

import os
from pathlib import Path
from typing import Literal, get_args

Encoding = Literal["ltrb", "centroid", "corners", "minmax"]
ENCODINGS: tuple[Encoding, ...] = get_args(Encoding)

DEFAULT_MODEL = "gridbox-fast"
BUNDLED_MODELS = (DEFAULT_MODEL, "gridbox-accurate")
DEFAULT_OVERLAP = 0.5
DEFAULT_TILE = 640


def cache_folder() -> Path:
    """Return where features and compiled networks are kept. All of it can be rebuilt."""
    import platformdirs

    return Path(os.environ.get("GRIDBOX_CACHE") or platformdirs.user_cache_dir("gridbox"))
