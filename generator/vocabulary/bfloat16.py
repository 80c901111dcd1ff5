"""bfloat16, the upper half of a float32."""

from .memory import moves
from .step import Step, having

_PAIR_DOT = (
    "each(i, N) {\n"
    "  r.f32[i] = sum.f32[i];\n"
    "  for (int j = 2 * i + 1; j >= 2 * i; j--)\n"
    "    r.f32[i] = flushed(fmaf(flushed(from_bf16(a.u16[j])), flushed(from_bf16(b.u16[j])),\n"
    "                            flushed(r.f32[i])));\n"
    "}"
)

STEPS = [
    *moves("vf", "_bf16", "N", 2, "r.u32[i] = (uint32_t)p->u16[i] << 16", "p->u16[i] = to_bf16(v.f32[i])"),
    Step("vf vf_from_pairs(vi v, int second)", "The first or the second bfloat16 of each pair.",
         "each(i, N) r.u32[i] = (uint32_t)v.u16[2 * i + second] << 16;",
         having("pair_dot"), given="second = between(0, 1);"),
    Step("vi vi_load_pairs_n(const void *first, const void *second, ptrdiff_t n)",
         "Pairs of one bfloat16 from each place: n of them, and then zeros.",
         "each(i, N) r.u32[i] = i >= n ? 0 : first->u16[i] | (uint32_t)second->u16[i] << 16;",
         having("pair_dot"), given="n = between(0, 40);", touches="2 * MIN(n, N); 2 * MIN(n, N)"),
    Step("vi vi_splat_lone(const void *p)", "One bfloat16 as the first of every pair, with a zero.",
         "each(i, N) r.u32[i] = p->u16[0];", having("pair_dot"), touches="2"),
    Step("vf vf_muladd_into(vf sum, vf a, vf b)", "vf_muladd, in the register of the sum.",
         "each(i, N) r.f32[i] = fmaf(a.f32[i], b.f32[i], sum.f32[i]);", having("pair_dot")),
    Step("vf vf_pair_dot(vf sum, vi a, vi b)",
         "Adds the products of a pair, the second's first, and flushes every subnormal to zero.",
         _PAIR_DOT, having("pair_dot")),
]  # fmt: skip
