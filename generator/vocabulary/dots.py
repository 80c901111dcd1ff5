"""The 8-bit dot product."""

from .step import Step, having

_DOT = (
    "each(i, N) r.u32[i] = sum.u32[i];\n"
    "each(i, V) r.u32[i / 4] += (u.u8[i] - VI_DOT_OFFSET) * s.s8[i];"
)
_VIA = "vi via(vi sum, vi u, vi s) {{ return vi_dot(sum, {}, vdot_signed(s)); }}".format

STEPS = [
    Step("int VI_DOT_OFFSET", "What the dot product takes off its unsigned operand.",
         "r = has(centred_dot) ? 128 : 0;", via="int via(void) { return VI_DOT_OFFSET; }"),
    *(Step(signature, meaning, _DOT, via=_VIA("vdot_unsigned(u)")) for signature, meaning in (
        ("vdot vdot_unsigned(vi v)", "Readies uint8 as the first operand."),
        ("vdot vdot_signed(vi v)", "Readies int8 as the second."),
        ("vi vi_dot(vi sum, vdot u, vdot s)", "Adds four products to each int32, and never saturates."))),
    Step("vdot vdot_opaque(vdot v)", "The same operand, hidden so that equal products are not merged.",
         _DOT, via=_VIA("vdot_opaque(vdot_unsigned(u))")),
    Step("vi vi_insert_bytes(vi into, const void *p, int byte)",
         "Loads into one byte of each int32. Byte 0 clears the other three.",
         "each(i, V) r.u8[i] = i % 4 == byte ? p->u8[i / 4] : byte ? into.u8[i] : 0;",
         having("byte_insert"), given="byte = between(0, 3);", touches="N"),
]  # fmt: skip
