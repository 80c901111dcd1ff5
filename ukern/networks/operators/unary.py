"""Functions of one tensor. Each is a row of one table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.arrays import FLOAT32, Array
from ...steps import maps
from ...steps.elementwise import Map
from ..nodes import Context
from ..scope import Operation
from .base import Elementwise
from .numbers import wide


class Function(NamedTuple):
    formula: Callable[..., Any]  # of the values and then the attributes
    # A strategy of the activation family, or a function of the attributes. Without one, it only folds.
    kernel: str | Callable[..., Map] = ""
    attributes: Mapping[str, float] = {}  # with their defaults


def _hard_sigmoid(x: Array, alpha: float, beta: float) -> Any:
    """float32 is not widened, so that a table rounds as the file's own arithmetic does."""
    return np.clip((x if x.dtype == FLOAT32 else wide(x)) * alpha + beta, 0, 1)


def _is_inf(x: Array, negative: float, positive: float) -> Any:
    return np.isinf(x := wide(x)) & np.where(x < 0, bool(negative), bool(positive))


FUNCTIONS = {
    "Abs": Function(np.abs),
    "Ceil": Function(np.ceil),
    "Cos": Function(lambda x: np.cos(wide(x))),
    "Exp": Function(lambda x: np.exp(wide(x))),
    "Floor": Function(np.floor),
    "HardSigmoid": Function(_hard_sigmoid, maps.hard_sigmoid, {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": Function(lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5), "hardswish"),
    "IsInf": Function(_is_inf, "", {"detect_negative": 1, "detect_positive": 1}),
    "IsNaN": Function(np.isnan),
    "Log": Function(lambda x: np.log(wide(x))),
    "Neg": Function(np.negative),
    "Not": Function(np.logical_not),
    "Reciprocal": Function(np.reciprocal),
    "Round": Function(np.rint),
    "Sigmoid": Function(lambda x: 1 / (1 + np.exp(-wide(x))), "sigmoid"),
    "Sign": Function(np.sign),
    "Sin": Function(lambda x: np.sin(wide(x))),
    "Sqrt": Function(np.sqrt),
    "Tanh": Function(lambda x: np.tanh(wide(x))),
}


class Unary(Elementwise, reads=" ".join(FUNCTIONS)):
    function: str
    parameters: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return self.function

    @classmethod
    def runs(cls, type: str) -> bool:
        return bool(FUNCTIONS[type].kernel)

    @classmethod
    def parse(cls, o: Operation) -> Self:
        defaults = FUNCTIONS[o.type].attributes
        return cls(o.type, tuple(o.attrs.pop(*item) for item in defaults.items()))

    def evaluate(self, c: Context, x: Array) -> Any:
        c.check_room(x.shape)
        return FUNCTIONS[self.function].formula(x, *self.parameters)

    def kernel(self) -> Map:
        make = FUNCTIONS[self.function].kernel
        return maps.activation(make) if isinstance(make, str) else make(*self.parameters)
