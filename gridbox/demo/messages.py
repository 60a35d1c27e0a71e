"""Errors, worded for a visitor, who has no terminal and no business with the server's folders."""

import re
import tempfile
from pathlib import Path

from gridbox.errors import explain
from gridbox.model.environment import cache_folder

TERMINAL_ADVICE = re.compile(r"[;:.] [^;:]*(`gridbox |`hf |\s--[a-z]).*")


def visitor_message(error: BaseException, *folders: Path) -> str:
    """Explain an error. Files in `folders`, or in the server's own, are named without their place."""
    text = explain(error)
    for folder in folders:
        text = re.sub(rf"{re.escape(str(folder))}[/\\]?", "", text)
    for root in (cache_folder(), tempfile.gettempdir()):
        text = re.sub(rf"{re.escape(str(root))}([/\\][\w.-]+(?=[/\\]))*[/\\]?", "", text)
    return TERMINAL_ADVICE.sub("", text).removeprefix(": ")
