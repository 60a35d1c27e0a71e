"""Reproduces the bundled models."""
