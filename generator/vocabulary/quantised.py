"""Quantised results."""

from .step import VECTORS, Step

_FOUR = "(q == 0 ? a : q == 1 ? b : q == 2 ? c : d)"
_RANGE = "zero = between(0, 255), low = between(0, 255), high = between(low, 255);"
_WITH_RANGE = (
    "{{\n  const byte_range range = to_byte_range(zero, low, high);\n  return {};\n}}".format
)


def _zero_points(*names: str) -> str:
    return "\n".join(
        f"each(i, V / 2) {n}.s16[i] = i ? {n}.s16[0] : between(0, 255);" for n in names
    )


def _narrowed(index: str, zero: str = "zero16.s16[0]", bounds: str = "0, 255") -> str:
    return (
        f"each(q, 4) each(i, N) r.u8[{index}] = CLAMP((int64_t){_FOUR}.s32[i] + {zero}, {bounds});"
    )


STEPS = [
    Step("vi vi_narrow_u8(vi a, vi b, vi c, vi d, vi zero16)",
         "Four vectors of int32, plus a zero point, saturated to uint8.",
         _narrowed("q * N + i"), given=_zero_points("zero16")),
    Step("vi vi_narrow_lanes_u8(vi a, vi b, vi c, vi d, vi zero16)",
         "The same, lane by lane, which undoes the order that zips leave.",
         _narrowed("i / 4 * 16 + 4 * q + i % 4"), VECTORS, given=_zero_points("zero16")),
    *(Step(signature, meaning, _narrowed("q * N + i", "zero", "low, high"), given=_RANGE,
           via="vi via(vi a, vi b, vi c, vi d, int zero, int low, int high) "
               + _WITH_RANGE("vi_narrow_clamped(a, b, c, d, &range)"))
      for signature, meaning in (
          ("byte_range to_byte_range(int zero, int low, int high)",
           "Readies the zero point and the bounds of a uint8 result."),
          ("vi vi_narrow_clamped(vi a, vi b, vi c, vi d, const byte_range *range)",
           "vi_narrow_u8, into that range."))),
    Step("vi vi_clamp_bytes(vi bytes, const byte_range *range)", "Keeps uint8 within that range.",
         "each(i, V) r.u8[i] = CLAMP(bytes.u8[i], low, high);", given=_RANGE,
         via="vi via(vi bytes, int zero, int low, int high) " + _WITH_RANGE("vi_clamp_bytes(bytes, &range)")),
    Step("vi vi_scaled_product_u8(vi a, vi b, vi a_zero16, vi b_zero16, vf ratio, vi zero16)",
         "The quantised product of each pair of bytes. Ties round to even.",
         "each(i, V) {\n"
         "  const float product = (a.u8[i] - a_zero16.s16[0]) * (b.u8[i] - b_zero16.s16[0]);\n"
         "  r.u8[i] = CLAMP(rint(product * ratio.f32[0]) + zero16.s16[0], 0, 255);\n}",
         given=_zero_points("a_zero16", "b_zero16", "zero16")
               + "\neach(i, N) ratio.f32[i] = i ? ratio.f32[0] : 256.0f / between(1, 1 << between(0, 20));"),
    Step("vi vi_digit_sum_u8(vi a, vi b, const uk_digit_sum *d)",
         "The quantised sum of each pair of bytes, as templates/qadd_sum.h describes it.",
         "each(i, V) r.u8[i] = CLAMP((a.u8[i] * wa + b.u8[i] * wb + offset) >> shift, 0, 255);",
         given="shift = between(16, 20);\n"
               "wa = between(0, UK_SUM_MOST_WEIGHTS), wb = between(0, UK_SUM_MOST_WEIGHTS - wa);\n"
               "offset = (2 * between(0, 255) + 1) << (shift - 1);\n"
               "offset -= between(0, 255) * wa, offset -= between(0, 255) * wb;",
         via="vi via(vi a, vi b, int wa, int wb, int offset, int shift) {\n"
             "  const uk_digit_sum d = uk_to_digit_sum((uk_fixed_sum){{wa, wb}, offset, shift});\n"
             "  return vi_digit_sum_u8(a, b, &d);\n}"),
]  # fmt: skip
