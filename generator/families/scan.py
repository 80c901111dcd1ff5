"""The rare reductions and running sums, in plain C. Narrower integers are widened for them."""

from collections.abc import Iterator
from itertools import product

from ..isa import ISAS
from ..plain import bits, c_type
from ..variant import Variant

FUNCTIONS = "sum", "squares", "product", "max", "min", "argmax", "argmin", "cumsum"
TILE = 16, 1  # lines that go together


def variants(wide: bool) -> Iterator[Variant]:
    for type, function in product(("f32", "f64", "i64", "u64"), FUNCTIONS):
        context = {"type": c_type(type)}
        yield Variant("scan", type, TILE, ISAS[0], "lines", bits(type) // 8, function, "", context)
