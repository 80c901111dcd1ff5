"""The moves that bring a block of an operand into the kernel's form, and a block of sums out of it."""

from typing import Any, NamedTuple

from ...core.builder import Builder
from ...core.formats import Format
from ...core.kernels import Kernel
from ...core.program import Fields
from ...core.sizes import smaller
from ...core.views import DType, View, ceil_div, round_up
from ..maps import convert
from ..transposes import transpose_kernel
from .operands import Operand, is_column_major

NO_STAGING: Fields = {"sums": -1}


class Block(NamedTuple):
    """The largest block that a move will see, as it lies in memory."""

    rows: int
    columns: int
    dtype: DType


def line_stride(size: int) -> int:
    """An odd number of cache lines, so that rows spread over all of a cache's sets."""
    return (size + 63) // 128 * 128 + 64


class Stager:
    """Plans moves, and hands out their scratch."""

    def __init__(self, b: Builder, format: Format) -> None:
        self.b, self.format = b, format
        self.size = 0
        self.kernels: list[Kernel] = []
        self._moves: list[Fields] = []

    def take(self, size: int) -> int:
        start, self.size = self.size, self.size + round_up(size, 64)
        return start

    def _add(self, role: str, kernel: Kernel, size: int, **fields: Any) -> None:
        self.kernels.append(kernel)
        self._moves.append(
            {role: kernel.name, "scratch": self.take(size) if size else -1, **fields}
        )

    def _transpose(self, block: Block, last: bool = False) -> Block:
        rows, columns, dtype = block
        stride = line_stride(rows * dtype.itemsize)
        kernel = transpose_kernel(self.b.target, dtype.itemsize, rows, columns)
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
            k for k in self.b.target.usable("pack", "x8", strategy) if widest % k.vector_bytes == 0
        ]
        return self.b.choose.kernel(f"pack/{strategy}", options[0], options)

    def _prepare(self, block: Block, operand: Operand, flip: int, writes: bool, sums: bool) -> None:
        if writes or sums:
            size = block.dtype.itemsize
            stride = line_stride(block.columns * size)
            self._add(
                "pack", self._pack_kernel("rows"), writes * block.rows * stride,
                stride=stride, unit=size, flip=flip, to_signed=operand.to_signed, sums=sums,
            )  # fmt: skip

    def _finish(self, across: bool, sums: int = -1) -> Fields:
        moves, self._moves = self._moves, []
        return {"moves": moves, "count": len(moves), "across": across, "sums": sums}

    def rows(
        self,
        operand: Operand,
        count: int,
        k: int,
        dtype: DType,
        flip: int,
        pads: bool,
        sums: int,
        zeros: bool = False,
    ) -> Fields:
        """To rows that run along K. `sums` is their place in scratch, or -1.

        With `pads` their last group of K must be readable, and with `zeros` end in zeros.
        """
        block, across = Block(count, k, operand.view.dtype), not operand.runs_along_k
        if across:
            self._transpose(Block(k, count, block.dtype))
        if self.format.is_integer:
            self._prepare(
                block, operand, flip, bool(flip) or (pads and (zeros or not across)), sums >= 0
            )
        else:
            self._convert(block, dtype)
        return self._finish(across, sums)

    def widening(self, rows: int, k: int) -> Fields:
        """The move from rows of A to rows of the sums' type."""
        self._convert(Block(rows, k, self.format.left), self.format.accumulator)
        return self._moves.pop()

    def column_sums(self, operand: Operand, sums: int) -> Fields:
        """Leaves a row-major 8-bit B where it is."""
        kernel = self._pack_kernel("groups")
        self._add(
            "pack", kernel, 0, unit=1, panel=kernel.columns, flip=operand.to_signed, sums=True
        )
        return self._finish(True, sums)

    def panels(
        self, operand: Operand, count: int, k: int, panel: int, sums: int
    ) -> tuple[Fields, int]:
        """To panels. Also returns the bytes from one to the next."""
        format, across, flip = self.format, operand.runs_across_k, operand.to_signed
        integer, steps, step = format.is_integer, format.steps(k), format.step_bytes
        stride = steps * panel * step
        size = ceil_div(count, panel) * stride
        block = (
            Block(k, count, operand.view.dtype) if across else Block(count, k, operand.view.dtype)
        )
        layout = {"panel": panel, "panel_stride": stride}
        if not integer:
            block = self._convert(block, format.right)
        if across and integer:
            kernel = self._pack_kernel("groups", step * panel)
            self._add("pack", kernel, size, unit=1, flip=flip, sums=sums >= 0, **layout)
        elif across:
            kernel = self._pack_kernel("pairs" if format.is_paired else "panels")
            self._add("pack", kernel, size, unit=format.right.itemsize, **layout)
        else:
            if format.group > 1:  # a group of K then moves as one element
                ragged = operand.view.shape[-1] % format.group != 0
                self._prepare(block, operand, flip, bool(flip) or ragged, sums >= 0)
            kernel = transpose_kernel(self.b.target, step, smaller(count, panel), steps)
            self._add(
                "transpose", kernel, size,
                stride=panel * step, unit=format.group, **layout,
            )  # fmt: skip
        return self._finish(across, sums), stride

    def result(self, rows: int, columns: int, c: View) -> Fields:
        """From finished sums to C."""
        dtype = c.dtype if self.format.is_integer else self.format.accumulator
        across = is_column_major(c)
        block = self._convert(Block(rows, columns, dtype), c.dtype, last=not across)
        if across:
            self._transpose(block, last=True)
        return self._finish(across)
