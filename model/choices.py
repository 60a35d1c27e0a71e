"""Names and defaults that every part shares. The command line reads them before it loads anything heavy."""

from typing import Literal, get_args

Encoding = Literal["ltrb", "centroid", "corners", "minmax"]
ENCODINGS: tuple[Encoding, ...] = get_args(Encoding)

OBJECT = "object"  # the label of a thing that has no name of its own

DEFAULT_MODEL = "gridbox-fast"
BUNDLED_MODELS = (DEFAULT_MODEL, "gridbox-accurate")
OPEN_MODEL = "gridbox-open"  # it finds things by name, and is downloaded
OPEN_TRUNK, OPEN_SIZE = "owlvit", 768
NAMED_MODELS = (*BUNDLED_MODELS, OPEN_MODEL)
DEFAULT_OVERLAP = 0.5
DEFAULT_TILE = 640
