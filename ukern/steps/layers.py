"""The layers that a chain is made of. They work on (images, height, width, channels) views."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..core.arrays import UINT8, Allocate, Array
from ..core.builder import Builder
from ..core.choices import Chooser
from ..core.target import Target
from ..core.views import DType, Shape, View, ceil_div
from .elementwise import Map, elementwise
from .epilogue import Epilogue
from .filters import Filter, Packing, Weights
from .products.operands import Panels
from .products.staging import line_stride
from .window import Window

Image = tuple[int, int, int]  # height, width, channels


def has_dense_channels(view: View) -> bool:
    return view.dtype.isnative and (view.shape[3] == 1 or view.strides[3] == view.dtype.itemsize)


class Algorithm(NamedTuple):
    """One way to compute a layer."""

    name: str
    cost: Callable[[Target, "Layer"], float]  # rough cycles for one pixel of the output
    lower: Callable[[Builder, "Layer", View, View], None]  # adds the steps from input to output
    # Whether the kernels can take a view as it lies. If not, `copy_input` makes a temporary that
    # they can, with the layer that reads it; and the output passes through dense channels.
    reads_in_place: Callable[[Target, "Layer", View], bool] = lambda *_: True
    copy_input: Callable[[Builder, "Layer", View], tuple["Layer", View]] | None = None
    writes_in_place: Callable[[View], bool] = lambda _: True
    is_product: bool = False  # it mixes channels, and needs its padding spelled out
    tiles: bool = True  # it can run on part of an image
    # One that cuts the images up by itself runs alone, as these patches, in place of `lower`.
    patches: Callable[[Builder, "Layer", View, View], list["Patch"]] | None = None


class Convolution(NamedTuple):
    """A row of the table of convolution algorithms."""

    algorithm: Algorithm  # its name, `cost` and `lower`
    applies: Callable[[Target, Weights], bool]
    pack: Callable[[Weights, Chooser, Allocate], Packing]
    unpack: Callable[[Filter], Array]  # 8-bit values come back as int8 would hold them
    # One that serves only some layouts shares another's `pack`. It takes a layer that runs alone
    # from that other wherever this says so, given the input and the output.
    takes_over: Callable[[Builder, "Layer", View, View], bool] | None = None
    # One that pays only on some images gives the layer its algorithm once their size is known.
    for_image: Callable[[Builder, "Layer"], "Layer"] = lambda _, layer: layer


class Layer(NamedTuple):
    """Its operands are views, so that a tile can slice them."""

    algorithm: Algorithm
    input: Image
    shape: Image  # of the output
    dtype: DType  # of the output
    window: Window = Window()
    label: str = ""
    # Of a convolution. The views have the output's channels along their last axis, but a product's
    # weights are (groups, K, a group's channels).
    filter: Filter | None = None
    weights: View | None = None
    weight_zeros: View | None = None
    epilogue: Epilogue = Epilogue()
    skips_padding: bool = False  # a product leaves out the filter's rows that miss the image
    # Of a pool or an elementwise layer. `other` is shaped like the output.
    operation: Map | None = None
    other: View | None = None
    other_first: bool = False
    operands: tuple[View, ...] = ()  # a dense layer's inputs after the first

    @property
    def is_product(self) -> bool:
        return self.algorithm.is_product

    @property
    def is_elementwise(self) -> bool:
        return self.algorithm is ELEMENTWISE

    @property
    def panels(self) -> Panels | None:
        layout = self.filter and self.filter.packing.layout
        return layout.panels if layout else None

    @property
    def group(self) -> tuple[int, int]:
        """The channels of the input and of the output that depend on each other."""
        f = self.filter
        return (f.shape[1], f.shape[0] // f.groups) if f else (1, 1)

    @property
    def keeps_channels(self) -> bool:
        """Whether each channel of the output needs only the same one of the input."""
        return not self.algorithm.is_product and self.group == (1, 1)


class Patch(NamedTuple):
    """Layers that run from one view to another, a tile of the output at a time."""

    layers: Sequence[Layer]
    tile: Image
    source: View
    target: View


def _map_cycles(target: Target, layer: Layer) -> float:
    vectors = ceil_div(layer.shape[2] * layer.dtype.itemsize, target.vector_bytes)
    return target.costs.map_vector_cycles * vectors


def _add_map(b: Builder, layer: Layer, x: View, y: View) -> None:
    assert layer.operation
    inputs = filter(None, (layer.other, x) if layer.other_first else (x, layer.other))
    elementwise(b, layer.operation, y, *inputs)


ELEMENTWISE = Algorithm("elementwise", _map_cycles, _add_map)


def mapping(operation: Map, shape: Image, dtype: DType, label: str = "") -> Layer:
    """An operation on the running tensor. If it has a second operand, that is set as `other`."""
    return Layer(ELEMENTWISE, shape, shape, dtype, label=label, operation=operation)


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
