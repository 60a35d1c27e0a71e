"""`gridbox train`: `fit`, in a process that is set up for it."""

from typing import Any

from gridbox.train.fitting import fit
from gridbox.train.memory import keep_freed_memory


def run(**options: Any) -> None:
    keep_freed_memory()
    fit(**{name: value for name, value in options.items() if value is not None})
