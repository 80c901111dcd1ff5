"""Draws small ONNX graphs, whose answers the onnx package's reference evaluator gives.

The 8-bit ones have scales that are powers of two, so float arithmetic on them is exact, and the
evaluator's answer is the only right one.
"""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from ukern.core.arrays import FLOAT32, INT8, INT32, UINT8, Array
from ukern.core.views import DType, Shape, broadcast_shape, ceil_div
from ukern.networks.tensors import Port

from ...draws import Draw
from ...trial import largest_finite
from .draws import topics
from .writing import Writer, as_step, by_evaluator, described

MOST_ELEMENTS = 3000  # the evaluator's pools are loops in Python
OPSETS = 19, 9, 10, 11, 13, 14, 17, 18, 20, 21, 22, 23, 24
LARGEST = 1e4  # errors are allowed in proportion to the largest value, which would hide the rest
SCALE = 1 / 16  # of 8-bit tensors, or twice that


class Value(NamedTuple):
    name: str
    shape: Shape
    scale: float = SCALE


class Drawing:
    def __init__(self, d: Draw, stored: DType | None, x: Array) -> None:
        self.d, self.stored = d, stored  # the type of the 8-bit tensors, if it has any
        self.w = Writer(d.choice((19, 21) if stored else OPSETS))
        self.values: list[Value] = []
        self.arrays = {"x": x}
        self.formulas = {op: f for topic in topics().values() for op, f in topic.formulas.items()}

    def array(self, name: str) -> Array:
        """A tensor's right value. By it, a draw can keep away from its function's jumps and poles."""
        if name not in self.arrays:
            if node := next((node for node in self.w.nodes if name in node.output), None):
                self.arrays.update(zip(node.output, self._results(node), strict=False))
            else:
                tensor = next(tensor for tensor in self.w.weights if tensor.name == name)
                self.arrays[name] = numpy_helper.to_array(tensor)
        return self.arrays[name]

    def _results(self, node: onnx.NodeProto) -> list[Array]:
        step, inputs = as_step(node), [self.array(n) if n else None for n in node.input]
        with np.errstate(all="ignore"):
            if step.op not in self.formulas:
                return by_evaluator(step, self.w.opset, inputs)
            made = self.formulas[step.op]({"opset": self.w.opset} | step.attrs, *inputs)
        return list(map(np.asarray, made if isinstance(made, list) else [made]))

    def value(self, name: str) -> Value:
        return Value(name, self.array(name).shape)

    def accepts(self, y: Value) -> bool:
        if not y.shape or not 0 < prod(y.shape) <= MOST_ELEMENTS:
            return False
        return bool(np.abs(self.array(y.name)).max() < LARGEST)

    def floats(self, *shape: int) -> Array:
        return self.d.values(shape, FLOAT32)

    def axis(self, x: Value) -> int:
        rank = len(x.shape)
        return self.d.integer(0, rank - 1) - rank * (self.w.opset >= 11 and self.d.flag())

    def listed(self, op: str, x: Value, since: int, role: str, values: Any, **attrs: Any) -> str:
        """A node with integers that are an attribute before opset `since`, and then an input."""
        if self.w.opset < since:
            return self.w(op, x.name, **{role: values}, **attrs)
        return self.w(op, x.name, np.array(values, np.int64), **attrs)

    def rounded(self, x: Value) -> Value:
        if not self.stored:
            return x
        quant = x.scale, np.array(np.iinfo(self.stored).min + self.d.integer(0, 255), self.stored)
        stored = self.w("QuantizeLinear", x.name, *quant)
        return x._replace(name=self.w("DequantizeLinear", stored, *quant))

    def weights(self, x: Value, shape: Shape, axis: int) -> list[Any]:
        """A weight, and perhaps a bias, for output channels along `axis`."""
        d, count = self.d, shape[axis]
        depth = prod(shape) // count
        if not self.stored:
            both = [self.floats(*shape) / np.float32(depth**0.5), self.floats(count)]
            return both[: d.integer(1, 2)]
        dtype, each = d.choice((INT8, UINT8)), d.choice(((), (count,)))
        exponents = d.rng.integers(-8, -6, each) - depth.bit_length() // 2
        scales = np.asarray(2.0**exponents, FLOAT32)
        zeros = np.asarray(d.rng.integers(-3, 4, each) * d.flag() + 128 * (dtype == UINT8), dtype)
        weight = self.w("DequantizeLinear", d.values(shape, dtype), scales, zeros, axis=axis)
        sums = d.rng.integers(-4000, 4000, count).astype(INT32)
        bias = self.w("DequantizeLinear", sums, np.asarray(scales * np.float32(x.scale)), axis=0)
        return [weight, bias][: d.integer(1, 2)]

    def window(self, x: Value, dilates: bool) -> tuple[dict[str, Any], Shape]:
        """Attributes of a window that fits the image, and the size of its result."""
        d, rows = self.d, []
        for n in x.shape[2:]:
            kernel, stride = d.choice((1, 3, 2, 5)), d.choice((1, 1, 2, 3))
            dilation = d.choice((1, 1, 2)) if dilates else 1
            span = (kernel - 1) * dilation + 1
            before, after = d.integer(0, span - 1), d.integer(0, span - 1)
            after = max(after, span - n - before)
            count = (before + n + after - span) // stride + 1
            rows.append((kernel, stride, dilation, before, after, count))
        kernels, strides, dilations, befores, afters, size = zip(*rows, strict=True)
        attrs: dict[str, Any] = dict(kernel_shape=kernels, strides=strides, pads=befores + afters)
        if dilates:
            attrs["dilations"] = dilations
            if same := d.choice(("", "", "SAME_UPPER", "SAME_LOWER")):
                del attrs["pads"]
                attrs["auto_pad"] = same
                size = tuple(map(ceil_div, x.shape[2:], strides))
        return attrs, size

    def conv(self, x: Value) -> Value | None:
        if len(x.shape) not in (3, 4):
            return None
        d, channels = self.d, x.shape[1]
        groups = d.choice([g for g in (1, channels, 2, 3) if channels % g == 0])
        out = groups * (d.choice((1, 1, 2)) if groups == channels > 1 else d.integer(1, 20))
        attrs, size = self.window(x, True) if d.flag() else ({}, x.shape[2:])
        shape = (out, channels // groups, *attrs.get("kernel_shape", [1] * len(size)))
        name = self.w("Conv", x.name, *self.weights(x, shape, 0), group=groups, **attrs)
        return Value(name, (x.shape[0], out, *size), d.choice((SCALE, 2 * SCALE)))

    def pool(self, x: Value) -> Value | None:
        if len(x.shape) != 4:
            return None
        attrs, size = self.window(x, False)
        if self.stored or self.d.flag():
            name = x.name
            if attrs["strides"] == (1, 1):  # where the evaluator misreads pads
                top, left, bottom, right = attrs.pop("pads")
                pads = [0, 0, top, left, 0, 0, bottom, right]
                name = self.listed("Pad", x, 11, "pads", pads, mode="edge")
            name = self.w("MaxPool", name, **attrs)
        else:
            name = self.w("AveragePool", x.name, count_include_pad=self.d.integer(0, 1), **attrs)
        return Value(name, (*x.shape[:2], *size), x.scale)

    def dense(self, x: Value) -> Value:
        d, depth = self.d, x.shape[-1]
        out, transposed = d.integer(1, 40), d.integer(0, 1)
        if len(x.shape) != 2 or self.w.opset < 11:
            name = self.w("MatMul", x.name, self.weights(x, (depth, out), 1)[0])
        else:
            weights = self.weights(x, (out, depth) if transposed else (depth, out), 1 - transposed)
            factors: dict[str, Any] = {}
            if not self.stored:
                factors = {"alpha": d.choice((1.0, 0.5)), "beta": d.choice((1.0, 2.0))}
            name = self.w("Gemm", x.name, *weights, transB=transposed, **factors)
        return Value(name, (*x.shape[:-1], out))

    def gram(self, x: Value) -> Value | None:
        """The product of two variables."""
        rank = len(x.shape)
        if rank < 2:
            return None
        other = self.w("Transpose", x.name, perm=[*range(rank - 2), rank - 1, rank - 2])
        product = self.w("Div", self.w("MatMul", x.name, other), float(x.shape[-1]))
        return Value(product, (*x.shape[:-1], x.shape[-2]))

    def clip(self, name: str, low: float, high: float) -> str:
        if self.w.opset < 11:
            return self.w("Clip", name, min=low, max=high)
        return self.w("Clip", name, low, high)

    def activation(self, x: Value) -> Value:
        w, name = self.w, x.name
        spellings: list[Callable[[], str]] = [
            lambda: w("Relu", name),
            lambda: self.clip(name, -0.5, 0.75),
            lambda: w(
                "Mul", name, self.rounded(Value(w("HardSigmoid", name, alpha=0.25), ())).name
            ),
            lambda: w("HardSigmoid", name),
            lambda: w("Sigmoid", name),
            lambda: w("Mul", name, w("Sigmoid", name)),
            lambda: w("Tanh", name),
            lambda: w("Div", w("Mul", name, self.clip(w("Add", name, 3.0), 0.0, 6.0)), 6.0),
            lambda: w("Mul", w("HardSigmoid", name, alpha=1 / 6), name),
            lambda: w("HardSwish" if w.opset >= 14 else "Identity", name),
        ]
        return x._replace(name=self.d.choice(spellings[: 3 if self.stored else None])())

    def normalise(self, x: Value) -> Value | None:
        # Before opset 14, the evaluator takes the batch's own statistics.
        if len(x.shape) < 2 or self.w.opset < 14:
            return None
        gain, bias, mean, variance = self.floats(4, x.shape[1])
        return x._replace(name=self.w("BatchNormalization", x.name, gain, bias, mean, variance + 2))

    def with_constant(self, x: Value) -> Value:
        d = self.d
        shape = [d.choice((1, n)) for n in x.shape][d.integer(0, len(x.shape)) :]
        op, constant = d.choice(("Add", "Sub", "Mul", "Div")), np.asarray(self.floats(*shape) + 2)
        operands = (constant, x.name) if op != "Div" and d.flag() else (x.name, constant)
        return x._replace(name=self.w(op, *operands))

    def join(self, x: Value) -> Value:
        """With an earlier tensor that broadcasts to it, or that it broadcasts to."""
        d = self.d
        fitting = [v for v in self.values if broadcast_shape(x.shape, v.shape) is not None]
        other, op = d.choice(fitting), d.choice(("Add", "Mul", "Sub", "Sum"))
        names = (x.name, other.name) if d.flag() else (other.name, x.name)
        shape = np.broadcast_shapes(x.shape, other.shape)
        return Value(self.w(op, *names), shape)

    def mean(self, x: Value) -> Value | None:
        d, rank = self.d, len(x.shape)
        spatial = rank > 2 and d.flag()
        axes = list(range(2, rank) if spatial else d.permutation(rank)[: d.integer(1, 2)])
        if self.stored and prod([x.shape[axis] for axis in axes]).bit_count() > 1:
            return None
        keep = len(axes) == rank or d.flag()
        shape = tuple(1 if a in axes else n for a, n in enumerate(x.shape) if keep or a not in axes)
        if keep and axes == list(range(2, rank)) and d.flag():
            return Value(self.w("GlobalAveragePool", x.name), shape)
        return Value(self.listed("ReduceMean", x, 18, "axes", axes, keepdims=int(keep)), shape)

    def softmax(self, x: Value) -> Value:
        # The evaluator reads every opset as it does 13, which differs but on the last axis.
        axis = self.axis(x) if self.w.opset >= 13 else len(x.shape) - 1
        return x._replace(name=self.w("Softmax", x.name, axis=axis))

    def pad(self, x: Value) -> Value:
        d, rank = self.d, len(x.shape)
        mode = d.choice(("constant", "edge", "reflect", "wrap")[: 4 if self.w.opset >= 19 else 3])
        first = d.choice((2, 0))
        pads = [
            d.integer(0, min(2, n - (mode != "constant"))) * (axis % rank >= first)
            for axis, n in enumerate(2 * x.shape)
        ]
        shape = tuple(n + pads[axis] + pads[axis + rank] for axis, n in enumerate(x.shape))
        return Value(self.listed("Pad", x, 11, "pads", pads, mode=mode), shape, x.scale)

    def concat(self, x: Value) -> Value:
        axis = self.axis(x)

        def rest(shape: Shape) -> list[int | None]:
            return [None if a == axis % len(x.shape) else n for a, n in enumerate(shape)]

        others = [v for v in self.values if rest(v.shape) == rest(x.shape)]
        other, shape = self.d.choice(others), list(x.shape)
        shape[axis] += other.shape[axis]
        return Value(self.w("Concat", other.name, x.name, axis=axis), tuple(shape))

    def transpose(self, x: Value) -> Value:
        perm = self.d.permutation(len(x.shape))
        shape = tuple(x.shape[axis] for axis in perm)
        return Value(self.w("Transpose", x.name, perm=perm), shape, x.scale)

    def reshape(self, x: Value) -> Value:
        d, w, shape = self.d, self.w, x.shape
        at, kind = d.integer(0, len(shape) - 1), d.integer(0, 4)
        if kind == 0:
            name, shape = w("Flatten", x.name, axis=at), (prod(shape[:at]), prod(shape[at:]))
        elif kind == 1 and len(shape) < 6:
            name = self.listed("Unsqueeze", x, 13, "axes", [at])
            shape = *shape[:at], 1, *shape[at:]
        elif kind == 2 and shape[at] == 1 < len(shape):
            name, shape = self.listed("Squeeze", x, 13, "axes", [at]), shape[:at] + shape[at + 1 :]
        else:
            target: Any = [0] * at + [-1]
            if kind == 3 and at:
                target = w("Concat", w("Gather", w("Shape", x.name), np.arange(at)), [-1], axis=0)
            name, shape = w("Reshape", x.name, target), (*shape[:at], prod(shape[at:]))
        return Value(name, shape, x.scale)


EXACT = (
    Drawing.conv, Drawing.conv, Drawing.conv, Drawing.activation, Drawing.activation,
    Drawing.join, Drawing.join, Drawing.pool, Drawing.dense, Drawing.mean, Drawing.pad,
    Drawing.concat, Drawing.transpose, Drawing.reshape,
)  # fmt: skip
ALL = (*EXACT, Drawing.normalise, Drawing.with_constant, Drawing.softmax, Drawing.gram)


class Drawn(NamedTuple):
    """A model from "x" to "y", with an input and its answer."""

    model: onnx.ModelProto
    x: Array
    y: Array
    scale: float  # the largest value on the way, which rounding errors grow with; 0 if all is exact


def draw_model(d: Draw, topic: str = "") -> Drawn:
    """With a topic, which is a module of `draws`, half of the steps are that module's."""
    shape: Shape = d.integer(1, 3), d.choice((3, 1, 8, 17)), d.integer(1, 8), d.integer(1, 8)
    if d.integer(0, 3) == 3:
        shape = d.choice(
            (shape[1:], (shape[2], d.integer(1, 70)), (d.integer(1, 99),), (2, *shape))
        )
    g = Drawing(d, d.choice((None, None, UINT8, INT8)), 4 * d.values(shape, FLOAT32))
    chosen = [topics()[topic]] if topic else topics().values()
    further = [f for t in chosen for f in (t.exact if g.stored else (*t.exact, *t.draws))]
    values = g.values
    values.append(g.rounded(Value("x", shape)))
    for _ in range(d.integer(1, 10)):
        x = values[-1] if d.integer(0, 5) < 5 else d.choice(values)
        draws: Any = further if further and d.flag() else EXACT if g.stored else ALL
        y = d.choice(draws)(g, x)
        if y and g.accepts(y := g.value(y) if isinstance(y, str) else y):
            values.append(g.rounded(y))
    g.w("Identity", values[-1].name, output="y")
    declared: Any = tuple(d.choice((n, f"size{axis}")) for axis, n in enumerate(shape))
    model = g.w.model([Port("x", declared, FLOAT32)], [Port("y", None, FLOAT32)])
    answer = g.array("y")
    needed = {"y", *(name for step in described(model, ()).steps for name in step.inputs if name)}
    floats = [array for array in map(g.array, needed) if array.dtype.kind == "f"]
    return Drawn(model, g.array("x"), answer, 0 if g.stored else max(map(largest_finite, floats)))
