"""Plans ONNX's Resize. It is separable, so each step takes two axes: see runtime/drivers/resize.h."""

from collections.abc import Mapping
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from .._native import ffi, lib
from ..core.arrays import FLOAT32, Array
from ..core.builder import Builder
from ..core.kernels import Kernel
from ..core.program import Fields, Job, Step, Work
from ..core.views import Axis, DType, Shape, View, merge_axes, round_up
from ..quant import Quant
from .blocks import ONE, loop, share
from .products.finish import ratios
from .relayout import relayout

# In the order of the driver's enums.
COORDINATES = (
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
    "tf_half_pixel_for_nn", "tf_crop_and_resize",
)  # fmt: skip
ROUNDINGS = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
REACHES = {"linear": 1, "cubic": 2}  # pixels to either side
CROP = COORDINATES[-1]


class Resampling(NamedTuple):
    """How one axis is resized, in the terms of ONNX's attributes."""

    input: int
    output: int
    sampling: str = "floor"  # a rounding to the nearest pixel, "linear" or "cubic"
    coordinates: str = "asymmetric"
    scale: float = 0  # 0 for output / input
    start: float = 0  # these two are a crop's
    end: float = 1
    antialias: bool = False
    exclude_outside: bool = False
    cubic_a: float = -0.75

    @property
    def taps(self) -> int:
        if self.sampling in ROUNDINGS or self.input == 1:
            return 1
        reach = REACHES[self.sampling]
        if not self.antialias:
            return 2 * reach
        stretched = reach / self.scale if self.scale else reach * self.input / self.output
        return 2 * max(reach, ceil(stretched))

    def fields(self) -> Fields:
        """As a uk_resize_axis."""
        return self._asdict() | {
            "taps": self.taps,
            "sampling": (*ROUNDINGS, *REACHES).index(self.sampling),
            "coordinates": COORDINATES.index(self.coordinates),
        }

    def table(self) -> tuple[Array, Array, slice]:
        """Each output's input pixels and their weights, and the outputs that are not extrapolated."""
        pixels, weights = (np.empty((self.output, self.taps), t) for t in (np.intp, FLOAT32))
        inside = ffi.new("ptrdiff_t[2]")
        buffers = ffi.from_buffer("ptrdiff_t[]", pixels), ffi.from_buffer("float[]", weights)
        lib.uk_resize_taps(ffi.new("uk_resize_axis *", self.fields()), *buffers, inside)
        return pixels, weights, slice(*inside)


Axes = Mapping[int, Resampling]
Quants = tuple[Quant, Quant]  # of uint8 pixels, before and after
PLAIN_BYTES = Quant(1, 0), Quant(1, 0)


def resized(shape: Shape, axes: Axes) -> Shape:
    return tuple([axes[a].output if a in axes else n for a, n in enumerate(shape)])


def resize(
    b: Builder,
    source: View,
    target: View,
    axes: Axes,
    fill: float = 0,
    quants: Quants | None = None,
) -> None:
    """The views may have any strides. `fill` is for what a crop takes from outside, in the source's
    terms. Only float32 and uint8 can be interpolated."""
    if not target.nbytes:
        return
    order = sorted(range(len(target.shape)), key=lambda a: -abs(target.strides[a]))
    source, target = source.transposed(order), target.transposed(order)
    left = {order.index(axis): how for axis, how in axes.items()}
    if quants is None and any(how.taps > 1 for how in axes.values()):
        quants = PLAIN_BYTES
    given, is_first = source, True
    while left:
        pair = {axis: left.pop(axis) for axis in sorted(left)[-2:]}
        dtype = FLOAT32 if left and quants else target.dtype
        inner = max(pair) + 1
        if not (source.dtype.isnative and _is_dense(source, inner)):
            staged = b.temporary(source.shape, source.dtype.newbyteorder("="))
            relayout(b, source, staged)
            source = staged
        direct = not left and dtype.isnative and _is_dense(target, inner)
        shape = resized(source.shape, pair)
        result = target if direct else b.temporary(shape, dtype.newbyteorder("="))
        _add_step(b, source, result, pair, fill, quants if target.dtype.itemsize == 1 else None)
        if not is_first or source is not given:
            b.release(source)
        source, is_first = result, False
    if source is not target:
        relayout(b, source, target)
        if source is not given:
            b.release(source)


def _is_dense(view: View, first: int) -> bool:
    """Whether the axes from `first` on are one run of elements."""
    span = view.dtype.itemsize
    for count, stride in reversed(list(zip(view.shape, view.strides, strict=True))[first:]):
        if count > 1 and stride != span:
            return False
        span *= count
    return True


def _kernel(b: Builder, type: str, strategy: str) -> Kernel:
    kind = "resize", type, strategy
    return b.choose.kernel("/".join(kind), b.target.best(*kind)[0], b.target.usable(*kind))


def _numbers(target: DType, fill: float, quants: Quants | None) -> Fields:
    """Between steps, a float32 stands for a byte less its zero point."""
    if not quants:
        return {"fill": np.array(fill).astype(target).tobytes()}
    given, wanted = quants
    scale = ratios(given.scales, np.ones(1, FLOAT32), wanted.scale).item()
    fill -= given.zero_point
    if target != FLOAT32:
        fill = np.clip(np.rint(fill * scale) + wanted.zero_point, 0, 255)
    numbers = {"input_zero": given.zero_point, "zero": wanted.zero_point, "scale": scale}
    return _numbers(target, fill, None) | numbers


def _add_step(
    b: Builder, source: View, target: View, pair: Axes, fill: float, quants: Quants | None
) -> None:
    """Axes run from the outermost in, and those after the pair are dense."""
    *above, inner = pair
    others = [axis for axis in range(inner) if axis not in pair]
    loops, offsets = merge_axes([target.transposed(others), source.transposed(others)])
    if above:
        y = pair[above[0]]
        rows: Axis = y.output, target.strides[above[0]], source.strides[above[0]]
    else:
        rows = loops.pop() if loops else ONE
        y = Resampling(rows[0], rows[0])
    x, channels = pair[inner], prod(target.shape[inner + 1 :])
    copies = x.taps == y.taps == 1 and not quants
    if copies:
        across = down = _kernel(b, "x8", "nearest")
    else:
        across = _kernel(b, *(("f32", "blend") if source.dtype == FLOAT32 else ("u8", "widen")))
        down = _kernel(b, *(("f32", "blend") if target.dtype == FLOAT32 else ("u8", "narrow")))

    slots = min(y.taps, y.input)
    pieces = [size * how.output * how.taps for how in (y, x) for size in (8, 4)]
    scratch = sum([round_up(piece, 64) for piece in (*pieces, 8 * slots, 8 * y.taps)])
    b.need_scratch(scratch + (not copies) * slots * round_up(4 * x.output * channels, 64))
    read = source.nbytes * min(y.input, y.output * y.taps) // y.input
    threads = b.threads_for("resize", (read + target.nbytes) / b.target.costs.copied_bytes_per_ns)
    strip = share(threads, loops, y.output, 1, 1)[0]
    fields = _numbers(target.dtype, fill, quants) | {
        "across": across.name, "down": down.name, "y": y.fields(), "x": x.fields(),
        "output": (target.slot, offsets[0]), "input": (source.slot, offsets[1]), "rows": loop(rows),
        "columns": loop((x.output, target.strides[inner], source.strides[inner])),
        "loops": [loop(axis) for axis in reversed(loops)], "depth": len(loops),
        "strip": strip, "strips": y.output // strip, "channels": channels,
        "element": target.dtype.itemsize, "copies": copies,
    }  # fmt: skip
    tasks = y.output // strip * prod([axis[0] for axis in loops])
    work = Work(read + target.nbytes, read=read)
    b.add(Step("resize", Job("resize", fields), tasks, threads, (across, down), work))
