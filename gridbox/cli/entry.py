"""Runs the command that the arguments name, and turns its errors into one line."""

import importlib
import io
import logging
import os
import sys
import time
from collections.abc import Sequence

from ..errors import USER_ERRORS, explain_with_advice
from .parser import build_parser
from .startup import collect_garbage_less


def main(argv: Sequence[str] | None = None) -> None:
    started = time.monotonic()
    collect_garbage_less()
    options = vars(build_parser().parse_args(argv))
    name = options.pop("command")
    if name == "train":
        options["started"] = started
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may have letters that the terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("gridbox")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)

    try:
        importlib.import_module(f".commands.{name}", __package__).run(**options)
    except KeyboardInterrupt as stop:
        print(f"\n{str(stop) or 'Stopped.'}", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except USER_ERRORS as error:
        sys.exit(f"gridbox: {explain_with_advice(error)}")
