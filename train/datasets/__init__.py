"""Reads a dataset in any of the usual formats, from a folder, a label file or a zip."""

from .reader import read_dataset

__all__ = ["read_dataset"]
