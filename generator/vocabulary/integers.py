"""Integers."""

from .step import Step

STEPS = [
    *(Step(f"vi vi_splat{bits}({type} x)", f"The low {bits} bits of x, in every element.",
           f"each(i, V / {bits // 8}) r.u{bits}[i] = x;")
      for bits, type in ((8, "int"), (16, "int"), (32, "int32_t"))),
    *(Step(f"vi vi_{name}(vi a, vi b)", f"Bitwise {name}.",
           f"each(i, V) r.u8[i] = a.u8[i] {sign} b.u8[i];")
      for name, sign in (("and", "&"), ("or", "|"), ("xor", "^"))),
    *(Step(f"vi vi_{name}32(vi a, vi b)", f"The {noun}, modulo 2³².",
           f"each(i, N) r.u32[i] = a.u32[i] {sign} b.u32[i];")
      for name, noun, sign in (("add", "sum", "+"), ("sub", "difference", "-"), ("mul", "product", "*"))),
    Step("vi vi_shl32(vi v, int n)", "Shifts left.",
         "each(i, N) r.u32[i] = v.u32[i] << n;", given="n = between(0, 31);"),
    Step("vi vi_sar32(vi v, int n)", "Shifts right, keeping the sign.",
         "each(i, N) r.s32[i] = v.s32[i] >> n;", given="n = between(0, 31);"),
    Step("vi vi_signed_byte(vi v, int byte)", "One byte of each int32, sign-extended.",
         "each(i, N) r.s32[i] = v.s8[4 * i + byte];", given="byte = between(0, 3);"),
    *(Step(f"vi vi_clamp{suffix}(vi v, vi low, vi high)", f"Each {noun}, kept within bounds.",
           f"each(i, {n}) r.{t}[i] = CLAMP(v.{t}[i], low.{t}[i], high.{t}[i]);",
           given=f"each(i, {n}) low.{t}[i] = MIN(low.{t}[i], high.{t}[i]);")
      for suffix, noun, t, n in (("32", "int32", "s32", "N"), ("_u8", "uint8", "u8", "V"))),
    Step("vi vi_mul_fraction(vi a, vi b)", "Scales by one fraction of 31 bits. Ties round up.",
         "each(i, N) r.s32[i] = ((int64_t)a.s32[i] * b.s32[i] + (1 << 30)) >> 31;",
         given="each(i, N) b.s32[i] = b.s32[0] & INT32_MAX;"),
    Step("vi vi_muladd_byte(vi byte, vi weight, vi sum)", "A multiply-add of small factors.",
         "each(i, N) r.u32[i] = sum.u32[i] + byte.s32[i] * weight.s32[i];",
         given="each(i, N) byte.s32[i] = between(0, 255), weight.s32[i] = between(-32768, 32767);"),
    Step("size_t smaller(size_t a, size_t b)", "The lesser.", "r = MIN(a, b);"),
]  # fmt: skip
