"""The moves that bring a block of an operand into the kernel's form, and a block of sums out of it."""

from typing import Any, NamedTuple

from ...core import cpu, kernels
from ...core.arrays import INT32
from ...core.kernels import Kernel
from ...core.program import Builder
from ...core.views import DType, View, ceil_div, round_up
from ..maps import convert
from ..relayout import transpose_kernel
from .factors import Factor, is_turned

Fields = dict[str, Any]
NO_STAGING: Fields = {"sums": -1}


class Block(NamedTuple):
    """The largest block that a move will see, as it lies in memory."""

    rows: int
    columns: int
    dtype: DType


def line_stride(size: int) -> int:
    """An odd number of cache lines, so that rows spread over all of a cache's sets."""
    return (ceil_div(size, 64) | 1) * 64


class Stager:
    """Plans moves, and hands out their scratch."""

    def __init__(self, b: Builder) -> None:
        self.b = b
        self.size = 0
        self.kernels: list[Kernel] = []
        self._moves: list[Fields] = []

    def take(self, size: int) -> int:
        start, self.size = self.size, self.size + round_up(size, 64)
        return start

    def _add(self, role: str, kernel: Kernel, size: int, **fields: Any) -> None:
        self.kernels.append(kernel)
        self._moves.append(
            {role: kernel.function, "scratch": self.take(size) if size else -1, **fields}
        )

    def _transpose(self, block: Block, last: bool = False) -> Block:
        rows, columns, dtype = block
        stride = line_stride(rows * dtype.itemsize)
        kernel = transpose_kernel(dtype.itemsize, rows, columns)
        self._add("transpose", kernel, 0 if last else columns * stride, stride=stride, unit=1)
        return Block(columns, rows, dtype)

    def _convert(self, block: Block, dtype: DType, last: bool = False) -> Block:
        if block.dtype != dtype:
            stride = line_stride(block.columns * dtype.itemsize)
            size = block.rows * stride
            kernel = convert(block.dtype, dtype).kernel(self.b, size)
            self._add("convert", kernel, 0 if last else size, stride=stride)
        return block._replace(dtype=dtype)

    def _pack_kernel(self, strategy: str, widest: int = 64) -> Kernel:
        options = [
            k
            for k in kernels.usable("pack", "x8", strategy)
            if widest % cpu.isas()[k.isa].vector_bytes == 0
        ]
        return self.b.choose.kernel(f"pack/{strategy}", options[0], options)

    def _prepare(self, block: Block, factor: Factor, flip: int, writes: bool, sums: bool) -> None:
        if writes or sums:
            stride = line_stride(block.columns)
            self._add(
                "pack", self._pack_kernel("rows"), writes * block.rows * stride,
                stride=stride, unit=1, flip=flip, to_signed=factor.to_signed, sums=sums,
            )  # fmt: skip

    def _finish(self, across: bool, sums: int = -1) -> Fields:
        moves, self._moves = self._moves, []
        return {"moves": moves, "count": len(moves), "across": across, "sums": sums}

    def rows(
        self,
        factor: Factor,
        count: int,
        k: int,
        dtype: DType,
        flip: int,
        pads: bool,
        sums: int,
        zeros: bool = False,
    ) -> Fields:
        """To rows that run along K. `sums` is their place in scratch, or -1.

        With `pads` their last group of four must be readable, and with `zeros` end in zeros.
        """
        block, across = Block(count, k, factor.view.dtype), not factor.runs_along_k
        if across:
            self._transpose(Block(k, count, block.dtype))
        if dtype == INT32:
            self._prepare(
                block, factor, flip, bool(flip) or (pads and (zeros or not across)), sums >= 0
            )
        else:
            self._convert(block, dtype)
        return self._finish(across, sums)

    def column_sums(self, factor: Factor, sums: int) -> Fields:
        """Leaves a row-major 8-bit B where it is."""
        kernel = self._pack_kernel("groups")
        self._add("pack", kernel, 0, unit=1, panel=kernel.columns, flip=factor.to_signed, sums=True)
        return self._finish(True, sums)

    def panels(
        self, factor: Factor, count: int, k: int, dtype: DType, panel: int, sums: int
    ) -> tuple[Fields, int]:
        """To panels. Also returns the bytes from one to the next."""
        integer, across = dtype == INT32, factor.runs_across_k
        steps, flip = ceil_div(k, 4) if integer else k, factor.to_signed
        stride = steps * panel * dtype.itemsize
        size = ceil_div(count, panel) * stride
        block = Block(k, count, factor.view.dtype) if across else Block(count, k, factor.view.dtype)
        layout = {"panel": panel, "panel_stride": stride}
        if not integer:
            self._convert(block, dtype)
        if across and integer:
            kernel = self._pack_kernel("groups", 4 * panel)
            self._add("pack", kernel, size, unit=1, flip=flip, sums=sums >= 0, **layout)
        elif across:
            self._add("pack", self._pack_kernel("panels"), size, unit=dtype.itemsize, **layout)
        else:
            if integer:  # four values of K then move as one element
                ragged = factor.view.shape[-1] % 4 != 0
                self._prepare(block, factor, flip, bool(flip) or ragged, sums >= 0)
            kernel = transpose_kernel(dtype.itemsize, min(count, panel), steps)
            self._add(
                "transpose", kernel, size,
                stride=panel * dtype.itemsize, unit=4 if integer else 1, **layout,
            )  # fmt: skip
        return self._finish(across, sums), stride

    def result(self, rows: int, columns: int, dtype: DType, c: View) -> Fields:
        """From finished sums of this type to C."""
        across = is_turned(c)
        block = self._convert(Block(rows, columns, dtype), c.dtype, last=not across)
        if across:
            self._transpose(block, last=True)
        return self._finish(across)
