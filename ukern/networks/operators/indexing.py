"""Operators that pick elements by indices, which may be data."""

from typing import Any

import numpy as np

from ...core.arrays import FLOAT16, INT8, INT32, INT64, UINT8, Array
from ...core.bfloat16 import is_bfloat16
from ...core.views import Shape, View
from ...steps.gathers import Places, along, gather
from ..nodes import Context, Known, Node
from ..placement import Site, memory_order
from ..scope import Operation, Scope
from ..tensors import Name, QuantisedTensor
from .axes import axis_of
from .base import OnnxOperator, spell
from .conversions import Dequantise, unsigned_quant
from .mapped import cast, widened
from .slices import sliced
from .views import Reshaped


def positions(indices: Array, length: int) -> Array:
    """Negative indices count from the end."""
    outside = indices[(indices < -length) | (indices >= length)]
    if outside.size:
        raise ValueError(f"the index {outside[0]} is outside an axis of length {length}")
    return np.where(indices < 0, indices.astype(np.int64) + length, indices)


def check_elements(x: Shape, indices: Shape, axis: int) -> int:
    """The axis from 0, if these indices can each name an element along it."""
    axis = axis_of(axis, len(x))
    if len(indices) != len(x):
        raise ValueError("its indices do not have the rank of its data")
    if any(n > x[a] for a, n in enumerate(indices) if a != axis):
        raise ValueError(f"its indices outreach its data along another axis than {axis}")
    return axis


def element_index(shape: Shape, indices: Array, axis: int) -> tuple[Array, ...]:
    """As NumPy takes it."""
    axis = check_elements(shape, indices.shape, axis)
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = positions(indices, shape[axis])
    return tuple(places)


def element_places(x: View, indices: View, axis: int) -> Places:
    axis %= len(x.shape)
    strides = tuple(0 if a == axis else stride for a, stride in enumerate(x.strides))
    return Places(x.as_strided(indices.shape, strides), indices, [(x.shape[axis], x.strides[axis])])


def slices_shape(x: Shape, indices: Shape, shared: int = 0) -> Shape:
    """Of the slices that the last axis of the indices names, after so many axes that both share."""
    if not 0 <= shared < len(indices) or shared + indices[-1] > len(x):
        raise ValueError("its indices name axes that its data does not have")
    if x[:shared] != indices[:shared]:
        raise ValueError("its data and its indices differ in their batch")
    return indices[:-1] + x[shared + indices[-1] :]


def slice_places(x: View, indices: View, shared: int = 0) -> Places:
    shape, end = slices_shape(x.shape, indices.shape, shared), shared + indices.shape[-1]
    picked, rest = len(indices.shape) - 1 - shared, x.strides[end:]
    return Places(
        x.as_strided(shape, x.strides[:shared] + (0,) * picked + rest),
        indices.as_strided(shape, indices.strides[:-1] + (0,) * len(rest)),
        list(zip(x.shape[shared:end], x.strides[shared:end], strict=True)),
        indices.strides[-1],
    )


def _table(s: Scope, values: Array) -> Name:
    """A constant of 8 or 16 bits as an operand, held so and once however many nodes read it."""
    name = "table", id(values)
    if name not in s.constants:
        s.budget.spend("a table", values.shape, values.dtype == INT8)
        s.constants[name] = values.view(UINT8) ^ 128 if values.dtype == INT8 else values
    return name


class Gathering(OnnxOperator):
    """Its indices are an operand of the kernel, but no data to the passes."""

    data_inputs = 1
    itemwise = moves_elements = picks_elements = True

    def places(self, x: View, indices: View) -> Places:
        raise NotImplementedError

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op, x, indices = cls.parse(o), o.input(0), s.operand(o.input(1), INT64, INT32)
        table = s.constants.get(x)
        if isinstance(table, QuantisedTensor) and (y := op.dequantised(s, o, table, indices)):
            return y
        if isinstance(table, np.ndarray) and is_bfloat16(table.dtype):
            return widened(s, o, s.add(o, op, _table(s, table), indices, dtype=table.dtype))
        if isinstance(table, np.ndarray) and table.dtype in (INT8, FLOAT16):
            operand = _table(s, table)
        else:
            operand = s.operand(x)
        return s.add(o, op, operand, indices, dtype=s.dtype(x))

    def dequantised(
        self, s: Scope, o: Operation, table: QuantisedTensor, indices: Name
    ) -> Name | None:
        """Picks from a quantised constant's bytes, if it can, and dequantises only those."""
        values, scales, zeros = table
        if values.itemsize > 1 or scales.size > 1 or zeros.size > 1:
            return None
        quant = unsigned_quant(scales.item(), zeros.item(), values.dtype)
        picked = s.add(o, self, _table(s, values), indices, dtype=UINT8)
        return s.add(o, Dequantise(quant), picked)

    def lower(self, site: Site, x: View, indices: View) -> None:
        places = self.places(x, indices)
        gather(site.b, self.name, places, site.make(memory_order(places.table)))


class Gather(Gathering, reads="Gather"):
    axis: int = 0

    @classmethod
    def folds(cls, s: Scope, inputs: tuple[Name, ...]) -> bool:
        """Not for each shape anew if that would keep a quantised table in float32."""
        quantised = any(isinstance(s.constants.get(name), QuantisedTensor) for name in inputs)
        return super().folds(s, inputs) and not (quantised and inputs[-1] in s.planned)

    def dequantised(
        self, s: Scope, o: Operation, table: QuantisedTensor, indices: Name
    ) -> Name | None:
        values, scales, zeros = table
        axis = axis_of(self.axis, values.ndim)
        earlier = max(1, *scales.shape[:axis], *zeros.shape[:axis]) > 1 if axis else False
        if values.itemsize > 1 or earlier or scales.size == zeros.size == 1:
            return super().dequantised(s, o, table, indices)

        def matching(each: Array) -> Name:
            if each.shape[axis] > 1:
                return s.add(o, self, s.new_constant(each), indices)
            return s.new_constant(each.reshape(each.shape[axis + 1 :]))

        picked = s.add(o, self, _table(s, values), indices, dtype=values.dtype)
        y = cast(s, o, picked, scales.dtype)
        if zeros.any():
            y = spell(s, o, "Sub", y, matching(zeros.astype(scales.dtype)))
        return spell(s, o, "Mul", y, matching(scales))

    def evaluate(self, c: Context, x: Array, indices: Array) -> Any:
        axis = axis_of(self.axis, x.ndim)
        c.check_room(self.infer(x.shape, indices.shape))
        return x[(slice(None),) * axis + (positions(indices, x.shape[axis]),)]

    def specialise(self, node: Node, known: Known) -> list[Node]:
        """Constant indices that are evenly spaced make it a view."""
        x, indices = node.inputs
        shape = known.shapes[x]
        axis = axis_of(self.axis, len(shape))
        if indices in known.values:
            flat = positions(known.values[indices], shape[axis]).ravel()
            steps = np.diff(flat)
            # Only the kernel widens a table that is held in 16 bits.
            widens = x in known.values and known.values[x].dtype != node.dtype
            if (steps == steps[:1]).all() and not widens:
                span = int(flat[:1].sum()), flat.size, int(steps[0]) if steps.size else 1
                taken = node.part("taken", sliced(shape, {axis: span}), x)
                result = self.infer(shape, known.shapes[indices])
                return [taken, node.becomes(Reshaped(result), taken.output)]
        return [node._replace(op=Gather(axis))]

    def infer(self, x: Shape, indices: Shape) -> Shape:
        axis = axis_of(self.axis, len(x))
        return x[:axis] + indices + x[axis + 1 :]

    def places(self, x: View, indices: View) -> Places:
        return along(x, self.axis, indices)

    def whole_input(self, rank: int) -> int | None:
        return 1 if self.axis else 0


class GatherElements(Gathering, reads="GatherElements"):
    axis: int = 0
    keeps_rank = True

    def evaluate(self, c: Context, x: Array, indices: Array) -> Any:
        return x[element_index(x.shape, indices, self.axis)]

    def infer(self, x: Shape, indices: Shape) -> Shape:
        check_elements(x, indices, self.axis)
        return indices

    def places(self, x: View, indices: View) -> Places:
        return element_places(x, indices, self.axis)

    def whole_input(self, rank: int) -> int | None:
        return None if self.axis % rank else 0


class GatherND(Gathering, reads="GatherND"):
    batch_dims: int = 0

    def evaluate(self, c: Context, x: Array, indices: Array) -> Any:
        c.check_room(shape := self.infer(x.shape, indices.shape))
        shared = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        lengths = x.shape[self.batch_dims :][: indices.shape[-1]]
        named = [positions(indices[..., i], length) for i, length in enumerate(lengths)]
        return np.broadcast_to(x[*shared, *named], shape)

    def infer(self, x: Shape, indices: Shape) -> Shape:
        return slices_shape(x, indices, self.batch_dims)

    def places(self, x: View, indices: View) -> Places:
        return slice_places(x, indices, self.batch_dims)

    def whole_input(self, rank: int) -> int | None:
        return None if self.batch_dims else 0

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return len(shapes[-1]) > 1  # else the indices' first axis spells out one place
