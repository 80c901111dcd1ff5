"""Conversions to and from integers and bool. The strategy is the result's type.

Integers wrap, so an unsigned result serves for the signed one too. Bytes have a zero point.
A float is cut toward zero. C leaves undefined one that does not fit: here it becomes the lowest
int32, or the lowest int64 if that type is too narrow for the result, and then wraps, as on x86.
"""

from collections.abc import Iterator

from ..plain import FLOATS, INTEGERS, plain
from ..variant import Variant

TO_INT32 = "(int32_t)(x >= -0x1p31f && x < 0x1p31f ? x : -0x1p31f)"
TO_INT64 = "(int64_t)(x >= -0x1p63f && x < 0x1p63f ? x : -0x1p63f)"
TRUNCATED = {
    "u8": TO_INT32, "u16": TO_INT32, "i32": TO_INT32, "u32": TO_INT64, "i64": TO_INT64,
    "u64": f"x >= 0x1p63f && x < 0x1p64f ? (uint64_t)x : (uint64_t){TO_INT64}",
}  # fmt: skip
VALUES = {"bool": "(x != 0)", "u8": "(x - p.a_zero)"}


def variants(wide: bool) -> Iterator[Variant]:
    for source in ("bool", *INTEGERS, *FLOATS):
        value = VALUES.get(source, "x")
        results = dict.fromkeys(("u8", "u16", "u32", "u64", *FLOATS), value)
        results = dict(TRUNCATED) if source in FLOATS else results
        results["u8"] += " ^ p.out_zero"
        if source != "bool":
            results["bool"] = f"{value} != 0"
        for target, result in results.items():
            yield plain("cast", source, target, (source, "", target), result)
