"""Floats."""

from .step import VECTORS, Step

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


def _arithmetic(t: str, scalar: str, f: str, n: str, operations: str) -> list[Step]:
    return [
        Step(f"{t} {t}_splat({scalar} x)", "x in every element.", f"each(i, {n}) r.{f}[i] = x;"),
        *(Step(f"{t} {t}_{name}({t} a, {t} b)", f"IEEE 754's a {_SIGNS[name]} b.",
               f"each(i, {n}) r.{f}[i] = a.{f}[i] {_SIGNS[name]} b.{f}[i];")
          for name in operations.split()),
        Step(f"{t} {t}_muladd({t} a, {t} b, {t} c)", "Rounds once with `fma`, and otherwise twice.",
             f"each(i, {n}) r.{f}[i] = MULADD(a.{f}[i], b.{f}[i], c.{f}[i]);"),
        Step(f"{t} {t}_clamp({t} v, {t} low, {t} high)", "Keeps v within bounds. NaN passes.",
             f"each(i, {n}) r.{f}[i] = CLAMP(v.{f}[i], low.{f}[i], high.{f}[i]);", ulps=0,
             given=f"each(i, {n}) if (!(low.{f}[i] <= high.{f}[i])) low.{f}[i] = 0, high.{f}[i] = 6;"),
    ]  # fmt: skip


_SAME_BYTES = "each(i, V) r.u8[i] = v.u8[i];"

STEPS = [
    *_arithmetic("vf", "float", "f32", "N", "add sub mul div"),
    *_arithmetic("vd", "double", "f64", "D", "add sub mul"),
    Step("vi vf_bits(vf v)", "The same bytes.", _SAME_BYTES),
    Step("vf vf_from_bits(vi v)", "The same bytes.", _SAME_BYTES),
    Step("vi vd_bits(vd v)", "The same bytes.", _SAME_BYTES, VECTORS),
    Step("vd vd_from_bits(vi v)", "The same bytes.", _SAME_BYTES, VECTORS),
    Step("vf vf_sqrt(vf v)", "IEEE 754's square root.", "each(i, N) r.f32[i] = sqrtf(v.f32[i]);"),
    Step("vf vf_if_less(vf a, vf b, vf then, vf otherwise)", "`then` where a < b, which NaN never is.",
         "each(i, N) r.f32[i] = a.f32[i] < b.f32[i] ? then.f32[i] : otherwise.f32[i];"),
    Step("vf vf_max(vf a, vf b)", "The greater; b if either is NaN.",
         "each(i, N) r.f32[i] = a.f32[i] > b.f32[i] ? a.f32[i] : b.f32[i];"),
    Step("vf vf_max_or_nan(vf a, vf b)", "The greater; NaN if either is.",
         "each(i, N) r.f32[i] = a.f32[i] > b.f32[i] || isnan(a.f32[i]) ? a.f32[i] : b.f32[i];", ulps=0),
    Step("vi vi_min32(vi a, vi b)", "The lesser int32, which orders floats of one sign by size.",
         "each(i, N) r.s32[i] = a.s32[i] < b.s32[i] ? a.s32[i] : b.s32[i];"),
    Step("vf vf_exp_negative(vf x)", "The exponential of what is not above zero.",
         "each(i, N) r.f32[i] = exp((double)x.f32[i]);",
         given="each(i, N) x.f32[i] = -fabs(x.f32[i]);", ulps=1),
]  # fmt: skip
