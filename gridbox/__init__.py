"""Gridbox: an object detector that trains and runs on a CPU."""

from pathlib import Path

import lazy_loader

# In a checkout, model/ and train/ lie beside this package; an install puts them inside it.
_root = Path(__file__).parent.parent
if not (_root / "gridbox" / "model").is_dir():
    __path__.append(str(_root))

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
