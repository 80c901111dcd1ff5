"""Arithmetic, comparisons and logic on integers, bool and float64. The strategy is the operation.

Integers wrap and nothing traps: a quotient or remainder by zero is 0, and the lowest value over -1
is itself. A quotient is cut toward zero. "rem" has the sign of x, and "mod" that of y. A shift by
the width or more, or by a negative count, moves every bit out. "min" and "max" pass on a NaN.
A negative power of an integer is cut toward zero, and that of zero is 0.
"""

from collections.abc import Iterator

from ..plain import bits, plain
from ..variant import Variant

COMPARISONS = {"equal": "x == y", "less": "x < y", "lessequal": "x <= y"}
LOGIC = {"and": "(x != 0) & (y != 0)", "or": "(x | y) != 0", "xor": "(x != 0) ^ (y != 0)"}
RING = {"add": "+", "sub": "-", "mul": "*"}
FLOAT64 = {
    **{name: f"x {sign} y" for name, sign in (RING | {"div": "/"}).items()},
    "min": "x < y || x != x ? x : y",
    "max": "x > y || x != x ? x : y",
    "pow": "pow(x, y)",
    "rem": "fmod(x, y)",
    "mod": "fmod(x, y) == 0 ? copysign(0, y) : fmod(x, y) + ((x < 0) != (y < 0) ? y : 0)",
}


def _on_integers(type: str) -> dict[str, str]:
    width = bits(type)
    unsigned = f"(uint{width}_t)"
    signs = RING | {"and": "&", "or": "|", "xor": "^"}
    results = {name: f"{unsigned}x {sign} {unsigned}y" for name, sign in signs.items()}
    results |= {"min": "x < y ? x : y", "max": "x > y ? x : y"}
    results["left"] = f"{unsigned}y < {width} ? {unsigned}x << y : 0"
    if type.startswith("u"):
        divisions = {"div": "y ? x / y : 0", "rem": "y ? x % y : 0", "mod": "y ? x % y : 0"}
        return results | divisions | {"right": f"y < {width} ? x >> y : 0"}
    return results | {
        "div": f"y == -1 ? -{unsigned}x : y ? {unsigned}(x / y) : 0",
        "rem": "y == -1 || !y ? 0 : x % y",
        "mod": "y == -1 || !y ? 0 : x % y + (x % y && (x ^ y) < 0 ? y : 0)",
        "right": f"x >> ({unsigned}y < {width} ? y : {width - 1})",
    }


def variants(wide: bool) -> Iterator[Variant]:
    yield plain("binary", "i64", "pow", ("i64",) * 3, "whole_power(x, y)")
    for name, result in LOGIC.items():
        yield plain("binary", "bool", name, ("bool",) * 3, result)
    for type in "i32", "i64", "u64", "f64":
        for name, result in (FLOAT64 if type == "f64" else _on_integers(type)).items():
            yield plain("binary", type, name, (type,) * 3, result)
        for name, result in COMPARISONS.items():
            yield plain("binary", type, name, (type, type, "bool"), result)
