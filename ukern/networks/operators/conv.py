"""Conv."""

from ...core.views import Shape
from ..nodes import IMAGES, ROWS, Known, Node
from ..scope import Operation, Scope
from ..tensors import Name, rearranged
from .quantisation import as_tensor
from .weighted import Weighted, read_weights
from .windows import add_windowed, read_window, settled


class Conv(Weighted, reads="Conv"):
    channel_axis, takes = -3, IMAGES

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name:
        x, weight = as_tensor(s, o, o.input(0)), read_weights(s, o.input(1), "weight")
        bias = read_weights(s, o.input(2), "bias") if o.input(2) else None
        kernel, groups = weight.shape[2:], o.attrs.pop("group", 1)
        window, filters = read_window(o, kernel), weight.shape[0]
        if groups < 1 or filters % groups:
            raise ValueError(f"group={groups} does not divide its {filters} filters")
        if bias is not None and bias.shape != (filters,):
            raise ValueError(f"its bias has shape {bias.shape}, but it has {filters} filters")
        if len(kernel) == 1:
            weight = rearranged(weight, lambda a: a[:, :, None])
        return add_windowed(s, o, cls(weight, bias, groups, window), x, len(kernel))

    def specialise(self, node: Node, known: Known) -> list[Node]:
        window = settled(self.window, node, known)
        return [node if window == self.window else node._replace(op=self.having(window=window))]

    def infer(self, x: Shape) -> Shape:
        return x[0], self.output_channels(x), *self.window.output(*x[2:])


class Dense(Weighted):
    channel_axis, takes = -1, ROWS

    def infer(self, x: Shape) -> Shape:
        if not x or self.rank not in (0, len(x)):
            raise ValueError("it needs a matrix")
        return *x[:-1], self.output_channels(x)
