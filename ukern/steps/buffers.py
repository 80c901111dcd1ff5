"""Temporary images, laid out for the layer that reads them."""

from ..core.arrays import UINT8
from ..core.builder import Builder
from ..core.views import DType, Shape, View
from .layers import Layer
from .products.staging import line_stride


def image_buffer(b: Builder, shape: Shape, dtype: DType, pixel: int, slack: int = 0) -> View:
    """With dense channels, and `pixel` bytes from one pixel to the next."""
    images, height, width, _ = shape
    memory = b.temporary((images * height * width * pixel + slack,), UINT8)
    strides = (height * width * pixel, width * pixel, pixel, dtype.itemsize)
    return View(memory.slot, memory.offset, shape, strides, dtype)


def buffer_for(b: Builder, shape: Shape, dtype: DType, reader: Layer | None) -> View:
    """Window kernels walk along a row a vector at a time, so their pixels spread over the cache."""
    size, walks = shape[3] * dtype.itemsize, reader and not reader.is_product
    return image_buffer(b, shape, dtype, line_stride(size) if walks and shape[3] > 32 else size)
