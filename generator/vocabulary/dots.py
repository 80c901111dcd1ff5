"""The 8-bit dot product."""

from .step import VECTORS, Step, having

_DOT = (
    "each(i, N) r.u32[i] = sum.u32[i];\n"
    "each(i, V) r.u32[i / 4] += (u.u8[i] - VI_DOT_OFFSET) * s.s8[i];"
)
_VIA = "vi via(vi sum, vi u, vi s) {{ return vi_dot(sum, {}, vdot_signed(s)); }}".format
_EIGHT_TIMES = (
    "vi via(vi u, vi s) { vi sum = vi_splat32(0); "
    "for (int i = 0; i < 8; i++) sum = vi_dot_nibbles(sum, u, s); return vi_nibble_sums(sum); }"
)

STEPS = [
    Step("int VI_DOT_OFFSET", "What the dot product takes off its unsigned operand.",
         "r = has(centred_dot) ? 128 : 0;", via="int via(void) { return VI_DOT_OFFSET; }"),
    *(Step(signature, meaning, _DOT, via=_VIA("vdot_unsigned(u)")) for signature, meaning in (
        ("vdot vdot_unsigned(vi v)", "Readies uint8 as the first operand."),
        ("vdot vdot_signed(vi v)", "Readies int8 as the second."),
        ("vi vi_dot(vi sum, vdot u, vdot s)", "Adds four products to each int32, and never saturates."))),
    Step("vdot vdot_opaque(vdot v)", "The same operand, hidden so that equal products are not merged.",
         _DOT, via=_VIA("vdot_opaque(vdot_unsigned(u))")),
    *(Step(signature, meaning,
           "each(i, N) r.s32[i] = 0;\neach(i, V) r.s32[i / 4] += 8 * u.u8[i] * s.s8[i];",
           given="each(i, V) u.u8[i] &= 15;", via=_EIGHT_TIMES) for signature, meaning in (
        ("vi vi_dot_nibbles(vi sum, vi u, vi s)",
         "The same for u up to 15, into sums that start as zeros and take eight such steps at most."),
        ("vi vi_nibble_sums(vi sum)", "Those sums as int32."))),
    *(Step(f"vi vi_widen_{name}(vi v, int odd)", f"The even or the odd bytes, from {noun} to int16.",
           f"each(i, V / 2) r.s16[i] = v.{field}[2 * i + odd];", having("halves_dot"),
           given="odd = between(0, 1);")
      for name, noun, field in (("unsigned", "uint8", "u8"), ("signed", "int8", "s8"))),
    Step("vi vi_dot_halves(vi sum, vi a, vi b)", "Adds two products of int16 to each int32.",
         "each(i, N) r.u32[i] = sum.u32[i];\n"
         "each(i, V / 2) r.u32[i / 2] += a.s16[i] * b.s16[i];", having("halves_dot")),
    Step("vi vi_split_pairs(vi v)", "Of each eight bytes, the even ones and then the odd.",
         "each(i, V) r.u8[i] = v.u8[i / 8 * 8 + i % 4 * 2 + i % 8 / 4];", VECTORS),
    Step("vi vi_pair_sums(vi u, vi s)", "Each int16 is the saturated sum of two uint8 times int8.",
         "each(i, V / 2) r.s16[i] = MAX(-32768, MIN(32767,\n"
         "    u.u8[2 * i] * s.s8[2 * i] + u.u8[2 * i + 1] * s.s8[2 * i + 1]));", having("byte_pairs")),
    Step("vi vi_load_halves(const void *p)", "Half a vector of uint8, as int16.",
         "each(i, V / 2) r.s16[i] = p->u8[i];", having("halves_dot"), touches="V / 2"),
    *(Step(f"vi vi_{name}16(vi a, vi b)", f"{verb} int16, and wraps.",
           f"each(i, V / 2) r.s16[i] = (int16_t)(a.s16[i] {sign} b.s16[i]);", having("halves_dot"))
      for name, verb, sign in (("add", "Adds", "+"), ("sub", "Subtracts", "-"))),
    Step("vi vi_shl16(vi v, int n)", "Shifts int16 left.",
         "each(i, V / 2) r.s16[i] = (int16_t)(v.s16[i] * (1 << n));", having("halves_dot"),
         given="n = between(0, 15);"),
    Step("vi vi_add_halves(vi sum, vi v)", "Adds two int16 to each int32.",
         "each(i, N) r.u32[i] = sum.u32[i] + (uint32_t)(v.s16[2 * i] + v.s16[2 * i + 1]);",
         having("byte_pairs")),
    Step("vi vi_insert_bytes(vi into, const void *p, int byte)",
         "Loads into one byte of each int32. Byte 0 clears the other three.",
         "each(i, V) r.u8[i] = i % 4 == byte ? p->u8[i / 4] : byte ? into.u8[i] : 0;",
         having("byte_insert"), given="byte = between(0, 3);", touches="N"),
]  # fmt: skip
