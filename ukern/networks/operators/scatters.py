"""Operators that replace elements at indices, which may be data."""

from math import prod
from typing import Any

import numpy as np

from ...core.arrays import BOOL, FLOAT32, FLOAT64, INT32, INT64, Array
from ...core.views import DType, Shape, View
from ...quant import Quant
from ...steps import maps, typed
from ...steps.elementwise import Map
from ...steps.gathers import Places, scatter
from ...steps.relayout import relayout
from ..nodes import Context, Operator
from ..placement import Site, memory_order
from ..scope import Operation, Scope
from ..tensors import Name
from .base import OnnxOperator, spell
from .indexing import (
    check_elements,
    element_index,
    element_places,
    positions,
    slice_places,
    slices_shape,
)
from .mapped import cast, common_type, working_type
from .numbers import is_whole

REDUCTIONS: dict[str, Any] = {
    "add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum,
}  # fmt: skip


class Scattering(OnnxOperator):
    """Its node takes the data, the updates and then the indices, which are no data to the passes."""

    reduction: str = "none"
    data_inputs = 2
    limits = "no mean of integers, and no reduction of bool"

    def places(self, y: View, indices: View) -> Places:
        raise NotImplementedError

    def combination(self, dtype: DType) -> Map | None:
        if self.reduction == "none":
            return None
        if dtype == FLOAT32:
            return maps.binary(self.reduction)
        return typed.binary(self.reduction, dtype)

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op, data = cls.parse(o), (o.input(0), o.input(2))
        inner = dtype = common_type(s, data)
        if op.reduction == "mean" and dtype.kind == "f":
            return op.having(reduction="add").averaged(s, o, dtype)
        if op.reduction != "none":
            if op.reduction not in REDUCTIONS or dtype == BOOL:
                raise ValueError(f"reduction={op.reduction!r} is not supported on {dtype} data")
            picks = dtype == FLOAT32 and op.reduction in ("max", "min")
            inner = FLOAT64 if picks else working_type(dtype)  # one that has the kernel
        inputs = *[cast(s, o, x, inner) for x in data], s.operand(o.input(1), INT64, INT32)
        return cast(s, o, s.add(o, op, *inputs, dtype=inner), dtype)

    def averaged(self, s: Scope, o: Operation, dtype: DType) -> Name:
        """Sums the values and counts them, in float64 as a constant's are."""
        data, indices = (o.input(0), o.input(2)), s.operand(o.input(1), INT64, INT32)
        values, one = [cast(s, o, x, FLOAT64) for x in data], s.new_constant(1, FLOAT64)
        ones = [spell(s, o, "Expand", one, spell(s, o, "Shape", x)) for x in values]
        sums = [s.add(o, self, *each, indices, dtype=FLOAT64) for each in (values, ones)]
        return cast(s, o, spell(s, o, "Div", *sums), dtype)

    def scattered(self, y: Array, rows: Array, updates: Array) -> Array:
        """`rows` are along the first axis of `y`, which it may overwrite."""
        if self.reduction == "none":
            y[rows] = updates
        elif self.reduction in REDUCTIONS:
            REDUCTIONS[self.reduction].at(y, rows, updates)
        elif self.reduction == "mean":
            whole = is_whole(y.dtype)
            y = y.astype(object if whole else np.float64)  # so that no sum overflows
            np.add.at(y, rows, updates.astype(y.dtype))
            counts = np.bincount(rows.ravel(), minlength=len(y)).astype(y.dtype) + 1
            y = (y.T // counts if whole else y.T / counts).T
        else:
            raise ValueError(f"reduction={self.reduction!r} is not supported")
        return y

    def lower(self, site: Site, x: View, updates: View, indices: View) -> None:
        relayout(site.b, x, y := site.make(memory_order(x)))
        scatter(site.b, self.name, updates, self.places(y, indices), self.combination(y.dtype))

    def after_quantisation(self, quant: Quant) -> Operator | None:
        return self if self.reduction == "none" else None


class ScatterND(Scattering, reads="ScatterND"):
    def evaluate(self, c: Context, x: Array, indices: Array, updates: Array) -> Any:
        self.infer(x.shape, updates.shape, indices.shape)
        depth, rows = indices.shape[-1], np.zeros(indices.shape[:-1], np.int64)
        for axis, length in enumerate(x.shape[:depth]):
            rows = rows * length + positions(indices[..., axis], length)
        y = x.copy().reshape(prod(x.shape[:depth]), *x.shape[depth:])
        return self.scattered(y, rows, updates).reshape(x.shape)

    def infer(self, x: Shape, updates: Shape, indices: Shape) -> Shape:
        if updates != slices_shape(x, indices):
            raise ValueError("its updates do not fit its indices and its data")
        return x

    def places(self, y: View, indices: View) -> Places:
        return slice_places(y, indices)


class ScatterElements(Scattering, reads="ScatterElements Scatter"):
    axis: int = 0

    def evaluate(self, c: Context, x: Array, indices: Array, updates: Array) -> Any:
        self.infer(x.shape, updates.shape, indices.shape)
        rows = np.ravel_multi_index(element_index(x.shape, indices, self.axis), x.shape)
        return self.scattered(x.flatten(), np.asarray(rows), updates).reshape(x.shape)

    def infer(self, x: Shape, updates: Shape, indices: Shape) -> Shape:
        check_elements(x, indices, self.axis)
        if updates != indices:
            raise ValueError("its updates do not have the shape of its indices")
        return x

    def places(self, y: View, indices: View) -> Places:
        return element_places(y, indices, self.axis)
