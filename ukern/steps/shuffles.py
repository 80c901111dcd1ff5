"""Copies that only rearrange bytes within short groups: HWC to CHW and back, mirrors, BGR to RGB.

Such a copy has a long `run` axis. On each side, one element of the run is either a dense group of
bytes ("interleaved") or one value in each of a few planes ("planar").
"""

from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from ..core.builder import Builder
from ..core.kernels import Kernel
from ..core.program import Job, Step, Work
from ..core.sizes import is_free, typical
from ..core.target import Target
from ..core.views import Axis, ceil_div
from .blocks import ONE, Views, beyond_caches, blocks, nearness, share

TARGET, SOURCE = 1, 2  # their places in an Axis
CALL_STEPS = 20  # to start a kernel on a run


class Shuffle(NamedTuple):
    kernel: Kernel
    loops: list[Axis]
    run: Axis
    group: list[Axis]
    size: int
    planar: int  # TARGET, SOURCE or 0 for neither

    @property
    def elements(self) -> int:
        """Of the run, in one block of the kernel."""
        group_bytes = self.size * prod(axis[0] for axis in self.group)
        return self.kernel.rows * self.kernel.columns // group_bytes


def _is_dense(run: Axis, group: list[Axis], size: int, side: int) -> bool:
    for axis in sorted(group, key=lambda axis: abs(axis[side])):
        if abs(axis[side]) != size:
            return False
        size *= axis[0]
    return abs(run[side]) == size


def _beats_moves(shuffle: Shuffle) -> bool:
    """Whether a run takes fewer steps than its elements would one by one. Two shuffles count as one."""
    run = typical(shuffle.run[0])
    steps = CALL_STEPS + ceil_div(run, shuffle.elements) * shuffle.kernel.rows**2 / 2
    return bool(steps < 2 * run * prod(axis[0] for axis in shuffle.group))


def find_shuffle(
    target: Target, axes: list[Axis], size: int, forced: Kernel | None
) -> Shuffle | None:
    """The shuffle that does this copy, if there is one with few enough vectors."""
    patterns = []
    for i in range(max(0, len(axes) - 3), len(axes)):
        run, group = axes[i], axes[i + 1 :]
        if not _is_dense(run, group, size, TARGET):
            continue
        if _is_dense(run, group, size, SOURCE):
            patterns.append((run, group, 0))
        elif len(group) == 1 and abs(run[SOURCE]) == size:
            patterns.append((run, group, SOURCE))
        elif not group:
            patterns += [(run, [a], TARGET) for a in axes[:i] if _is_dense(run, [a], size, SOURCE)]

    patterns = [each for each in patterns if not is_free(size, *[axis[0] for axis in each[1]])]
    for kernel in [forced] if forced else [k for k in target.usable("shuffle", "x8") if k.default]:
        span = kernel.columns
        for run, group, planar in patterns:
            count = prod(axis[0] for axis in group)
            vectors = count if planar else count * size // gcd(count * size, span)
            if vectors == kernel.rows and not (planar and span % size):
                loops = [axis for axis in axes if axis is not run and axis not in group]
                shuffle = Shuffle(kernel, loops, run, group, size, planar)
                if run[0] >= shuffle.elements and (forced or _beats_moves(shuffle)):
                    return shuffle
    return None


@lru_cache(maxsize=64)
def _indices(shape: tuple[int, ...], strides: tuple[tuple[int, ...], ...], span: int) -> bytes:
    """The kernel's table, from the byte strides of the target and source within a block."""
    to, of = (np.array(side) @ np.indices(shape).reshape(len(shape), -1) for side in strides)
    to, of = to - to.min(), of - of.min()
    table = np.full((to.size // span, to.size // span, span), 0x80, np.uint8)
    table[to // span, of // span, to % span] = of % span
    return table.tobytes()


def add_shuffle(
    b: Builder, views: Views, offsets: list[int], shuffle: Shuffle, threads: int
) -> None:
    kernel, loops, run, group, size, planar = shuffle
    span, elements, total = kernel.columns, shuffle.elements, views[0].nbytes
    block_axes = [(elements, *run[1:]), *group, (size, 1, 1)]
    strides, starts, moves = [], [], []
    for side in (TARGET, SOURCE):
        within = [axis[side] for axis in block_axes]
        if side == planar:
            within[1] = span  # the table sees the planes as consecutive vectors
        strides.append(tuple(within))
        lowest = sum(min(0, (a[0] - 1) * s) for a, s in zip(block_axes, within, strict=True))
        starts.append(offsets[side - 1] + lowest)
        moves.append((group[0][side] if side == planar else span, elements * run[side]))
    table = _indices(tuple(axis[0] for axis in block_axes), tuple(strides), span)

    loops = sorted(loops, key=nearness, reverse=True)
    rows = loops[-1] if loops else ONE
    block = share(threads, loops[:-1], rows[0], run[0], elements)
    fields, tasks = blocks(views, starts, loops[:-1], rows, run, block)
    # Lines must be filled in one go, by runs long enough to be worth a fence.
    whole_lines = (span == 64 or planar != TARGET) and typical(block[1]) >= 256 * elements
    streams = whole_lines and beyond_caches(b.target, total)
    params = {"indices": table, "streams": streams}
    for name, (stride, step) in zip(("output", "input"), moves, strict=True):
        params |= {f"{name}_stride": stride, f"{name}_step": step}
    args = {"blocks": fields, "kernel": kernel.name, "params": params, "elements": elements}
    b.add(Step("shuffle", Job("shuffle", args), tasks, threads, (kernel,), Work(2 * total)))
