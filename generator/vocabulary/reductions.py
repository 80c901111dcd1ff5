"""Reductions."""

from .step import Step


def _whole(vectors: str, field: str, count: str) -> str:
    """Sums of small whole numbers do not depend on their order."""
    return "\n".join(f"each(i, {count}) {v}.{field}[i] = between(-99999, 99999);" for v in vectors)


STEPS = [
    *(Step(f"void {t}_store_sums(void *p, {t} a, {t} b, {t} c, {t} d)",
           "Stores the sum of each vector's elements, added in any order.",
           f"each(j, 4) p->{f}[j] = 0;\n"
           f"each(j, 4) each(i, {n}) p->{f}[j] += (j == 0 ? a : j == 1 ? b : j == 2 ? c : d).{f}[i];",
           given="" if t == "vi" else _whole("abcd", f, n), touches=size)
      for t, f, n, size in (("vi", "u32", "N", "16"), ("vf", "f32", "N", "16"), ("vd", "f64", "D", "32"))),
    Step("float vf_sum(vf v)", "The sum of the elements, added in any order.",
         "r = 0;\neach(i, N) r += v.f32[i];", given=_whole("v", "f32", "N")),
    Step("float vf_greatest(vf v)", "The greatest element, if none is NaN.",
         "r = -INFINITY;\neach(i, N) r = MAX(r, v.f32[i]);",
         given="each(i, N) if (isnan(v.f32[i])) v.f32[i] = -INFINITY;", ulps=0),
]  # fmt: skip
