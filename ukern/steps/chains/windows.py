"""Plans depthwise convolutions and pooling."""

from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..._native import lib
from ...core import cpu, kernels
from ...core.arrays import FLOAT32
from ...core.choices import size_class
from ...core.kernels import Kernel
from ...core.program import Builder, Step
from ...core.views import View, ceil_div, dense_strides, even
from ...quant import stored_clamp
from ..layers import MOST_AVERAGED, Conv, Pool, Window
from ..products.finish import ratios
from .links import Link

TAPS_PER_NANOSECOND = 40  # a rough rate, to size jobs for threads
WIDEST_TILE = 64  # channels
CROWDED_STRIDE = 2048  # bytes


class Tasks(NamedTuple):
    """How a step is cut up: see runtime/drivers/window.h."""

    threads: int
    strip: int
    strips: int
    block: int
    spacing: tuple[int, int]


def filter_strategy(window: Window) -> str:
    """That of the kernels which are unrolled for this window."""
    return f"{window.kernel[0]}x{window.kernel[1]}s{window.stride[1]}"


def activation(conv: Conv) -> dict[str, Any]:
    """The arguments that apply that of a float convolution."""
    if conv.hard_swish:
        return {"activation": lib.UK_HARD_SWISH}
    if conv.clamp:
        return {"activation": lib.UK_CLAMP, "low": conv.clamp[0], "high": conv.clamp[1]}
    return {}


@cache
def _depthwise_kernels(type: str, strategy: str, width: int, channels: int) -> tuple[Kernel, ...]:
    """Those that can serve, best first."""
    unrolled = kernels.usable("depthwise", type, strategy) if strategy else ()
    fitting = [k for k in unrolled if k.rows <= width and k.columns <= channels]
    order, best_dot = list(cpu.isas()), kernels.best("gemm", "u8s8")[0].isa

    def cost(k: Kernel) -> tuple[float, int]:
        vectors = k.columns * 4 / cpu.isas()[k.isa].vector_bytes  # of sums, in one pixel
        each = (3 if k.strategy == "any" else 1) * max(1, vectors * 0.6)
        slow = type == "u8" and not (k.isa == best_dot or k.strategy == "any")
        # A tile costs about one pixel more than it holds, at its ends.
        pixels = ceil_div(width, k.rows) * (max(k.rows, 4) + 1)
        return ceil_div(channels, k.columns) * pixels * each * (2 if slow else 1), -order.index(
            k.isa
        )

    return tuple(sorted([*fitting, *kernels.usable("depthwise", type, "any")], key=cost))


def crowds_cache(link: Link, x: View) -> bool:
    """Whether a tile's pixels would share one or two sets of L1, so that a spread copy pays."""
    rereads = isinstance(link.stage, Conv) and link.dtype == FLOAT32 and link.window.kernel[0] > 1
    # From beyond L2 the kernel's own prefetches are worth more.
    near = prod(link.input[:2]) >= 25 and 4 * prod(link.input) <= cpu.caches().l2 // 2
    return rereads and near and x.strides[2] != 0 and x.strides[2] % CROWDED_STRIDE == 0


def _spacing(link: Link) -> int:
    """The dilation, if the filter is a plain one on images that take every so many pixels; else 1."""
    _, stride, (down, across), padding = link.window
    even_out = down == across and not any(side % down for side in padding)
    roomy = min(*link.input[:2], link.shape[1] // 2) >= down
    return down if isinstance(link.stage, Conv) and stride == (1, 1) and even_out and roomy else 1


def _depthwise(b: Builder, link: Link, conv: Conv, type: str) -> tuple[Kernel, dict[str, Any]]:
    f, (kernel, _, dilation, padding) = conv.filter, link.window
    spacing = _spacing(link)
    square = kernel[0] == kernel[1] > max(padding) // spacing and dilation == (spacing, spacing)
    args: dict[str, Any] = {}
    if f.quants and f.quants.out:
        square = square and f.requantising.narrow and not f.zeros.any()
        args["low"], args["high"] = stored_clamp(conv.clamp, link.dtype)
        args |= {"input_zero": f.quants.input.zero_point, "zero": f.quants.out.zero_point}
    else:
        args = activation(conv)
    strategy = filter_strategy(link.window) if square and min(link.input[:2]) else ""
    width, channels = link.shape[1] // spacing, link.shape[2]
    options = _depthwise_kernels(type, strategy, min(width, 256), min(channels, 4 * WIDEST_TILE))
    if type == "f32" and not b.choose.forced:  # tiles follow the threads, and the bits must not
        fuses = cpu.isas()[kernels.best("gemm", type)[0].isa].fuses
        options = tuple(k for k in options if cpu.isas()[k.isa].fuses == fuses)
    shape = f"{'sevens' if width % 7 == 0 else 'width'}_{size_class(width)}"
    key = f"depthwise/{type}/{options[0].strategy}/{shape}/{size_class(min(channels + 1, 4 * WIDEST_TILE))}"
    return b.choose.kernel(key, options[0], options), args


def _pool(b: Builder, link: Link, pool: Pool, type: str) -> tuple[Kernel, dict[str, Any]]:
    args = {}
    if pool.quants and pool.kind == "average":
        given, wanted = pool.quants
        if prod(link.window.kernel) > MOST_AVERAGED:
            raise ValueError(f"an 8-bit average takes at most {MOST_AVERAGED} pixels at once")
        scale = ratios(given.scales, np.ones(1, FLOAT32), wanted.scale).item()
        args = {"scale": scale, "input_zero": given.zero_point, "zero": wanted.zero_point}
    options, channels = kernels.usable("pool", type, pool.kind), link.shape[2]
    best = kernels.best("pool", type, pool.kind)
    default = min(best, key=lambda k: (ceil_div(channels, k.columns), k.columns))
    return b.choose.kernel(
        f"pool/{type}/{pool.kind}/{size_class(channels)}", default, options
    ), args


def add_window(b: Builder, link: Link, x: View, y: View) -> None:
    stage, window, size = link.stage, link.window, x.dtype.itemsize
    type = "u8" if size == 1 else "f32"
    if isinstance(stage, Conv):
        kernel, args = _depthwise(b, link, stage, type)
    else:
        assert isinstance(stage, Pool)
        kernel, args = _pool(b, link, stage, type)
    images, height, _, channels = y.shape
    spacing, threads = _spacing(link), threads_for(b, kernel, link, y)
    l2 = cpu.caches().l2
    dense = all(v.strides[1:] == dense_strides(v.shape, size)[1:] for v in (x, y))
    far = x.nbytes + y.nbytes > 2 * l2 and dense and channels * size > 64
    # The kernel passes over a strip once for each vector of channels, so the strip stays in L2.
    row = abs(x.strides[1]) * window.stride[0] + abs(y.strides[1])
    strip = even(height, max(l2 // (8 if far else 4) // max(row, 1), 2 * spacing), spacing)
    wanted, block = ceil_div(2 * threads, images) if threads > 1 else 1, channels
    if height >= 7 * wanted:
        strip = even(height, min(strip, ceil_div(height, wanted)), spacing)
    elif wanted > 1:
        block = min(channels, max(1, channels // wanted // WIDEST_TILE) * WIDEST_TILE)
    if far and channels // block == 1:
        first_new = (
            strip * window.stride[0] + window.reach(0) - window.stride[0] - window.padding[0]
        )
        args |= {"input_ahead": first_new * x.strides[1], "output_ahead": strip * y.strides[1]}
    tasks = Tasks(threads, strip, ceil_div(height, strip), block, (spacing, spacing))
    add_step(b, link, kernel, args, tasks, x, y)


def threads_for(b: Builder, kernel: Kernel, link: Link, y: View) -> int:
    taps = prod(y.shape) * prod(link.window.kernel)
    return b.threads_for(kernel.family, taps / TAPS_PER_NANOSECOND)


def add_step(
    b: Builder, link: Link, kernel: Kernel, args: dict[str, Any], tasks: Tasks, x: View, y: View
) -> None:
    """`args` are those of the kernel's that the link and the views do not give."""
    window, operands, size = link.window, link.operands, x.dtype.itemsize
    images, channels = y.shape[::3]
    for axis, name in enumerate("yx"):
        args[name] = (
            x.shape[axis + 1], y.shape[axis + 1], x.strides[axis + 1], y.strides[axis + 1],
            window.kernel[axis], window.stride[axis], window.dilation[axis] // tasks.spacing[axis],
            window.padding[axis],
            *link.counted[axis::2],
        )  # fmt: skip
    args |= {"channels": channels, "multiplier": channels // x.shape[3]}
    args |= {"input_plane": x.strides[3], "output_plane": y.strides[3]}
    if operands.weights:
        args["weight_stride"] = operands.weights.strides[0]
    named = {
        "weights": operands.weights,
        "bias": operands.bias,
        "scales": operands.ratios,
        "weight_zeros": operands.zeros,
    }
    blocks = channels // tasks.block
    fields = {
        "kernel": kernel.function, "args": args, "input": x.ref, "output": y.ref,
        "input_stride": x.strides[0], "output_stride": y.strides[0], "strip": tasks.strip,
        "strips": tasks.strips, "channel_block": tasks.block, "channel_blocks": blocks,
        "y_spacing": tasks.spacing[0], "x_spacing": tasks.spacing[1],
        **{name: view.ref for name, view in named.items() if view},
    }  # fmt: skip
    used = [kernel]
    if link.table:
        used.append(link.table.kernel(b, y.nbytes))
        fields["table"] = used[-1].function, link.table.params
    job, count = b.new("uk_window_job *", fields), images * tasks.strips * blocks
    work = window.work(x.shape, channels, size, isinstance(link.stage, Conv))
    b.add(Step(kernel.family, "window", job, count, tasks.threads, used, work))
