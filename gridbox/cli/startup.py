"""Shortens a command's start. These change the whole process, so the library does not do them."""

import atexit
import gc
import sys
from types import SimpleNamespace
from typing import Any


def collect_garbage_less() -> None:
    """Importing torch makes many lasting objects; walking them, then and at exit, slows every command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def import_without_compiler() -> None:
    """Import torchvision and timm without `torch.compile`'s machinery, a third of a photo's time.

    They load it for RoIAlign and for a decorator, and detection uses neither.
    """
    import torch

    unused: Any = SimpleNamespace(roi_align=None, RoIAlign=None)
    sys.modules.setdefault("torchvision.ops.roi_align", unused)
    compiler: Any = torch.compiler
    disable, compiler.disable = compiler.disable, lambda function=None, **_: function or (lambda same: same)
    try:
        import timm  # noqa: F401
    finally:
        compiler.disable = disable
