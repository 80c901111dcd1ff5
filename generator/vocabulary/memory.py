"""Loads and stores."""

from .step import VECTORS, Step, at_least, having, lacking, width

_ANY_COUNT = "n = between(-300, 300) / between(1, 40);"
_UP_TO_V = "n = between(-2, V);"
_STRIDE = "stride = between({}, 100);".format
# What is left of a NaN's payload differs between CPUs, but for the bits that float16 drops.
_PLAIN_NANS = "each(i, N) if (isnan(v.f32[i])) v.u32[i] = (v.u32[i] & 0xFFC01FFF) | 1;"
_MOVED = {
    "": "a vector", "_f16": "float16", "_bf16": "bfloat16",
    "_u8": "uint8 as int32", "_s8": "int8 as int32",
}  # fmt: skip


def moves(t: str, suffix: str, count: str, size: int, load: str, store: str = "") -> list[Step]:
    """Of a whole vector, and of its first n elements. `load` and `store` move element i."""
    what = _MOVED[suffix]
    some, nans = f"CLAMP(n, 0, {count})", _PLAIN_NANS if suffix == "_f16" else ""
    whole, part = (f"{size} * {n}" if size > 1 else n for n in (count, some))
    loads = [
        Step(f"{t} {t}_load{suffix}(const void *p)", f"Loads {what}.",
             f"each(i, {count}) {load};", touches=whole),
        Step(f"{t} {t}_load{suffix}_n(const void *p, ptrdiff_t n)", "The first n, and then zeros.",
             f"each(i, {count}) {load.replace('= ', '= i >= n ? 0 : ')};",
             given=_ANY_COUNT, touches=part),
    ]  # fmt: skip
    stores = [
        Step(f"void {t}_store{suffix}(void *p, {t} v)", f"Stores {what}.",
             f"each(i, {count}) {store};", given=nans, touches=whole),
        Step(f"void {t}_store{suffix}_n(void *p, {t} v, ptrdiff_t n)", "Only the first n.",
             f"each(i, {some}) {store};", given=f"{_ANY_COUNT}\n{nans}".strip(), touches=part),
    ]  # fmt: skip
    return loads + stores if store else loads


STEPS = [
    *(Step(f"{type} read_{name}(const void *p)", "One value, at any alignment.",
           f"r = p->{field}[0];", touches="sizeof r")
      for type, name, field in (
          ("int32_t", "i32", "s32"), ("float", "f32", "f32"), ("double", "f64", "f64"))),
    *moves("vi", "", "V", 1, "r.u8[i] = p->u8[i]", "p->u8[i] = v.u8[i]"),
    *moves("vf", "", "N", 4, "r.u32[i] = p->u32[i]", "p->u32[i] = v.u32[i]"),
    *moves("vd", "", "D", 8, "r.u64[i] = p->u64[i]", "p->u64[i] = v.u64[i]"),
    *moves("vf", "_f16", "N", 2, "r.f32[i] = from_half(p->u16[i])", "p->u16[i] = to_half(v.f32[i])"),
    *moves("vi", "_u8", "N", 1, "r.s32[i] = p->u8[i]"),
    *moves("vi", "_s8", "N", 1, "r.s32[i] = p->s8[i]"),
    Step("vi vi_load_short(const void *p, ptrdiff_t n)", "vi_load_n, for no more than a vector.",
         "each(i, V) r.u8[i] = i < n ? p->u8[i] : 0;", given=_UP_TO_V, touches="MAX(n, 0)"),
    Step("void vi_store_short(void *p, vi v, ptrdiff_t n)", "vi_store_n, for no more than a vector.",
         "each(i, n) p->u8[i] = v.u8[i];", given=_UP_TO_V, touches="MAX(n, 0)"),
    Step("vi vi_load_low(const char *p)", "Half a vector.",
         "each(i, 8) r.u8[i] = p->u8[i];", width(16), touches="8"),
    Step("void vi_store_quarters(void *p, vi v, size_t first, size_t count)",
         "Stores `count` quarters of a vector, from the `first` on.",
         "each(i, count * N) p->u8[i] = v.u8[first * N + i];",
         given="count = between(1, 4), first = count * between(0, 4 / count - 1);", touches="count * N"),
    *(Step(f"void vi_store_lane{lane}(char *p, vi v)", "Stores one lane.",
           f"each(i, 16) p->u8[i] = v.u8[{16 * lane} + i];", at_least(64 if lane > 1 else 32), touches="16")
      for lane in range(4)),
    *(Step(f"vi vi_gather{size}(const char *p, ptrdiff_t stride)",
           f"Fills a vector with pieces of {size} bytes that lie `stride` apart.",
           f"each(i, V) r.u8[i] = p->u8[i / {size} * stride + i % {size}];", at_least(size),
           given=_STRIDE(0), touches=f"(V / {size} - 1) * stride + {size}")
      for size in (16, 32, 64)),
    Step("void vi_scatter16(char *p, ptrdiff_t stride, vi v)", "Stores the lanes `stride` apart, in order.",
         "each(i, V) p->u8[i / 16 * stride + i % 16] = v.u8[i];", width(32),
         given=_STRIDE(0), touches="stride + 16"),
    Step("vi vi_load_x24(const char *p)", "Elements of 24 bits, each into 32.",
         "each(i, 3 * N) r.u8[i / 3 * 4 + i % 3] = p->u8[i];", VECTORS & lacking("permute"), touches="3 * N"),
    Step("void vi_store_x24(char *p, vi v)", "The low 24 bits of each 32.",
         "each(i, 3 * N) p->u8[i] = v.u8[i / 3 * 4 + i % 3];", VECTORS & lacking("permute"), touches="3 * N"),
    Step("vi vi_load_packed_x24(const char *p)", "N elements of 24 bits, as they lie.",
         "each(i, 3 * N) r.u8[i] = p->u8[i];", having("permute"), touches="3 * N"),
    Step("void move_row(char *to, const char *from, ptrdiff_t n)", "Copies a few vectors at most.",
         "each(i, n) to->u8[i] = from->u8[i];", given="n = between(0, 4 * V);", touches="n; n"),
]  # fmt: skip
