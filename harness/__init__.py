"""Tests, times and tunes what the kernel lists hold. The library never imports it."""
