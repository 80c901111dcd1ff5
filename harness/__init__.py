"""Tests, times and tunes what the kernel lists hold. The library never imports it."""

from .tuner import tune

__all__ = ["tune"]
