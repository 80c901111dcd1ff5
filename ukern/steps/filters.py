"""Convolution weights, packed for the kernels."""

from ..core.views import Shape


class Filter:
    shape: Shape  # (out, in / groups, height, width)
