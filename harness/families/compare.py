"""Comparisons of float32, which are drawn and timed like those of the other types."""

from .binary import cases, draw

__all__ = ["cases", "draw"]
