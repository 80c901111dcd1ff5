"""The arithmetic that each elementwise kernel needs for one element, by the probe that bounds it.

"f32" and "f64" count what takes a multiplier, and "alu" every step of the formula, in 32-bit lanes:
a step on bytes is a quarter. Where instruction sets differ, the count is the most frugal one's.
"""

from functools import lru_cache

from ..core.program import Operations
from ..core.target import Target

# By family and strategy; a strategy of None stands for the family's others.
EACH: dict[tuple[str, str | None], dict[str, float]] = {
    ("activation", "clamp"): {"alu": 2},
    ("activation", "hardsigmoid"): {"alu": 3},
    ("activation", "hardswish"): {"alu": 4},
    ("activation", "sigmoid"): {"f32": 11, "div": 1, "alu": 21},
    ("arithmetic", "div"): {"div": 1, "alu": 3},
    ("arithmetic", None): {"alu": 3},
    ("convert", None): {"alu": 1},
    ("qadd", "double"): {"f64": 3, "alu": 20},
    ("qadd", "split"): {"f32": 2, "div": 1, "alu": 10},
    ("qadd", None): {"alu": 4},
    ("qmul", None): {"f32": 1, "alu": 6},
    ("quantise", "f32"): {"alu": 3},
    ("quantise", "x8"): {"div": 1, "alu": 5},
    ("softmax", None): {"f32": 12, "alu": 18},
}
# A look-up shuffles each piece of its table, and merges what that found.
TABLE_PIECES = {"wide_table": 4, "permute": 2}  # by capability
MOST_TABLE_PIECES = 16


@lru_cache(256)
def operations(target: Target, family: str, strategy: str, elements: int) -> Operations:
    if family == "lookup":
        kernel = target.best(family, "x8")[0]
        most = MOST_TABLE_PIECES if kernel.vector_bytes >= 16 else 1
        offered = [count for name, count in TABLE_PIECES.items() if name in kernel.capabilities]
        return (("alu", elements * (2 * min([most, *offered]) - 1) / 4),)
    each = EACH.get((family, strategy)) or EACH.get((family, None), {})
    return tuple([(name, count * elements) for name, count in each.items()])
