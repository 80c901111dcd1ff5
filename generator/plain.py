"""Elementwise kernels that are one C expression, in the loops of plain.c.j2."""

from .isa import ISAS
from .variant import Variant

BLOCK = 16  # elements
INTEGERS = "u8", "i16", "u16", "i32", "u32", "i64", "u64"
FLOATS = {"f32": "float", "f64": "double"}


def bits(type: str) -> int:
    return 8 if type == "bool" else int(type[1:])


def c_type(type: str) -> str:
    """A bool is a byte, and any but zero is true."""
    return FLOATS.get(type) or f"{'u' * (type[0] != 'i')}int{bits(type)}_t" if type else ""


def plain(
    family: str, type: str, strategy: str, types: tuple[str, str, str], result: str
) -> Variant:
    """`types` are those of a, b ("" if there is none) and out.

    It is built once, for the vectors that every CPU of the architecture has.
    """
    names = zip(("a_type", "b_type", "out_type"), map(c_type, types), strict=True)
    context = {"result": result, **dict(names)}
    size = bits(type) // 8
    return Variant(family, type, (1, BLOCK), ISAS[0], "map", size, strategy, "plain", context)
