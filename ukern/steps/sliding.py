"""What depthwise convolutions and pools share: a window slides over each channel by itself."""

from math import prod
from typing import NamedTuple

from ..core.arrays import FLOAT32, native
from ..core.builder import Builder
from ..core.kernels import Kernel
from ..core.program import Fields, Job, Step, Work
from ..core.sizes import larger, smaller, typical
from ..core.target import Target
from ..core.views import View, ceil_div, dense_strides, even
from .layers import Algorithm, Layer, buffer_for, has_dense_channels
from .relayout import relayout, staged
from .window import Window

WIDEST_TILE = 64  # channels


class Tasks(NamedTuple):
    """How a step is cut up: see runtime/drivers/window.h."""

    threads: int
    strip: int
    strips: int
    block: int
    spacing: tuple[int, int]


def _cycles(target: Target, layer: Layer) -> float:
    lanes = max(1, target.vector_bytes // 4)
    return ceil_div(layer.shape[2], lanes) * (prod(layer.window.kernel) + 2)


def _is_cache_aliased(target: Target, layer: Layer, x: View) -> bool:
    """Whether a tile's pixels would share one or two sets of L1, so that a spread copy pays."""
    if not (layer.filter and layer.dtype == FLOAT32 and layer.window.kernel[0] > 1):
        return False
    # A copy that does not stay in L2 costs more than it saves.
    near = (
        typical(prod(layer.input[:2])) >= 25
        and 4 * typical(prod(layer.input)) <= target.caches.l2 // 2
    )
    return near and x.strides[2] != 0 and x.strides[2] % target.costs.window_aliasing_stride == 0


def _reads_in_place(target: Target, layer: Layer, x: View) -> bool:
    fits = has_dense_channels(x) and layer.keeps_channels
    return fits and not _is_cache_aliased(target, layer, x)


def _repeated(b: Builder, layer: Layer, x: View) -> tuple[Layer, View]:
    """A copy of the input with dense channels, one for each of the output's."""
    dtype, channels = native(x.dtype), layer.shape[2]
    if channels > x.shape[3] and not has_dense_channels(x):  # no kernel both transposes and repeats
        dense = staged(b, x)
        _, copy = _repeated(b, layer, dense)
        b.release(dense)
        return layer, copy
    copy = buffer_for(b, (*x.shape[:3], channels), dtype, layer if channels == x.shape[3] else None)
    shape, size = (*x.shape, channels // x.shape[3]), dtype.itemsize
    repeats = copy.as_strided(shape, (*copy.strides[:3], shape[4] * size, size))
    relayout(b, x.as_strided(shape, (*x.strides, 0)), repeats)
    return layer, copy


# With channels last; its users give it a name and `lower`.
SLIDING = Algorithm("", _cycles, lambda *_: None, _reads_in_place, _repeated, has_dense_channels)


def spacing_of(layer: Layer) -> int:
    """The dilation, if the filter is a plain one on images that take every so many pixels; else 1."""
    window, (down, across) = layer.window, layer.window.dilation
    even_out = down == across and not any(side % down for side in window.padding)
    roomy = down > 1 and min(*layer.input[:2], layer.shape[1] // 2) >= down
    return down if window.stride == (1, 1) and even_out and roomy else 1


def threads_for(b: Builder, kernel: Kernel, layer: Layer, y: View) -> int:
    taps = prod(y.shape) * prod(layer.window.kernel)
    return b.threads_for(kernel.family, taps / b.target.costs.window_taps_per_ns)


def _channels_for_l1(target: Target, window: Window, x: View, y: View) -> int:
    """A float filter takes a block's channels innermost. L1 should keep their rows for the next pass."""
    channels = y.shape[3]
    if any(view.strides[2] % (2 * target.costs.crowded_pixel_stride) == 0 for view in (x, y)):
        return channels  # a part of each pixel would get only its part of the sets
    rows = 4 * (window.kernel[0] + 1) * typical(x.shape[2])  # bytes of each channel
    return 64 if channels >= 192 and 64 * rows <= target.caches.l1 // 2 else 32


def add_strips(
    b: Builder, layer: Layer, kernel: Kernel, args: Fields, spacing: int, x: View, y: View
) -> None:
    """Cuts images with dense channels into tasks, and adds their step."""
    window, size, l2 = layer.window, x.dtype.itemsize, b.target.caches.l2
    (images, height, _, channels), threads = y.shape, threads_for(b, kernel, layer, y)
    dense = all(v.strides[1:] == dense_strides(v.shape, size)[1:] for v in (x, y))
    far = typical(x.nbytes + y.nbytes) > 2 * l2 and dense and channels * size > 64
    # The kernel passes over a strip once for each vector of channels, so the strip stays in L2.
    row = abs(x.strides[1]) * window.stride[0] + abs(y.strides[1])
    strip = even(height, larger(l2 // (8 if far else 4) // larger(row, 1), 2 * spacing), spacing)
    wanted, block = ceil_div(2 * threads, images) if threads > 1 else 1, channels
    if typical(height) >= 7 * wanted:
        strip = even(height, smaller(strip, ceil_div(height, wanted)), spacing)
    elif wanted > 1:
        block = min(channels, max(1, channels // wanted // WIDEST_TILE) * WIDEST_TILE)
    if layer.filter and layer.dtype == FLOAT32 and kernel.vector_bytes == 64:
        block = min(block, _channels_for_l1(b.target, window, x, y))
    if far and channels // block == 1:
        first_new = (strip - 1) * window.stride[0] + window.reach(0) - window.padding[0]
        args = dict(args, input_ahead=first_new * x.strides[1], output_ahead=strip * y.strides[1])
    tasks = Tasks(threads, strip, ceil_div(height, strip), block, (spacing, spacing))
    add_step(b, layer, kernel, args, tasks, x, y)


def add_step(
    b: Builder, layer: Layer, kernel: Kernel, given: Fields, tasks: Tasks, x: View, y: View,
    work: Work | None = None,
) -> None:  # fmt: skip
    """`given` are those of the kernel's arguments that the layer and the views do not tell."""
    window, e, (images, channels) = layer.window, layer.epilogue, y.shape[::3]
    args: Fields = {
        "channels": channels, "depth": 1, "multiplier": channels // x.shape[3],
        "input_plane": x.strides[3], "output_plane": y.strides[3], **given,
    }  # fmt: skip
    for axis, name in enumerate("yx"):
        args[name] = {
            "input": x.shape[axis + 1], "input_stride": x.strides[axis + 1],
            "output": y.shape[axis + 1], "output_stride": y.strides[axis + 1],
            "kernel": window.kernel[axis], "step": window.stride[axis],
            "dilation": window.dilation[axis] // tasks.spacing[axis],
            "padding": window.padding[axis],
            "counted_before": window.counted[axis], "counted_after": window.counted[axis + 2],
        }  # fmt: skip
    if layer.weights:
        args |= e.kernel_args(y.dtype) | {"weight_stride": layer.weights.strides[0]}
    views = {
        "input": x, "output": y, "weights": layer.weights, "weight_zeros": layer.weight_zeros,
        "bias": e.bias, "scales": e.requantisation.scales,
    }  # fmt: skip
    blocks, used = channels // tasks.block, [kernel]
    fields = {
        "kernel": kernel.name, "args": args,
        "input_stride": x.strides[0], "output_stride": y.strides[0], "strip": tasks.strip,
        "strips": tasks.strips, "channel_block": tasks.block, "channel_blocks": blocks,
        "y_spacing": tasks.spacing[0], "x_spacing": tasks.spacing[1],
        "weight_step": layer.weights.strides[-1] if layer.weights else 0,
        **{name: view.ref for name, view in views.items() if view},
        **e.table_fields(b, y.nbytes, used),
    }  # fmt: skip
    depth = args["depth"] * bool(layer.filter)
    work = work or window.work(x.shape, channels, x.dtype.itemsize, depth)
    count = images * tasks.strips * blocks
    b.add(Step(kernel.family, Job("window", fields), count, tasks.threads, used, work))
