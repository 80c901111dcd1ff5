"""What happens to the sums of a product or a convolution before they are stored."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from .._native import ffi
from ..core.builder import Builder
from ..core.kernels import Kernel
from ..core.program import Fields
from ..core.views import DType, View
from ..quant import Clamp, FixedPoint, LiveQuant, Quant, stored_clamp
from .elementwise import Map

# Those that templates/epilogue.j2 renders, by their strategy in the activation family.
ACTIVATIONS: dict[str, int] = {
    name.removeprefix("UK_").replace("_", "").lower(): value
    for name, value in ffi.typeof("enum uk_activation").relements.items()
}


class Activation(NamedTuple):
    name: str = "linear"
    low: float = -inf  # of a clamp, in stored values
    high: float = inf
    slope: float = 0.0  # of leaky ReLU and swish

    @property
    def clamp(self) -> Clamp:
        return (self.low, self.high) if self.name == "clamp" else None


LINEAR = Activation()


def clamping(clamp: Clamp) -> Activation:
    return Activation("clamp", *clamp) if clamp else LINEAR


# What `activation=` may name. A strategy cannot hold "_", which parts a kernel's name.
NAMED = {"relu": clamping((0.0, inf)), "relu6": clamping((0.0, 6.0))} | {
    name.replace("gelutanh", "gelu_tanh"): Activation(name)
    for name in ACTIVATIONS
    if name not in ("linear", "clamp", "leakyrelu", "swish")
}


def named_activation(name: object, clamp: Clamp) -> Activation:
    """What a user's `activation` and checked `clamp` ask of a float result."""
    if name is None:
        return clamping(clamp)
    if not isinstance(name, str) or name not in NAMED:
        error = ValueError if isinstance(name, str) else TypeError
        names = ", ".join(map(repr, sorted(NAMED)))
        raise error(f"activation must be None or one of {names}, not {name!r}")
    if clamp is not None:
        raise ValueError(f"give either activation ({name!r}) or clamp, not both")
    return NAMED[name]


class Requantisation(NamedTuple):
    """From integer sums to the result. The views have one value for each column."""

    output: Quant | FixedPoint | None = None  # without one, the result is int32 or float32
    scales: View | None = None  # from a sum to the result; if None, from the operands' quants
    start: View | None = None  # added to the sums exactly, where the bias cannot be
    corrected: bool = False  # the addends already make up for the operands' zero points
    inline: bool = False  # the kernel that sums can requantise too, so there is no finish
    live: LiveQuant | None = None  # takes the place of the numbers in `output`
    room: View | None = None  # for what is made of live quants, in place of temporaries


class Epilogue(NamedTuple):
    """table(requantisation(activation(sum + bias + residual))). Views broadcast to the result."""

    bias: View | None = None
    residual: View | None = None
    activation: Activation = LINEAR  # with a requantisation, at most a clamp of the result
    requantisation: Requantisation = Requantisation()
    table: Map | None = None

    def viewed(self, column: Callable[[View], View], whole: Callable[[View], View]) -> "Epilogue":
        """With other views of what has one value for each column, and of the residual."""
        bias, residual, activation, r, table = self
        if r.scales:
            r = Requantisation(r.output, column(r.scales), r.start and column(r.start), *r[3:])
        return Epilogue(bias and column(bias), residual and whole(residual), activation, r, table)

    def kernel_args(self, dtype: DType) -> Fields:
        """For a kernel that applies it by itself, and stores this type."""
        (name, low, high, slope), output = self.activation, self.requantisation.output
        if dtype.kind == "f":
            return {"activation": ACTIVATIONS[name], "low": low, "high": high, "slope": slope}
        assert output
        low, high = stored_clamp(self.activation.clamp, dtype)
        return {"low": low, "high": high, "zero": output.zero_point}

    def table_fields(self, b: Builder, size: int, used: list[Kernel]) -> Fields:
        """A job's uk_table, for a result of this many bytes. Its kernel joins `used`."""
        if not self.table:
            return {}
        used.append(self.table.kernel(b, size))
        return {"table": {"kernel": used[-1].name, "params": self.table.params}}
