"""Operators that a file can name, and how they are found and read."""

import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...core.arrays import FLOAT32, Array
from ...core.builder import Builder
from ...core.lazy import importing
from ...core.sizes import typical
from ...core.views import DType, Shape, View
from ...steps.elementwise import Map, elementwise
from ...steps.layers import Image, Layer, mapping
from ..nodes import EITHER, Context, Known, Node, Operator, Perm
from ..placement import Site, memory_order
from ..scope import Operation, Scope
from ..tensors import Name
from .axes import broadcast

_BY_NAME: dict[str, type["OnnxOperator"]] = {}


class OnnxOperator(Operator):
    """`class Name(OnnxOperator, reads="Type1 Type2")` is all the registration that there is.

    With `evaluate` it folds where its inputs depend only on constants and shapes. With `lower`,
    `specialise`, or a `read` of its own that may add any other operators, it runs on data.
    """

    types: ClassVar[tuple[DType, ...]] = (FLOAT32,)  # of the data that it runs on
    # Inputs from the second on, by the names that they had as attributes in older opsets.
    later_inputs: ClassVar[tuple[str, ...]] = ()
    valued_inputs: ClassVar[int | None] = None  # of those after this many, only the type matters
    limits: ClassVar[str] = ""  # what it refuses of the standard, for the table in the docs
    sets_type: ClassVar[bool] = False  # a float result need not have the type of its float inputs
    checked_by_onnx: ClassVar[bool] = True
    refusal: ClassVar[str] = "the operator is not supported, except on constants and shapes"

    def __init_subclass__(cls, reads: str = "") -> None:
        super().__init_subclass__()
        for name in reads.split():
            if _BY_NAME.setdefault(name, cls) is not cls:
                raise TypeError(f"two operators read {name}")

    @classmethod
    def folds(cls, s: Scope, inputs: tuple[Name, ...]) -> bool:
        valued = filter(None, inputs[: cls.valued_inputs])
        return cls.evaluate is not Operator.evaluate and all(map(s.is_known, valued))

    @classmethod
    def runs(cls, type: str) -> bool:
        own_reader = cls.read.__func__ is not vars(OnnxOperator)["read"].__func__  # type: ignore[attr-defined]
        return own_reader or (cls.lower, cls.specialise) != (Operator.lower, Operator.specialise)

    @classmethod
    def is_rare(cls, s: Scope, o: Operation, needed: Collection[Name]) -> bool:
        """Whether to read the standard's definition instead. `needed` has the outputs in use."""
        return False

    @classmethod
    def parse(cls, o: Operation) -> Self:
        """Fills each field that is not keyword-only from the attribute of its name."""
        given = {name: o.attrs.pop(name) for name in vars(cls)["__match_args__"] if name in o.attrs}
        return cls(**{name: tuple(v) if type(v) is list else v for name, v in given.items()})

    @staticmethod
    def without_auto_pad(
        attrs: dict[str, Any], constants: Sequence[Shape]
    ) -> dict[str, Any] | None:
        """Other attributes for the same size, if onnx infers a wrong one. It gets constant inputs' shapes."""
        return None

    @staticmethod
    def is_inferred_from_a_pixel(attributes: Collection[str]) -> bool:
        """Whether, with these, onnx infers the right shape only for an input of one pixel."""
        return False

    @classmethod
    def read(cls, s: Scope, o: Operation) -> Name | list[Name]:
        """Adds its nodes, and returns the results. By default that is one node, all of one type."""
        data = o.inputs[: cls.data_inputs]
        dtype = s.dtype(next((name for name in data if name in s.types), o.input(0)))
        inputs = [s.operand(n, *([dtype] if dtype in cls.types else cls.types)) for n in data]
        roles = iter(cls.later_inputs)
        inputs += [s.parameter(name, next(roles, "parameter")) for name in o.inputs[len(data) :]]
        return s.add_several(o, cls.parse(o), inputs, dtype)


@cache
def operators() -> dict[str, type[OnnxOperator]]:
    with importing():
        for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
            import_module(f"{__package__}.{module.name}")
    return _BY_NAME


def read_operation(s: Scope, o: Operation, folded: DType | None = None) -> list[Name]:
    """Its results. With `folded`, which is their type, it is evaluated."""
    kind = operators()[o.type]
    for at, role in enumerate(kind.later_inputs, 1):
        if role in o.attrs:
            value = o.attrs.pop(role)
            name = s.new_constant(value, np.int64 if isinstance(value, list) else None)
            o = o._replace(inputs=(*map(o.input, range(at)), name, *o.inputs[at + 1 :]))
    if folded is None:
        results = kind.read(s, o)
    else:
        inputs = o.inputs[: kind.valued_inputs]
        again = partial(_read_on, o._replace(attrs=dict(o.attrs)))
        plain = not any(isinstance(value, np.ndarray) for value in o.attrs.values())
        signature = (o.type, o.opset, repr(o.attrs)) if plain else None
        results = s.fold(
            kind.parse(o), inputs, folded, o.label, o.opset, len(o.outputs), again, signature
        )
    if o.attrs:
        raise ValueError(f"the attributes {list(o.attrs)} are not supported")
    return results if isinstance(results, list) else [results]


def _read_on(o: Operation, s: Scope, inputs: Sequence[Name]) -> list[Name]:
    return read_operation(s, o._replace(inputs=tuple(inputs), attrs=dict(o.attrs)))


def spell(s: Scope, o: Operation, type: str, /, *inputs: Name, **attrs: Any) -> Name:
    """Reads another ONNX operator on behalf of `o`, as a step of its decomposition."""
    return read_operation(s, Operation(type, inputs, o.outputs[:1], attrs, o.label, o.opset))[0]


class Elementwise(OnnxOperator):
    """One kernel, element by element, with broadcasting. `evaluate` also fills 8-bit tables."""

    keeps_rank = itemwise = True
    takes: ClassVar[str | None] = EITHER  # only with one or two inputs, of its result's type

    def kernel(self) -> Map:
        raise NotImplementedError

    def infer(self, *shapes: Shape) -> Shape:
        return broadcast(*shapes)

    def lower(self, site: Site, *inputs: View) -> None:
        largest = max(inputs, key=lambda view: typical(view.nbytes)).broadcast(site.shape())
        elementwise(site.b, self.kernel(), site.make(memory_order(largest)), *inputs)

    def layer(self, b: Builder, node: Node, image: Image) -> Layer:
        return mapping(self.kernel(), image, node.dtype, label=node.label)

    def before_transpose(self, perm: Perm, node: Node, known: Known) -> Node:
        return node


class Function(NamedTuple):
    formula: Callable[..., Any]  # of the values and then the attributes
    # A strategy of its kernels' family, or a function of the attributes. Without one, it only folds.
    kernel: str | Callable[..., Map] = ""
    attributes: Mapping[str, float] = {}  # with their defaults


class Tabulated(OnnxOperator):
    """Operators that differ only in a formula, whose inputs broadcast. Each is one of the `rows`."""

    function: str
    parameters: tuple[float, ...] = ()
    rows: ClassVar[Mapping[str, Function]]

    @property
    def name(self) -> str:
        return self.function

    @classmethod
    def runs(cls, type: str) -> bool:
        return bool(cls.rows[type].kernel)

    @classmethod
    def parse(cls, o: Operation) -> Self:
        defaults = cls.rows[o.type].attributes
        return cls(o.type, tuple(o.attrs.pop(*item) for item in defaults.items()))

    def evaluate(self, c: Context, *inputs: Array) -> Any:
        c.check_room(broadcast(*[x.shape for x in inputs]))
        return self.rows[self.function].formula(*inputs, *self.parameters)
