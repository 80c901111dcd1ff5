"""Resize, and Upsample, which it replaced in opset 10."""

from dataclasses import KW_ONLY
from math import floor, isfinite
from typing import Any, Self

import numpy as np

from ...core.arrays import FLOAT32, INT8, UINT8, Array
from ...core.views import Shape, View
from ...quant import Quant
from ...steps.resizing import (
    COORDINATES,
    CROP,
    REACHES,
    ROUNDINGS,
    Axes,
    Quants,
    Resampling,
    resize,
    resized,
)  # fmt: skip
from ..nodes import Context, Known, Node, Operator, Perm
from ..placement import Site, memory_order
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import axes_of, integers
from .base import OnnxOperator
from .conversions import quantise
from .numbers import is_whole
from .views import Identity

POLICIES = {"stretch": None, "not_larger": min, "not_smaller": max}
# Before opset 11 the rounding is not specified. Runtimes round down to enlarge, and up to shrink.
UNSPECIFIED = ""
Parameter = Array | None


def _listed(values: Parameter, role: str, count: int) -> list[Any]:
    """Exporters leave an input out by making it empty, too."""
    if values is None or not values.size:
        return []
    if values.shape != (count,):
        raise ValueError(f"its {role} must be {count} numbers, not of shape {values.shape}")
    numbers = integers(values) if role == "sizes" else values.astype(float).tolist()
    if not all(map(isfinite, numbers)):
        raise ValueError(f"its {role} {numbers} must be finite")
    return numbers


class Resize(OnnxOperator, reads="Resize Upsample"):
    how: Resampling  # what all axes share
    axes: tuple[int, ...] | None = None
    policy: str = "stretch"
    fill: float = 0
    _: KW_ONLY
    scales_first: bool = False  # its inputs are those from before opset 11
    resized: Axes | None = None  # once specialised
    quants: Quants | None = None
    data_inputs, later_inputs, keeps_rank = 1, ("scales",), True
    limits = "on data, linear and cubic take float32 and 8 bits"

    @classmethod
    def parse(cls, o: Operation) -> Self:
        mode = o.expect("mode", "nearest", "bilinear", *REACHES).removeprefix("bi")
        if o.opset < 11 or o.type == "Upsample":
            how = Resampling(0, 0, UNSPECIFIED if mode == "nearest" else mode)
            return cls(how, scales_first=True)
        rounding, axes = o.expect("nearest_mode", *ROUNDINGS), o.attrs.pop("axes", None)
        how = Resampling(
            0, 0, rounding if mode == "nearest" else mode,
            o.expect("coordinate_transformation_mode", *COORDINATES),
            antialias=bool(o.expect("antialias", 0, 1)),
            exclude_outside=bool(o.expect("exclude_outside", 0, 1)),
            cubic_a=o.attrs.pop("cubic_coeff_a", -0.75),
        )  # fmt: skip
        policy = o.expect("keep_aspect_ratio_policy", *POLICIES)
        fill = o.attrs.pop("extrapolation_value", 0)
        return cls(
            how, tuple(axes) if axes else None, policy, fill if how.coordinates == CROP else 0
        )

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op, x, dtype = cls.parse(o), o.input(0), s.dtype(o.input(0))
        if dtype not in (FLOAT32, UINT8, INT8) and op.how.sampling in REACHES:
            raise ValueError(f"the type {dtype} cannot be interpolated")
        if dtype.itemsize == 1:
            op = op.having(fill=int(quantise(op.fill, 1, 128 * (dtype == INT8))))
        roi, scales, sizes = ("", o.input(1), "") if op.scales_first else map(o.input, (1, 2, 3))
        roi = s.parameter(roi if op.how.coordinates == CROP else "", "roi")
        parameters = roi, s.parameter(scales, "scales"), s.parameter(sizes, "sizes")
        return s.add(o, op, s.operand(x), *parameters, dtype=dtype)

    def _settled(self, shape: Shape, roi: Parameter, scales: Parameter, sizes: Parameter) -> Axes:
        """The axes that change."""
        axes = range(len(shape)) if self.axes is None else axes_of(self.axes, len(shape))
        given = [shape[axis] for axis in axes]
        factors, wanted = _listed(scales, "scales", len(axes)), _listed(sizes, "sizes", len(axes))
        if bool(factors) == bool(wanted):
            raise ValueError("it needs either scales or sizes")
        if min(factors or [1]) <= 0 or min(wanted or [0]) < 0:
            raise ValueError(f"its scales or sizes {factors or wanted} must be positive")
        if factors:
            # The product is rounded as the file's scales were: 10 times float32's 0.7 is 7.
            wanted = [_scaled(n, f) for n, f in zip(given, factors, strict=True)]
        elif (pick := POLICIES[self.policy]) and all(given):
            factors = [pick([m / n for n, m in zip(given, wanted, strict=True)])] * len(axes)
            wanted = [floor(n * factors[0] + 0.5) for n in given]
        box = _listed(roi, "roi", 2 * len(axes)) or [0] * len(axes) + [1] * len(axes)
        found = {}
        for i, (axis, n, m) in enumerate(zip(axes, given, wanted, strict=True)):
            scale, (start, end) = factors[i] if factors else 0, box[i :: len(axes)]
            if m and not n:
                raise ValueError(f"axis {axis} is empty, so there is nothing to resize")
            if n != m or scale not in (0, 1) or (start, end) != (0, 1):
                sampling = self.how.sampling or ("ceil" if scale < 1 else "floor")
                found[axis] = self.how._replace(
                    input=n, output=m, sampling=sampling, scale=scale, start=start, end=end
                )
        return found

    def evaluate(self, c: Context, x: Array, *parameters: Parameter) -> Any:
        parameters = (None,) * self.scales_first + parameters + (None,) * 3
        axes = self._settled(x.shape, *parameters[:3])
        if 0 in (shape := resized(x.shape, axes)):
            return np.empty(shape, x.dtype)
        for axis, how in sorted(axes.items(), key=lambda item: item[1].output / item[1].input):
            c.check_room((*resized(x.shape, {axis: how}), how.taps))
            pixels, weights, inside = how.table()
            rows = np.moveaxis(x, axis, -1)
            y = rows[..., pixels[:, 0]] if how.taps == 1 else (rows[..., pixels] * weights).sum(-1)
            if how.coordinates == CROP:
                y[..., : inside.start] = y[..., inside.stop :] = self.fill
            x = np.moveaxis(y, -1, axis)
        if is_whole(c.dtype) and x.dtype.kind == "f":
            return np.clip(np.rint(x), np.iinfo(c.dtype).min, np.iinfo(c.dtype).max)
        return x

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, *parameters = node.inputs
        axes = self._settled(known.shapes[x], *map(known.values.get, parameters))
        if axes or not self.quants:
            return [node.becomes(self.having(resized=axes) if axes else Identity(), x)]
        last = len(known.shapes[x]) - 1  # nothing moves, but the bytes are still requantised
        same = Resampling(known.shapes[x][last], known.shapes[x][last])
        return [node.becomes(self.having(resized={last: same}), x)]

    def infer(self, x: Shape) -> Shape:
        return resized(x, self.resized or {})

    def lower(self, site: Site, x: View) -> None:
        order, axes = memory_order(x), self.resized or {}
        if x.shape[2:] == (1, 1):  # a pooled image has no layout of its own
            order = [0, 2, 3, 1]
        resize(site.b, x, site.make(order), axes, self.fill, self.quants)

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return 0 not in (self.resized or {})

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node | None:
        named = range(len(perm)) if self.axes is None else self.axes
        if not all(-len(perm) <= axis < len(perm) for axis in named):
            return None
        return node._replace(op=self.having(axes=tuple([perm[axis] for axis in named])))

    def after_quantisation(self, quant: Quant) -> Operator | None:
        if self.how.sampling in REACHES:
            return None
        return self.having(fill=int(quantise(self.fill, quant.scale, quant.zero_point)))

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> Operator | None:
        given, wanted = quants
        return self.having(quants=(given, wanted), fill=self.fill / given.scale + given.zero_point)


def _scaled(length: int, factor: float) -> int:
    if factor.is_integer():
        return length * int(factor)
    exact = length * factor
    return floor(FLOAT32.type(exact) if exact < 2**23 else exact)
