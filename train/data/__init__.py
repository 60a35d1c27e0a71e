"""Labelled photos: reading them in any format, and splitting them. Start at `reader.py`."""
