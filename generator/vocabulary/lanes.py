"""Multiplying by lane, and by matrices."""

from .step import Step, having

STEPS = [
    *(Step(f"{t} {t}_muladd_lane({t} a, int lane, {t} b, {t} c)", "Multiplies all of b by one element of a.",
           f"each(i, V / {size}) r.{f}[i] = MULADD(a.{f}[lane], b.{f}[i], c.{f}[i]);",
           having("by_lane"), given=f"lane = between(0, V / {size} - 1);")
      for t, f, size in (("vf", "f32", 4), ("vd", "f64", 8))),
    Step("vi vi_dot_lane(vi sum, vdot u, int lane, vdot s)", "One group of u serves every sum.",
         "each(i, N) r.u32[i] = sum.u32[i];\n"
         "each(i, V) r.u32[i / 4] += (u.u8[4 * lane + i % 4] - VI_DOT_OFFSET) * s.s8[i];",
         having("by_lane") & having("dot"), given="lane = between(0, N - 1);",
         via="vi via(vi sum, vi u, int lane, vi s) "
             "{ return vi_dot_lane(sum, vdot_unsigned(u), lane, vdot_signed(s)); }"),
    Step("vi vi_matrix_dot(vi sum, vi u, vi s)",
         "Adds the product of two rows of eight uint8 and two columns of eight int8.",
         "each(i, N) r.u32[i] = sum.u32[i];\n"
         "each(i, N) each(k, 8) r.u32[i] += u.u8[i / 2 * 8 + k] * s.s8[i % 2 * 8 + k];",
         having("matrix_dot")),
]  # fmt: skip
