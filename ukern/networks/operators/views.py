"""Operators that pass the same elements on: as they are, in another shape, or transposed."""

from math import prod
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.views import Shape, View
from ..bounds import MAX_RANK
from ..nodes import Context, Known, Node, Operator, Perm
from ..placement import Site, reshaped, reshaped_copy
from ..scope import Operation, Scope
from ..tensors import RUN_TIME_TYPES, Name, QuantisedTensor, rearranged
from .axes import axes_of, axis_of, flattened, integers
from .base import OnnxOperator


class Identity(OnnxOperator, reads="Identity"):
    is_identity = True

    @classmethod
    def folds(cls, s: Scope, inputs: tuple[Name, ...]) -> bool:
        return not s.planned.keys().isdisjoint(inputs)  # `read` leaves a constant quantised

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        return o.input(0) if o.input(0) in s.constants else s.operand(o.input(0))

    def evaluate(self, c: Context, x: Array) -> Any:
        return x

    def infer(self, x: Any) -> Any:
        return x


class Dropout(OnnxOperator, reads="Dropout"):
    ratio: float = 0.5  # these concern training alone
    seed: int = 0
    limits = "no training"

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        cls.parse(o)
        if s.number(o.input(2), "training_mode", False):
            raise ValueError("training_mode is not supported")
        return Identity.read(s, o)


class Reshaped(Operator):
    """What every reshaping becomes once shapes are known: a view, or a copy where strides cannot serve."""

    shape: Shape
    itemwise = is_view = True

    def infer(self, x: Shape) -> Shape:
        return self.shape

    def lower(self, site: Site, x: View) -> None:
        if view := reshaped(x, site.shape()):
            site.alias(view)
        else:
            site.adopt(reshaped_copy(site.b, x, site.shape()))

    def output_view(self, x: View, shape: Shape) -> View | None:
        return reshaped(x, shape)

    def input_view(self, result: View, shape: Shape) -> View | None:
        return reshaped(result, shape)


class Reshaping(OnnxOperator):
    data_inputs, types, moves_elements = 1, RUN_TIME_TYPES, True

    def target(self, shape: Shape, given: Any = None) -> Shape:
        raise NotImplementedError

    def evaluate(self, c: Context, x: Array, given: Array | None = None) -> Any:
        return x.reshape(self.target(x.shape, given))

    def specialise(self, node: Node, known: Known) -> list[Node]:
        x, *parameters = node.inputs
        shape = self.target(known.shapes[x], *map(known.values.get, parameters))
        return [node.becomes(Reshaped(shape), x)]


class Reshape(Reshaping, reads="Reshape"):
    allowzero: int = 0
    later_inputs = ("shape",)

    def target(self, shape: Shape, given: Any = None) -> Shape:
        if self.allowzero not in (0, 1):
            raise ValueError(f"allowzero={self.allowzero} is not supported")
        if len(target := integers(given)) > MAX_RANK:
            raise ValueError(f"it would have rank {len(target)}; the most is {MAX_RANK}")
        if not self.allowzero:
            target = [shape[axis_of(i, len(shape))] if n == 0 else n for i, n in enumerate(target)]
        sizes, rest = target, -prod(target)
        if target.count(-1) == 1 and rest > 0:
            sizes = [prod(shape) // rest if n == -1 else n for n in target]
        if min(sizes, default=0) < 0 or prod(sizes) != prod(shape):
            raise ValueError(f"it does not have the size of {tuple(target)}")
        return tuple(sizes)

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return 0 if parameters[0] is None else np.size(parameters[0])


class Flatten(Reshaping, reads="Flatten"):
    axis: int = 1

    def target(self, shape: Shape, given: Any = None) -> Shape:
        return flattened(shape, self.axis)

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        return 2


class Squeeze(Reshaping, reads="Squeeze"):
    later_inputs = ("axes",)

    def target(self, shape: Shape, given: Any = None) -> Shape:
        if given is None:
            return tuple(n for n in shape if n != 1)
        axes = axes_of(integers(given), len(shape))
        if any(shape[axis] != 1 for axis in axes):
            raise ValueError(f"the axes {integers(given)} are not all of length 1")
        return tuple(n for axis, n in enumerate(shape) if axis not in axes)

    def specialise(self, node: Node, known: Known) -> list[Node]:
        if any(name and not known.values[name].size for name in node.inputs[1:]):
            raise ValueError("its axes are empty, which runtimes read differently")
        return super().specialise(node, known)


class Unsqueeze(Reshaping, reads="Unsqueeze"):
    later_inputs, keeps_rank = ("axes",), True

    def target(self, shape: Shape, given: Any = None) -> Shape:
        rank, sizes = len(shape) + given.size, iter(shape)
        axes = set(axes_of(integers(given), rank))
        return tuple(1 if axis in axes else next(sizes) for axis in range(rank))


class Transpose(OnnxOperator, reads="Transpose"):
    """It only changes strides."""

    perm: Perm | None = None  # None reverses the axes
    keeps_rank = moves_elements = is_view = True

    def order(self, rank: int) -> Perm:
        if self.perm is not None and sorted(self.perm) != list(range(rank)):
            raise ValueError(f"perm={list(self.perm[:64])} is not an order of {rank} axes")
        return tuple(reversed(range(rank))) if self.perm is None else self.perm

    @classmethod
    def folds(cls, s: Scope, inputs: tuple[Name, ...]) -> bool:
        quantised = any(isinstance(s.constants.get(name), QuantisedTensor) for name in inputs)
        return not quantised and super().folds(s, inputs)

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        op, x = cls.parse(o), o.input(0)
        op.order(len(op.perm or ()))
        if x in s.constants:  # quantised weights, which stay so
            return s.new_constant(rearranged(s.constants[x], lambda a: a.transpose(op.perm)))
        return s.add(o, op, s.operand(x), dtype=s.dtype(x))

    def evaluate(self, c: Context, x: Array) -> Any:
        return x.transpose(self.order(x.ndim))

    def infer(self, x: Shape) -> Shape:
        return tuple(x[axis] for axis in self.order(len(x)))

    def lower(self, site: Site, x: View) -> None:
        site.alias(self.output_view(x, site.shape()))

    def output_view(self, x: View, shape: Shape) -> View:
        return x.transposed(self.order(len(shape)))

    def input_view(self, result: View, shape: Shape) -> View:
        return result.transposed(np.argsort(self.order(len(shape))).tolist())

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return self.order(len(result))[0] == 0


class MatrixTranspose(Operator):
    """Of the last two axes, if there are two."""

    keeps_rank = True

    def specialise(self, node: Node, known: Known) -> list[Node]:
        axes = tuple(range(len(known.shapes[node.inputs[0]])))
        return [node.becomes(Transpose(axes[:-2] + axes[:-3:-1]), *node.inputs)]
