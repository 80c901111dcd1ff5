"""Plans a float depthwise convolution whose images both lie in planes, so that neither is transposed."""

from math import prod

from ...core import cpu, kernels
from ...core.arrays import FLOAT32
from ...core.choices import size_class
from ...core.kernels import Kernel
from ...core.program import Builder
from ...core.views import View, ceil_div, round_up
from ..layers import Conv, Window
from ..products.flows import vector_bytes
from .dense import MULTIPLICATION
from .links import Link
from .lowering import labelled
from .windows import Tasks, activation, add_step, filter_strategy, threads_for

FLOWS = ("planes", "transposed")
WIDEST_SPAN = 63  # input pixels under one row of a tile
AHEAD = 16384  # bytes of the input, for prefetches


def lanes(k: Kernel) -> int:
    """Of the vector, which a tile may not quite fill."""
    return round_up(k.columns, 8)


def _cycles(k: Kernel, window: Window, height: int, width: int) -> float:
    """Roughly, for one plane of the output, where a cycle does 16 multiply-adds."""
    size, step, share = window.kernel[0], window.stride[0], lanes(k) / 16
    rows = (k.rows - 1) * step + size
    loads = rows * (round_up(size, step) if k.columns == lanes(k) else step)
    products, loading = k.rows * size**2 * share, loads * 2 * share  # few loads are aligned
    tile = 6 + size**2 / 2 + rows / 2 + max(products, loading) + 0.15 * min(products, loading)
    slow = 1 if k.isa == kernels.best("planar", "f32")[0].isa else 1.2
    return slow * tile * ceil_div(height, k.rows) * ceil_div(width, k.columns)


def _transposed_cycles(link: Link) -> float:
    """The same for the other way, whose vectors run along the channels."""
    height, width, channels = link.shape
    each = 1.3 * prod(link.window.kernel) + 7 * prod(link.window.stride) + 6
    return each * height * width / 16 * round_up(channels, vector_bytes() // 4) / channels


def _serves(k: Kernel, window: Window, height: int) -> bool:
    plain = window.dilation[1] == 1 or k.columns == lanes(k)
    return plain and k.rows <= height and lanes(k) + window.reach(1) <= WIDEST_SPAN


def planar_kernel(b: Builder, link: Link, x: View, y: View) -> Kernel | None:
    """The kernel for this link, if there is one and it is likely to beat transposing."""
    conv, window, forced = link.stage, link.window, b.choose.forces("planar")
    if not isinstance(conv, Conv) or link.is_product or conv.hard_swish:
        return None
    if not all(v.dtype == FLOAT32 and v.strides[2] == 4 for v in (x, y)):
        return None
    # Rows that are dilated make so many plain images.
    (down, across), spacing = window.stride, window.dilation[0]
    fits = down == across and (down == 1 or window.dilation == (1, 1)) and x.shape[1] >= spacing
    fits &= all(side % spacing == 0 and side < window.reach(0) for side in window.padding[::2])
    (height, width, _), strategy = link.shape, filter_strategy(window)
    found = kernels.usable("planar", "f32", strategy)
    options = [k for k in found if _serves(k, window, height // spacing)]
    if not (fits and options) or (b.choose.forced and not forced):
        return None
    rows = ceil_div(height, spacing)
    cycles = {k: spacing * _cycles(k, window, rows, width) for k in options}
    best = min(options, key=cycles.__getitem__)
    shape = f"{'sevens' if rows % 7 == 0 else 'rows'}_{size_class(rows)}x{size_class(2 * width)}"
    key, flow = f"planar/{strategy}/{shape}", FLOWS[cycles[best] > _transposed_cycles(link)]
    if not forced and b.choose.pick(key, "flow", flow, FLOWS) == "transposed":
        return None
    return b.choose.kernel(key, best, options)


def add_planes(b: Builder, link: Link, kernel: Kernel, x: View, y: View) -> None:
    assert isinstance(link.stage, Conv)
    (images, height, _, channels), spacing = y.shape, link.window.dilation[0]
    args, multiplier = activation(link.stage), link.group[1]
    threads, strip, block = threads_for(b, kernel, link, y), height, channels
    if threads > 1:
        wanted = ceil_div(8 * threads, images)
        block = max(1, x.shape[3] // wanted) * multiplier
        unit = kernel.rows * spacing
        strip = max(1, height // unit // ceil_div(wanted, channels // block)) * unit
        strip = strip if channels // block < wanted else height
    dense = all(v.strides[1] == 4 * v.shape[2] > 0 for v in (x, y))
    if dense and spacing == 1 and x.nbytes + y.nbytes > 4 * cpu.caches().l2:
        rows = max(kernel.rows, ceil_div(AHEAD, x.strides[1] * link.window.stride[0]))
        args["input_ahead"] = rows * link.window.stride[0] * x.strides[1]
        args["output_ahead"] = rows * y.strides[1]
    tasks = Tasks(threads, strip, height // strip, block, (spacing, 1))
    with labelled(b, link.stage.label or MULTIPLICATION):
        add_step(b, link, kernel, args, tasks, x, y)
