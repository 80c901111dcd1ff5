"""Layer, RMS, instance and group normalisation, and the rare kinds, which are decomposed."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import FLOAT32
from ...core.views import Shape, View
from ...steps.norms import Norm, normalise
from ..nodes import Known, Node, Operator
from ..placement import Site, memory_order, reshaped, with_rank
from ..scope import Operation, Scope
from ..tensors import Name
from .arithmetic import Add, Mul
from .axes import SPATIAL, Over, axis_of, broadcast
from .base import OnnxOperator, spell
from .pools import ReduceMean
from .reductions import Reduction
from .views import Reshape, Reshaped


class Standardised(Operator):
    """What `Normalise` becomes. Its inputs are x, and whichever of the weight and the bias it has."""

    norm: Norm
    axes: tuple[int, ...]  # with `groups`, those of x once its channels are split in two axes
    groups: int
    affine: tuple[str, ...]

    def infer(self, x: Shape, *affine: Shape) -> Shape:
        return x

    def lower(self, site: Site, x: View, *affine: View) -> None:
        views = [x, site.make(memory_order(x)), *[with_rank(view, len(x.shape)) for view in affine]]
        source, target, *more = map(self._split, views) if self.groups else views
        named = dict(zip(self.affine, more, strict=True))
        normalise(site.b, self.norm, source, target, self.axes, **named)

    def _split(self, view: View) -> View:
        images, channels, *sizes = view.shape
        groups = min(self.groups, channels)
        split = reshaped(view, (images, groups, channels // groups, *sizes))
        assert split, "strides can always split an axis"
        return split

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        return 0 not in self.axes


class Normalise(Operator):
    """Its inputs are x, a weight and a bias. Those two are constants or left out, and broadcast."""

    norm: Norm
    over: Over
    groups: int = 0  # if any, a group of channels is normalised as one, over the spatial axes
    data_inputs, keeps_rank = 1, True

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        x, weight, bias = node.inputs
        shape = known.shapes[x]
        for axis in self.over.named:
            axis_of(axis, len(shape))
        if self.groups and (len(shape) < 2 or shape[1] % self.groups):
            raise ValueError(f"its channels are not {self.groups} equal groups")
        axes = self.over.of(len(shape) + bool(self.groups))
        affine = {role: name for role, name in (("weight", weight), ("bias", bias)) if name}
        if broadcast(shape, *[known.shapes[name] for name in affine.values()]) == shape:
            op = Standardised(self.norm, axes, self.groups, tuple(affine))
            yield node.becomes(op, x, *affine.values())
            return
        yield from _apart(node, Standardised(self.norm, axes, self.groups, ()), x)


def _apart(node: Node, op: Operator, x: Name) -> Iterator[Node]:
    """`op` of x, and then the node's weight and bias as nodes of their own."""
    inputs: tuple[Name, ...] = (x,)
    for then, name in zip((Mul(), Add()), node.inputs[1:3], strict=True):
        if name:
            yield (part := node.part(("before", then.name), op, *inputs))
            op, inputs = then, (part.output, name)
    yield node.becomes(op, *inputs)


class RegroupedNormalise(Normalise):
    """An instance normalisation between two reshapes, whose shapes are its last inputs. That is how
    PyTorch spells one over groups, which needs no copy of an image that has its channels last."""

    reshapes: tuple[Reshape, ...] = ()

    def specialise(self, node: Node, known: Known) -> Iterator[Node]:
        x, weight, bias, *given = node.inputs
        shape = known.shapes[x]
        inner = self.reshapes[0].target(shape, known.values[given[0]])
        outer = self.reshapes[1].target(inner, known.values[given[1]])
        groups = inner[1] if len(inner) > 2 and len(shape) > 1 and inner[0] == shape[0] else 0
        if groups and outer == shape and not shape[1] % groups:
            yield node.becomes(Normalise(self.norm, SPATIAL, groups), x, weight, bias)
            return
        yield (before := node.part("regrouped", Reshaped(inner), x))
        yield (plain := node.part("plain", Normalise(self.norm, SPATIAL), before.output, "", ""))
        yield from _apart(node, Reshaped(outer), plain.output)


class PerChannel(Operator):
    """A vector, with a value for each channel of x or each of its groups, made to broadcast to x."""

    groups: int = 0

    def specialise(self, node: Node, known: Known) -> list[Node]:
        vector, x = node.inputs
        shape, given = known.shapes[x], known.shapes[vector]
        if len(shape) < 2 or given != (self.groups or shape[1],):
            raise ValueError(f"it needs a value for each {'group' if self.groups else 'channel'}")
        column = (shape[1], *[1] * (len(shape) - 2))
        if vector in known.values:
            repeats = shape[1] // (self.groups or shape[1] or 1)
            known.constant(node.output, known.values[vector].repeat(repeats).reshape(column))
            return []
        return [node.becomes(Reshaped(column), vector)]


def _epsilon(o: Operation, default: float = 1e-5) -> float:
    return float(o.attrs.pop("epsilon", default))


def _add_norm(s: Scope, o: Operation, op: Normalise, x: Name, weight: Name, bias: Name) -> Name:
    """A weight or bias that depends on data is applied apart."""
    x, weight, bias = (name and s.operand(name, FLOAT32) for name in (x, weight, bias))
    if all(s.is_known(name) for name in (weight, bias) if name):
        return s.add(o, op, x, weight, bias)
    y = s.add(o, op, x, "", "")
    y = s.add(o, Mul(), y, weight) if weight else y
    return s.add(o, Add(), y, bias) if bias else y


def _statistics(s: Scope, o: Operation, op: Normalise, x: Name) -> list[Name]:
    """The mean, if it is taken, and the reciprocal of the deviation. What is not used is dropped."""
    mean, found = ReduceMean(over=op.over), []
    x = s.operand(x, FLOAT32)
    if op.norm.centred:
        found.append(s.add(o, mean, x))
        x = spell(s, o, "Sub", x, found[0])
    variance = s.add(o, mean, spell(s, o, "Mul", x, x))
    root = spell(
        s, o, "Sqrt", spell(s, o, "Add", variance, s.new_constant(op.norm.epsilon, FLOAT32))
    )
    return [*found, spell(s, o, "Reciprocal", root)]


class LayerNormalization(
    OnnxOperator, reads="LayerNormalization RMSNormalization SimplifiedLayerNormalization"
):
    checked_by_onnx = False  # ONNX Runtime has had two of them in the standard domain at any opset

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        o.attrs.pop("stash_type", None)  # the precision of the statistics
        axis, centred = int(o.attrs.pop("axis", -1)), o.type == "LayerNormalization"
        if not o.input(1) or len(o.inputs) > 2 + centred:
            raise ValueError(f"it takes x and a scale{', and perhaps a bias' * centred}")
        op = Normalise(Norm(_epsilon(o), centred), Over((axis,), axis))
        y = _add_norm(s, o, op, o.input(0), o.input(1), o.input(2))
        return [y, *(_statistics(s, o, op, o.input(0)) if any(o.outputs[1:]) else ())]


class SkipLayerNormalization(
    OnnxOperator,
    reads="com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization",
):
    """Of input + skip + bias, which is also its fourth output."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> list[Name]:
        centred = "Simplified" not in o.type
        op = Normalise(Norm(_epsilon(o, 1e-12), centred), Over((-1,)))
        x, bias = o.input(0), o.input(3 + centred)
        x = spell(s, o, "Add", spell(s, o, "Add", x, bias) if bias else x, o.input(1))
        y = _add_norm(s, o, op, x, s.operand(o.input(2), FLOAT32), o.input(3) if centred else "")
        statistics = _statistics(s, o, op, x) if any(o.outputs[1:3]) else [y]
        if not centred and any(o.outputs[1:2]):
            raise ValueError("it has no mean to give")
        return [y, statistics[0], statistics[-1], x]


class GroupNormalization(OnnxOperator, reads="GroupNormalization InstanceNormalization"):
    checked_by_onnx = False  # it calls GroupNormalization of opset 18 deprecated

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        o.attrs.pop("stash_type", None)
        grouped = o.type == "GroupNormalization"
        if (groups := int(o.attrs.pop("num_groups", 0)) if grouped else 0) < grouped:
            raise ValueError("num_groups must be at least 1")
        x = s.operand(o.input(0), FLOAT32)
        affine: list[Name] = []
        for name, neutral in (o.input(1), 1), (o.input(2), 0):
            vector = s.operand(name, FLOAT32)
            per_group = groups if o.opset < 21 else 0
            op, constant = PerChannel(per_group), per_group or name in s.constants
            if constant and (s.constant(name, "scale and bias") == neutral).all():
                affine.append("")
            elif s.is_known(name):
                affine += s.plan(op, (vector, x), [FLOAT32], o.label)
            else:
                affine.append(s.add(o, op, vector, x))
        return _add_norm(s, o, Normalise(Norm(_epsilon(o)), SPATIAL, groups), x, *affine)


class MeanVarianceNormalization(OnnxOperator, reads="MeanVarianceNormalization"):
    """Its epsilon is added to the deviation, not to the variance."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, over = s.operand(o.input(0), FLOAT32), Over(tuple(o.attrs.pop("axes", (0, 2, 3))))
        mean = ReduceMean(over=over if over.named else Over(start=0))
        centred = spell(s, o, "Sub", x, s.add(o, mean, x))
        deviation = spell(s, o, "Sqrt", s.add(o, mean, spell(s, o, "Mul", centred, centred)))
        return spell(
            s,
            o,
            "Div",
            centred,
            spell(s, o, "Add", deviation, s.new_constant(_epsilon(o, 1e-9), FLOAT32)),
        )


class LpNormalization(OnnxOperator, reads="LpNormalization"):
    """A line whose norm is 0 gives zeros."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, over = s.operand(o.input(0), FLOAT32), Over((o.attrs.pop("axis", -1),))
        norm = Reduction(function=f"ReduceL{o.expect('p', 2, 1)}", over=over).added(s, o, x)
        zero, infinity = s.new_constant(0, FLOAT32), s.new_constant(np.inf, FLOAT32)
        return spell(
            s, o, "Div", x, spell(s, o, "Where", spell(s, o, "Equal", norm, zero), infinity, norm)
        )


class LRN(OnnxOperator, reads="LRN"):
    """The squares are averaged by a pool that slides along the channels, with the pixels as its own."""

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, size = s.operand(o.input(0), FLOAT32), o.attrs.pop("size")
        defaults = ("alpha", 1e-4), ("bias", 1), ("beta", 0.75)
        alpha, bias, beta = (s.new_constant(o.attrs.pop(*item), FLOAT32) for item in defaults)
        window = {
            "kernel_shape": [size],
            "pads": [(size - 1) // 2, size // 2],
            "count_include_pad": 1,
        }
        y = spell(s, o, "Reshape", spell(s, o, "Mul", x, x), s.new_constant([0, 0, -1], np.int64))
        y = spell(s, o, "AveragePool", spell(s, o, "Transpose", y, perm=[0, 2, 1]), **window)
        y = spell(s, o, "Pow", spell(s, o, "Add", spell(s, o, "Mul", y, alpha), bias), beta)
        y = spell(
            s, o, "Reshape", spell(s, o, "Transpose", y, perm=[0, 2, 1]), spell(s, o, "Shape", x)
        )
        return spell(s, o, "Div", x, y)
