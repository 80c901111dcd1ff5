"""Plans products with block weights, and the rounding of their other side to runs of int8."""

from math import prod
from typing import NamedTuple

from ..._native import lib
from ...core.alike import planned_once
from ...core.arrays import FLOAT32, UINT8
from ...core.builder import Builder
from ...core.choices import size_class
from ...core.kernels import Kernel
from ...core.program import Fields, Job, Step, Work
from ...core.sizes import typical
from ...core.views import View, ceil_div, dense_strides, held, merge_axes
from ..elementwise import elementwise
from ..epilogue import Epilogue
from ..maps import convert
from ..relayout import relayout
from .codes import BlockLayout

RUN_HEADER = 8  # bytes before the codes of a run: see templates/rounding.c.j2
ROUNDED_VALUES_PER_NS = 5
# Of the vectors that a float multiply-add takes a cycle for: what rounded ones take, by the weights' bits.
ROUNDED_CYCLES = {4: 0.35, 8: 0.6}
DECODING_ROWS = 2  # reading and decoding the weights takes as long as so many more rows
TILES_IN_A_BLOCK = 4, 32  # of rows: the fewest and the most
FEWEST_SHARING_ROWS = 16
DECODED_DEPTH, DECODED_TASK = (
    256,
    64,
)  # the values of K that are decoded at once, and a task's columns


class Rounding(NamedTuple):
    """How rows are rounded. Weights that have the same can share the rounded rows."""

    k: int
    bits: int  # of the weights
    run: int

    @classmethod
    def of(cls, weights: BlockLayout) -> "Rounding":
        return cls(weights.k, weights.bits, weights.run)

    @property
    def row_bytes(self) -> int:
        return ceil_div(self.k, self.run) * (RUN_HEADER + self.run)


def arithmetic(weights: BlockLayout, rounded: bool) -> str:
    """The probe whose rate bounds their product."""
    return "f32" if not rounded else "nibbles" if weights.bits == 4 else "u8s8"


class _Staging:
    """Copies of the operands that the kernels cannot take as they lie."""

    def __init__(self, b: Builder) -> None:
        self.b, self.temporaries = b, list[View]()

    def room(self, like: View) -> View:
        self.temporaries.append(self.b.temporary(like.shape, like.dtype))
        return self.temporaries[-1]

    def move(self, source: View, target: View) -> View:
        if source.dtype.newbyteorder() == target.dtype or source.dtype == target.dtype:
            relayout(self.b, source, target)
        else:
            native = source if source.dtype.isnative else self.copy(source, widens=False)
            elementwise(self.b, convert(native.dtype, target.dtype), target, native)
        return target

    def copy(self, view: View, widens: bool = True) -> View:
        dtype = FLOAT32 if widens else view.dtype.newbyteorder("=")
        return self.move(view, self.room(view._replace(dtype=dtype)))

    def release(self) -> None:
        for temporary in self.temporaries:
            self.b.release(temporary)


def _row_stride(view: View) -> int | None:
    """From row to row, if all its rows lie that far apart in their order, and are dense."""
    *outer, count = view.shape
    if view.dtype not in (FLOAT32, UINT8) or (
        count > 1 and view.strides[-1] != view.dtype.itemsize
    ):
        return None
    order = view.as_strided(tuple(outer), dense_strides(tuple(outer), 1))
    axes, _ = merge_axes([order, view.as_strided(order.shape, view.strides[:-1])])
    return None if len(axes) > 1 else axes[0][2] if axes else 0


def _rows(staging: _Staging, view: View) -> tuple[View, int]:
    if (stride := _row_stride(view)) is not None:
        return view, stride
    return staging.copy(view), view.shape[-1] * FLOAT32.itemsize


@planned_once
def round_rows(b: Builder, rounding: Rounding, x: View, out: View) -> None:
    """From floats (..., K) to dense bytes (..., row_bytes)."""
    staging, rows = _Staging(b), prod(x.shape[:-1])
    x, stride = _rows(staging, x)
    kernels = b.target.usable("rounding", "f32", f"q{rounding.bits}")
    options = [kernel for kernel in kernels if kernel.columns == rounding.run]
    key = f"rounding/q{rounding.bits}/{rounding.run}"
    kernel = b.choose.kernel(key, options[0], options)
    threads = b.threads_for(key, typical(rows) * rounding.k / ROUNDED_VALUES_PER_NS)
    fields = {
        "kernel": kernel.name, "input": x.ref, "output": out.ref, "count": rounding.k,
        "input_stride": stride, "output_stride": rounding.row_bytes,
    }  # fmt: skip
    work = Work(x.nbytes + out.nbytes)
    b.add(Step("rounding", Job("rounding", fields), rows, threads, (kernel,), work))
    staging.release()


def _addends(staging: _Staging, e: Epilogue, out: View) -> tuple[View | None, View | None]:
    """A dense bias for the columns, and a residual. Any other bias serves as the residual."""
    if not e.bias:
        return None, e.residual and e.residual.broadcast(out.shape)
    bias = e.bias.broadcast(out.shape)
    if any(n != 1 for n in held(bias).shape[:-1]):
        assert not e.residual
        return None, bias
    row = bias.as_strided(bias.shape[-1:], bias.strides[-1:])
    return _rows(staging, row)[0], e.residual and e.residual.broadcast(out.shape)


def _direct(b: Builder, key: str, type: str, x: View) -> tuple[list[Kernel], Fields]:
    """A block of rows stays in L2 while the panels pass. It never follows the threads, so nor do the bits."""
    options = b.target.usable("blockwise", type)
    kernel = b.choose.kernel(key, b.target.best("blockwise", type)[0], options)
    fewest, most = TILES_IN_A_BLOCK
    fitting = b.target.caches.l2 // 2 // max(x.shape[-1] * x.dtype.itemsize * kernel.rows, 1)
    return [kernel], {"m_block": kernel.rows * min(max(fitting, fewest), most), "n_block": 32}


def _decodes(b: Builder, m: int, weights: BlockLayout) -> bool:
    """Whether so many float rows should share weights that are decoded once, rather than for each tile."""
    if b.choose.forces("blockwise") or not weights.k or weights.block > 4 * DECODED_DEPTH:
        return False
    return bool(b.choose.forces("decode")) or m >= FEWEST_SHARING_ROWS


def _decoded(b: Builder, key: str, weights: BlockLayout) -> tuple[list[Kernel], Fields]:
    options = b.target.usable("decode", f"q{weights.bits}")
    decode = b.choose.kernel(key, options[0], options, "decode")
    gemm = next(k for k in b.target.best("gemm", "f32") if DECODED_TASK % k.columns == 0)
    depth = max(DECODED_DEPTH // weights.block, 1) * weights.block
    b.need_scratch(depth * lib.UK_DECODED_STRIDE)
    return [decode, gemm], {
        "gemm": gemm.name, "gemm_columns": gemm.columns, "k_block": depth,
        "b_slab": weights._replace(k=depth).panel_bytes,
        "m_block": gemm.rows * TILES_IN_A_BLOCK[1], "n_block": DECODED_TASK,
    }  # fmt: skip


@planned_once
def multiply_blocks(
    b: Builder, x: View, weights: BlockLayout, data: View, out: View, e: Epilogue
) -> None:
    """out[..., j] = epilogue(sum over k of x[..., k] * weights[j, k]). Bytes in `x` are rounded rows."""
    if not out.nbytes:
        return
    staging, rounded, (n, k, bits, *_) = _Staging(b), x.dtype == UINT8, weights
    x, a_stride = _rows(staging, x)
    bias, residual = _addends(staging, e, out)
    in_place = _row_stride(out) is not None
    c, c_stride = _rows(staging, out if in_place else staging.room(out._replace(dtype=FLOAT32)))

    m, type = prod(out.shape[:-1]), f"{'s8' * rounded}q{bits}"
    key = f"blockwise/{type}/{'x'.join(map(size_class, (m, k, n)))}"
    decodes = not rounded and _decodes(b, m, weights)
    kernels, fields = _decoded(b, key, weights) if decodes else _direct(b, key, type, x)
    vectors = (typical(m) + DECODING_ROWS) * n * k / max(kernels[0].vector_bytes // 4, 1)
    cycles = vectors * (ROUNDED_CYCLES[bits] if rounded else 1)
    threads = b.threads_for(key, cycles / b.target.costs.cycles_per_ns)

    args = e.kernel_args(FLOAT32) | {
        "m": m, "n": n, "k": k, "block": weights.block, "zero_size": weights.zero_size,
        "a_stride": a_stride, "b_panel": weights.panel_bytes,
        "zeros_panel": weights.zeros_panel_bytes, "c_stride": c_stride,
    }  # fmt: skip
    fields |= {
        "kernel": kernels[0].name, "args": args, "a": x.ref, "b": data.ref, "c": c.ref,
        "zeros": (data.slot, data.offset + weights.zeros_offset),
    }  # fmt: skip
    if bias:
        fields["bias"] = bias.ref
    if residual:
        residual, args["residual_stride"] = _rows(staging, residual)
        fields["residual"] = residual.ref
    tasks = ceil_div(m, fields["m_block"]) * ceil_div(n, fields["n_block"])
    read = x.nbytes + weights.nbytes
    work = Work(read + c.nbytes, m * n * k, arithmetic(weights, rounded), read=read)
    b.add(Step("product", Job("blockwise", fields), tasks, threads, kernels, work))
    if not in_place:
        staging.move(c, out)
    staging.release()
