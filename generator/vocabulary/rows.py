"""Rows of an image."""

from .step import Step, at_least, having


def _row(n: int) -> list[Step]:
    row, needs = f"row{n}", having("masked_rows") & at_least(4 * n)

    def of_two(expression: str) -> str:
        return f"{row} via({row} a, {row} b) {{ return {row}_ordered({expression}); }}"

    def every_other(first: int, count: int = n) -> str:
        return f"each(i, {count}) r.f32[i] = JOINED(a, b, f32, {n}, 2 * i{f' + {first}' * bool(first)});"

    evens = f"{row}_evens(a, b)"
    return [
        Step(f"{row} {row}_splat(float x)", f"x in each of {n} floats.",
             f"each(i, {n}) r.f32[i] = x;", needs),
        Step(f"{row} {row}_muladd({row} a, {row} b, {row} c)", "As vf_muladd.",
             f"each(i, {n}) r.f32[i] = MULADD(a.f32[i], b.f32[i], c.f32[i]);", needs),
        Step(f"{row} {row}_clamp({row} v, {row} low, {row} high)", "As vf_clamp.",
             f"each(i, {n}) r.f32[i] = CLAMP(v.f32[i], low.f32[i], high.f32[i]);", needs, ulps=0,
             given=f"each(i, {n}) if (!(low.f32[i] <= high.f32[i])) low.f32[i] = 0, high.f32[i] = 6;"),
        Step(f"{row} {row}_evens({row} a, {row} b)", "The even floats of a and b, in an order of the ISA's.",
             every_other(0), needs, via=of_two(evens)),
        Step(f"{row} {row}_ordered({row} v)", "Undoes that order.", every_other(0), needs, via=of_two(evens)),
        Step(f"{row} {row}_odds({row} a, {row} b)", "The odd floats, in that order.",
             every_other(1), needs, via=of_two(f"{row}_odds(a, b)")),
        Step(f"{row} {row}_next_unordered({row} v)", "Shifts floats that are in that order down by one.",
             every_other(2, n - 1), needs, via=of_two(f"{row}_next_unordered({evens})")),
        *(Step(signature, meaning, f"each(i, {n}) r.u32[i] = bits >> i & 1 ? p->u32[i] : 0;", needs,
               given=f"const int first = between(0, {n}), last = between(first, {n});\n"
                     f"bits &= ~((1u << {n}) - (1u << last)) & -(1ull << first);",
               touches="4 * first .. 4 * last",
               via=f"{row} via(const void *p, uint64_t bits) "
                   f"{{ return {row}_load(p, {row}_mask_of(bits)); }}")
          for signature, meaning in (
              (f"{row}_mask {row}_mask_of(uint64_t bits)", "A mask, from one bit for each float."),
              (f"{row} {row}_load(const void *p, {row}_mask mask)",
               "Gives 0 for each float that the mask leaves out, and does not touch it."))),
        Step(f"void {row}_store(void *p, {row} v, size_t n)", "Stores the first n floats.",
             "each(i, n) p->u32[i] = v.u32[i];", needs, given=f"n = between(1, {n});", touches="4 * n"),
    ]  # fmt: skip


STEPS = [
    *_row(8),
    *_row(16),
    Step("row16 row16_next(row16 v)", "Shifts the floats down by one.",
         "each(i, 15) r.f32[i] = v.f32[i + 1];", having("masked_rows") & at_least(64)),
    Step("uint64_t bits_between(ptrdiff_t first, ptrdiff_t last)", "Bits [first, last) of the lowest 63.",
         "r = 0;\neach(i, 63) r |= (uint64_t)(first <= i && i < last) << i;", having("masked_rows"),
         given="first = between(-300, 300), last = between(-300, 300);"),
]  # fmt: skip
