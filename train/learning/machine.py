"""What training needs to know of, or ask of, the machine that it runs on."""

import ctypes
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gridbox.model.inference.backends import has_bf16

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def relative_speed(device: torch.device) -> float:
    """Guess the speed against two AVX2 cores. A timing would differ between runs, and so miss the cache."""
    if device.type != "cpu":
        return 6.0
    return (torch.get_num_threads() / 2) ** 0.7 * (2.0 if has_bf16(device) else 1.0)


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, which costs a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**27)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C into an event, so that it never lands in the middle of a weight update."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    previous = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
