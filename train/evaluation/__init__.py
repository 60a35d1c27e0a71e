"""Scoring a model on labelled photos, and the report."""
