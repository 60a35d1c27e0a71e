"""The command line: the parser, and a file for each command."""

from .entry import main

__all__ = ["main"]
