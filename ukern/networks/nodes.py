"""Operators, and the nodes that apply them to tensors."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np

from ..core.arrays import FLOAT32, Array
from ..core.builder import Builder
from ..core.sizes import Pinned, is_free
from ..core.views import DType, Shape, View
from ..quant import Quant
from ..steps.layers import Image, Layer
from .bounds import MAX_RANK, Budget
from .placement import Site
from .tensors import Name

Perm = tuple[int, ...]
# What a layer takes: NCHW images, or rows with their channels last; an elementwise one takes either.
IMAGES, ROWS, EITHER = "images", "rows", "either"
BOUNDS: Name = "range", "bounds"  # names the two floats that all ranges of a graph are found in


class Context(NamedTuple):
    """What `evaluate` needs to know besides its inputs."""

    opset: int
    dtype: DType  # of the results, to which whatever it returns is cast
    outputs: int
    what: str  # names the result in errors
    budget: Budget

    def check_room(self, shape: Sequence[int]) -> None:
        """An operator whose result can outgrow its inputs calls this before it allocates."""
        self.budget.check(self.what, shape, self.dtype.itemsize)


def has_sizes(value: Array | None) -> bool:
    """Whether some of its numbers are free. It is then an array of Python objects."""
    return value is not None and value.dtype == object and is_free(*value.flat)


class Values(dict[Name, Array]):
    """The constants so far. A tensor whose shape is free is none, even if it depends on no data."""

    def __init__(self, constants: Mapping[Name, Array]) -> None:
        super().__init__(constants)
        self.late: set[Name] = set()  # those, which the program computes
        self.free: dict[
            Name, DType
        ] = {}  # the constants that have free sizes, with their true types
        self.results: dict[Hashable, list[Array]] = {}  # of operators, by their inputs' tokens

    def token(self, name: Name) -> Hashable:
        """Equal only for equal constants. Free sizes are objects, whose bytes are their addresses."""
        value = dict.get(self, name)
        if value is None or value.size > MAX_RANK:
            return name
        return value.dtype, value.shape, value.tobytes()

    def get(self, name: Name, default: Any = None) -> Any:
        if name in self.late:  # None would mean that it was left out
            raise Pinned
        return super().get(name, default)


class Known(NamedTuple):
    """What is known of the tensors so far, while a graph is sized."""

    shapes: dict[Name, Shape]
    values: Values
    budget: Budget

    def constant(self, name: Name, value: Array) -> Name:
        self.values[name], self.shapes[name] = value, value.shape
        return name


@dataclass_transform(frozen_default=True, eq_default=False)
class Operator:
    """Each subclass is a frozen dataclass of attributes. Its defaults promise nothing, so an
    operator that declares no trait is never reordered, fused or cut into chunks.

    Where a method takes `*inputs, **_`, a subclass may name the inputs that it has.
    """

    # Inputs after this many are parameters, such as axes: constants by the time a graph is sized.
    data_inputs: ClassVar[int | None] = None
    is_identity: ClassVar[bool] = False
    commutative: ClassVar[bool] = False
    keeps_rank: ClassVar[bool] = False  # no data input has a higher rank than the result
    itemwise: ClassVar[bool] = False  # it `keeps_items`, whatever the shapes
    moves_elements: ClassVar[bool] = False  # it only moves or picks them, whatever their type
    picks_elements: ClassVar[bool] = False  # and it may leave most of its one data input unread
    is_view: ClassVar[bool] = False  # of all its input: see `input_view` and `output_view`
    measures: ClassVar[bool] = False  # it finds its input's range, and so needs the room at BOUNDS
    takes: ClassVar[str | None] = None  # IMAGES, ROWS or EITHER, if it can run in a fusion group

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or dataclass writes one, which slows the import
        dataclass(frozen=True, eq=False, repr=False)(cls)

    @property
    def name(self) -> str:
        """As patterns and messages have it."""
        return type(self).__name__

    def having(self, **fields: Any) -> Self:
        """As dataclasses.replace, which is too slow for planning."""
        assert fields.keys() <= vars(self).keys()
        vars(changed := object.__new__(type(self))).update(vars(self), **fields)
        return changed

    def evaluate(self, c: Context, *inputs: Any, **_: Any) -> Any:
        """The result in NumPy, or a list of them. An input that is left out is None.

        The time must be in proportion to the inputs and results, so that the budget bounds it too.
        """
        raise NotImplementedError

    def on_sizes(self, c: Context, *inputs: Any, **_: Any) -> Any:
        """As `evaluate`, for integers among which are free sizes. None leaves that to the program."""
        fixed = self.moves_elements and not any(
            map(has_sizes, inputs[self.data_inputs or len(inputs) :])
        )
        return self.evaluate(c, *inputs) if fixed else None

    @classmethod
    def rounds_freely(cls, types: Iterable[DType]) -> bool:
        """Whether `evaluate` and its kernels may differ in the last bit, on inputs of these types."""
        exact = cls.moves_elements or cls.on_sizes is not Operator.on_sizes
        return not exact and any(dtype.kind == "f" for dtype in types)

    def of_free_shape(self, node: "Node", known: Known) -> "list[Node] | None":
        """For one that takes no data: the nodes that make it, where its inputs have free sizes."""
        return None

    def specialise(self, node: "Node", known: Known) -> Iterable["Node"]:
        """The nodes that stand for this one now that shapes and parameters are known. They take only
        data inputs. Those of another class are specialised in turn."""
        return (node,)

    def infer(self, *shapes: Any, **_: Any) -> Shape | list[Shape]:
        """The shape of the result, or of each. Raises ValueError if the inputs' do not suit it."""
        raise NotImplementedError

    def lower(self, site: Site, *inputs: Any, **_: Any) -> None:
        """Adds the steps from the inputs' views to the results, unless it runs as a `layer`."""
        raise NotImplementedError

    def layer_input(self, rank: int) -> str | None:
        """What it `takes`, for a result of this rank."""
        return self.takes

    def layer(self, b: Builder, node: "Node", image: Image) -> Layer:
        raise NotImplementedError

    def least_rank(self, ranks: list[int], parameters: list[Array | None]) -> int:
        """Of the result, before any shape is known. A parameter is None unless it is constant."""
        return max(ranks) if self.keeps_rank else 0

    def keeps_items(self, result: Shape, *shapes: Shape) -> bool:
        """Whether index i of the results' first axis needs only index i of the inputs'."""
        return self.itemwise

    def whole_input(self, rank: int) -> int | None:
        """An input of which every item of a result of this rank may need all, as of a table."""
        return None

    def joined_axis(self, rank: int) -> int | None:
        """The axis, if the result is its inputs side by side."""
        return None

    def output_view(self, x: View, shape: Shape) -> View | None:
        """If the result, of this shape, is a view of the input: where it lies if that lies here."""
        return None

    def input_view(self, result: View, shape: Shape) -> View | None:
        """If the result is a view of the input: where the input must lie for the result to lie here."""
        return None

    def before_transpose(self, perm: Perm, node: "Node", known: Known) -> "Node | None":
        """If it commutes with this transpose of its data: the node for the untransposed data."""
        return None

    def after_quantisation(self, quant: Quant) -> "Operator | None":
        """If it commutes with quantisation: the operator for the quantised data."""
        return self if self.moves_elements else None

    def in_integers(self, quants: tuple[Quant, ...], clamped: bool) -> "Operator | None":
        """The 8-bit operator for these quants of the inputs and then the result, if it has one.
        `clamped` says that a clamp follows, which it must then be able to fuse."""
        return None


class Node(NamedTuple):
    op: Operator
    inputs: tuple[Name, ...]  # "" where one is left out
    outputs: tuple[Name, ...]
    dtypes: tuple[DType, ...] = (FLOAT32,)  # of the outputs
    label: str = ""  # the name in the file

    @property
    def data(self) -> tuple[Name, ...]:
        return self.inputs[: self.op.data_inputs]

    @property
    def output(self) -> Name:
        return self.outputs[0]

    @property
    def dtype(self) -> DType:
        return self.dtypes[0]

    def becomes(self, op: Operator, *inputs: Name) -> "Node":
        """Another way to the same outputs."""
        return Node(op, inputs, self.outputs, self.dtypes, self.label)

    def part(self, why: Name, op: Operator, *inputs: Name, dtype: DType | None = None) -> "Node":
        """A step on the way to its outputs."""
        dtype = self.dtype if dtype is None else dtype
        return Node(op, inputs, ((self.output, why),), (dtype,), self.label)


def evaluated(op: Operator, c: Context, values: Iterable[Array | None]) -> list[Array]:
    """The results may be views of the values."""
    try:
        with np.errstate(all="ignore"):
            made = op.evaluate(c, *values)
            results = [np.asarray(y, c.dtype) for y in (made if type(made) is list else [made])]
    except (IndexError, OverflowError, TypeError) as error:  # NumPy's, for bad inputs
        raise ValueError(f"it cannot be evaluated: {error}") from None
    for result in results:
        c.budget.spend(c.what, result.shape, result.itemsize)
    return results
