"""Shortens a command's start. These change the whole process, so the library does not do them."""

import atexit
import gc
import sys


def collect_garbage_less() -> None:
    """Importing torch makes many lasting objects; walking them, then and at exit, slows every command."""
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # it would list what is left as leaks, in thirty lines
        gc.freeze()
