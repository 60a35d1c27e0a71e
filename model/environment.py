"""The environment variables that Gridbox reads. A bad value is refused by its name."""

import math
import os
import re
from pathlib import Path

import platformdirs

GB = 10**9
DEFAULT_CACHE_GB = 20


def cache_folder() -> Path:
    """Return where features and compiled networks are kept. All of it can be rebuilt."""
    return Path(_value("GRIDBOX_CACHE") or platformdirs.user_cache_dir("gridbox")).expanduser()


def cache_limit() -> int:
    """Return the most bytes that cached features may take."""
    text = _value("GRIDBOX_CACHE_GB") or str(DEFAULT_CACHE_GB)
    try:
        limit = float(text) * GB
    except ValueError:
        limit = math.nan
    if not 0 < limit < math.inf:
        raise ValueError(f"GRIDBOX_CACHE_GB must be a positive number, such as 50; got {text!r}")
    return int(limit)


def device_name() -> str | None:
    name = _value("GRIDBOX_DEVICE").lower()
    if name and not re.fullmatch(r"(cpu|cuda|mps|xpu)(:\d+)?", name):
        raise ValueError(f"GRIDBOX_DEVICE must be a device, such as cpu, cuda:1 or mps; got {name!r}")
    return name or None


def bf16_allowed() -> bool:
    return _is_on("GRIDBOX_BF16")


def int8_allowed() -> bool:
    return _is_on("GRIDBOX_INT8")


def thread_count() -> int:
    """Return OMP_NUM_THREADS, as PyTorch does, or else the cores that this process may use."""
    if re.fullmatch(r"[1-9]\d*", text := _value("OMP_NUM_THREADS")):
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_on(name: str) -> bool:
    text = _value(name).lower()
    if text in ("", "1", "true", "yes", "on"):
        return True
    if text in ("0", "false", "no", "off"):
        return False
    raise ValueError(f"{name} must be 0 or 1; got {text!r}")


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()
