"""Plans how an 8-bit product gets rid of its zero points; templates/finish.c.j2 has the formula."""

from math import prod
from typing import NamedTuple

import numpy as np

from ...core.arrays import FLOAT32, INT8, INT32, UINT8, Array
from ...core.builder import Builder
from ...core.kernels import Kernel
from ...core.program import Fields, Job, Step, Work
from ...core.views import DType, Shape, View, dense_strides
from ...quant import FixedPoint, Quant, stored_clamp
from ..epilogue import ACTIVATIONS, Epilogue
from .operands import Operand


class Corrections(NamedTuple):
    """The defaults are those of a float product."""

    a_flip: int = 0  # the XOR that gives A the sign that the kernel takes
    # How far above its int8 value the kernel sees each operand's bytes.
    a_shift: int = 0
    b_shift: int = 0
    # A operand's sums are needed only if the other has a zero point, as the kernel sees it.
    sums_a: bool = False
    sums_b: bool = False
    term_factor: int = 0  # see uk_product_job
    finishes: bool = False


class Finish(NamedTuple):
    kernel: Kernel
    args: Fields


class Parameters(NamedTuple):
    """The scales and zero points as the driver reads them."""

    # Its last four operands.
    a_zeros: View | None = None
    w_zeros: View | None = None
    a_scales: View | None = None
    w_scales: View | None = None
    out_zero: View | None = None
    out_scale: View | None = None  # if both sides have several scales


def unsigned_shift(kernel: Kernel) -> int:
    """How far above its int8 value the kernel sees each byte of its unsigned operand."""
    return 0 if kernel.strategy == "centred" else 128


def ratios(a_scales: Array, b_scales: Array, out_scale: float) -> Array:
    """In float32 throughout. An infinite ratio would make NaN of a zero sum, so none is."""
    with np.errstate(over="ignore", under="ignore"):
        exact = a_scales * b_scales / np.float32(out_scale)
    return np.asarray(np.minimum(exact, np.finfo(FLOAT32).max))


def _scales(operand: Operand) -> Array:
    return operand.quant.scales if operand.quant else np.ones(1, FLOAT32)


def along(view: View | None, rows: bool) -> View | None:
    """A stack of vectors as the driver's operand, with one value for each row or each column."""
    if not view:
        return None
    step = view.strides[-1] if view.shape[-1] > 1 else 0
    strides = (step, 0) if rows else (0, step)
    return view.as_strided((*view.shape[:-1], 1, 1), (*view.strides[:-1], *strides))


def corrections(
    b: Builder, kernel: Kernel, a: Operand, w: Operand, dtype: DType, e: Epilogue
) -> tuple[Corrections, Epilogue]:
    """Also returns the epilogue, with the requantisation inline if that can be."""
    gemm, shift, r = kernel.family == "gemm", unsigned_shift(kernel), e.requantisation
    c = Corrections(a.to_signed ^ shift, shift, 0) if gemm else Corrections(a.to_signed, 0, shift)
    if r.corrected:
        return c._replace(finishes=not r.inline), e
    zeros, deep = a.signed_zeros + c.a_shift, a.view.shape[-1] > 0
    sums_a = deep and w.has_zero_point(c.b_shift)
    c = c._replace(sums_a=sums_a, sums_b=deep and a.has_zero_point(c.a_shift))
    several = prod(a.live.zeros.shape if a.live else zeros.shape) > 1
    if sums_a or e.bias or several or w.narrow.excess or b.choose.forces("finish"):
        return c._replace(finishes=True), e
    if c.sums_b and not (gemm and a.length >= b.target.costs.column_term_rows):
        return c._replace(finishes=True), e
    direct = c._replace(term_factor=(1 if a.live else -zeros.item()) * c.sums_b)
    if dtype == INT32 and not e.activation.clamp:
        return direct, e
    if gemm and dtype == UINT8 and isinstance(r.output, Quant) and _scales(a).size == 1:
        each = ratios(_scales(a), _scales(w), r.output.scale)
        if a.length >= b.target.costs.column_term_rows and (each < 1).all():
            view = None if a.live else along(b.constant(np.broadcast_to(each, w.length)), False)
            return direct, e._replace(requantisation=r._replace(scales=view, inline=True))
    return c._replace(finishes=True), e


def plan_finish(
    b: Builder, a: Operand, w: Operand, dtype: DType, e: Epilogue, c: Corrections
) -> Finish:
    r = e.requantisation
    quant, up, depth = r.output, 128 if dtype == INT8 else 0, a.view.shape[-1]
    low, high = (
        (e.activation.clamp or (-np.inf, np.inf))
        if dtype == FLOAT32
        else stored_clamp(e.activation.clamp, dtype)
    )
    args: Fields = {
        "low": low + up, "high": high + up, "zero": quant.zero_point + up if quant else 0,
        "flip": up, "out_scale": 1, "depth": depth,
        "row_offset": c.a_shift * depth, "column_offset": c.b_shift * depth,
    }  # fmt: skip
    if dtype == FLOAT32:
        args |= {"activation": ACTIVATIONS[e.activation.name], "slope": e.activation.slope}
    type, strategy = {FLOAT32: "f32", INT32: "s32"}.get(dtype, "u8"), ""
    if isinstance(quant, FixedPoint):
        strategy = "fixed"
        args |= {"multiplier": quant.multiplier, "shift": quant.shift}
    elif quant and _scales(a).size > 1 and _scales(w).size > 1:
        args["out_scale"] = quant.scale
    key, options = f"finish/{strategy or type}", b.target.usable("finish", type, strategy)
    return Finish(b.choose.kernel(key, options[0], options), args)


def constant_parameters(
    b: Builder, a: Operand, w: Operand, dtype: DType, e: Epilogue, c: Corrections
) -> Parameters:
    r = e.requantisation
    scales: tuple[Array | None, Array | None] = None, None
    if dtype != INT32 and not r.corrected and not isinstance(r.output, FixedPoint):
        rows, columns, out_scale = _scales(a), _scales(w), r.output.scale if r.output else 1
        if rows.size == 1:
            scales = None, ratios(rows, columns, out_scale)
        elif columns.size == 1:
            scales = ratios(rows, columns, out_scale), None
        else:
            scales = rows, columns
    vectors = a.signed_zeros + c.a_shift, w.signed_zeros + c.b_shift, *scales
    views = [
        None if values is None else along(b.constant(values), rows=i % 2 == 0)
        for i, values in enumerate(vectors)
    ]
    return Parameters(views[0], views[1], views[2], r.scales or views[3])


def live_parameters(
    b: Builder, a: Operand, w: Operand, dtype: DType, e: Epilogue, c: Corrections
) -> tuple[Parameters, list[View]]:
    """Adds the step that makes them, and returns its temporaries too."""
    assert a.live and w.live
    r, zeros, made = e.requantisation, [], list[View]()

    def take(shape: Shape, dtype: DType) -> View:
        if r.room:
            start = r.room.offset + sum([view.nbytes for view in made])
            made.append(View(r.room.slot, start, shape, dense_strides(shape, 4), dtype))
        else:
            made.append(b.temporary(shape, dtype))
        return made[-1]

    shifts = c.a_shift - a.to_signed, c.b_shift - w.to_signed, 128 * (dtype == INT8)
    for live, shift in zip(filter(None, (a.live, w.live, r.live)), shifts, strict=False):
        output = take(live.zeros.shape, INT32)
        zeros.append({
            "input": live.zeros.ref, "output": output.ref, "count": prod(output.shape),
            "size": live.zeros.dtype.itemsize, "shift": shift + live.moved,
        })  # fmt: skip
    fields: Fields = {"zeros": zeros}
    rows, columns, out_scale = a.live.scales, w.live.scales, r.live and r.live.scales
    if rows and columns and 1 in (prod(rows.shape), prod(columns.shape)):
        by_row = prod(rows.shape) > 1
        one, many = (columns, rows) if by_row else (rows, columns)
        each = take((w.length,) if r.inline else many.shape, FLOAT32)
        fields |= {
            "a_scale": one.ref, "scales": many.ref, "ratios": each.ref,
            "count": prod(each.shape), "step": int(prod(many.shape) > 1),
        }  # fmt: skip
        if out_scale:
            fields["out_scale"] = out_scale.ref
        if r.inline:
            fields["refusal"] = b.fault("this program takes only ratios of scales below 1")
        rows, columns, out_scale = (each, None, None) if by_row else (None, each, None)
    b.add(Step("scales", Job("quants", fields), 1, 1, (), Work()))
    parameters = Parameters(
        along(made[0], True), along(made[1], False), along(rows, True), along(columns, False),
        made[2] if r.live else None, out_scale,
    )  # fmt: skip
    return parameters, [] if r.room else made
