"""Conversions."""

from .step import Step

_DOUBLE = "i < D ? low.f64[i] : high.f64[i - D]"

STEPS = [
    Step("vf vf_from_i32(vi v)", "To the nearest float.", "each(i, N) r.f32[i] = v.s32[i];"),
    Step("vf vf_from_wide_sum(vi a, vi b)", "a + b, rounded once, even where it passes int32.",
         "each(i, N) r.f32[i] = (int64_t)a.s32[i] + b.s32[i];"),
    Step("vi vf_round(vf v)", "To the nearest int32, ties to even.",
         "each(i, N) r.s32[i] = rint(v.f32[i]);",
         given="each(i, N) if (!(fabs(v.f32[i]) < 0x1p31)) v.f32[i] = -0x1p31;"),
    *(Step(f"vd vd_from_{half}_{name}({t} v)", f"The {half} half of the {noun}, as doubles.",
           f"each(i, {count}) r.f64[i] = v.{field}[{index}];")
      for name, t, noun, field in (("i32", "vi", "int32", "s32"), ("f32", "vf", "floats", "f32"))
      for half, count, index in (("low", "D", "i"), ("high", "N - D", "D + i"))),
    Step("vf vf_from_doubles(vd low, vd high)", "To the nearest floats.",
         f"each(i, N) r.f32[i] = {_DOUBLE};"),
    Step("vf vf_halves_from_doubles(vd low, vd high)",
         "Floats that are stored as the nearest float16. Rounding to float32 first would round twice.",
         f"each(i, N) r.f32[i] = from_half(to_half({_DOUBLE}));",
         via="vf via(vd low, vd high) {\n"
             "  char halves[V];\n"
             "  vf_store_f16(halves, vf_halves_from_doubles(low, high));\n"
             "  return vf_load_f16(halves);\n}"),
]  # fmt: skip
