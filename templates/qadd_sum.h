// The integer form of a quantised add, for the `fixed` kernels and for the code that chooses them.
#ifndef UK_QADD_SUM_H
#define UK_QADD_SUM_H

#include "signatures.h"

// Within these limits, the sum over 2^14 fits 16 bits, and the weights have 16 to 20 fraction bits.
enum { UK_SUM_MOST_RATIOS = 31, UK_SUM_MOST_WEIGHTS = 126 << 14 };

// out = (a * weights[0] + b * weights[1] + offset) >> shift, in uint8 values.
typedef struct { int32_t weights[2], offset, shift; } uk_fixed_sum;

// `up` moves the zero points to uint8. The two ratios add up to at most UK_SUM_MOST_RATIOS.
static inline uk_fixed_sum uk_to_fixed_sum(const uk_map_params *p, int up) {
  const double a_ratio = (double)p->a_scale / p->out_scale, b_ratio = (double)p->b_scale / p->out_scale;
  int shift = 20;
  while (shift > 16 && (a_ratio + b_ratio) * (1 << shift) > UK_SUM_MOST_WEIGHTS) shift--;
  const int32_t one = 1 << shift, a = (int32_t)(a_ratio * one + 0.5), b = (int32_t)(b_ratio * one + 0.5);
  const int32_t offset = (p->out_zero + up) * one + one / 2 - (p->a_zero + up) * a - (p->b_zero + up) * b;
  return (uk_fixed_sum){.weights = {a, b}, .offset = offset, .shift = shift};
}

// The same sum for 16-bit lanes: each weight as three int8 digits in base 128, lowest first, and
// the offset as low + high * 2^14. Horner's rule, shifting each carry down, then floors exactly.
typedef struct { int32_t digits[3][2], low, high, shift; } uk_digit_sum;

static inline uk_digit_sum uk_to_digit_sum(uk_fixed_sum sum) {
  uk_digit_sum d = {.shift = sum.shift - 14};
  int32_t least = 0; // of the lowest digits' products
  for (int i = 0; i < 2; i++) {
    const int32_t weight = sum.weights[i], upper = (weight + 64) >> 7, top = (upper + 64) >> 7;
    d.digits[0][i] = weight - 128 * upper, d.digits[1][i] = upper - 128 * top, d.digits[2][i] = top;
    if (d.digits[0][i] < 0) least += 255 * d.digits[0][i];
  }
  // The lowest lane then lies in -2^14 .. 2^15 - 1, so its carry cannot overflow the next.
  d.low = ((sum.offset + least) & 0x3FFF) - 0x4000 - least;
  d.high = (sum.offset - d.low) / 0x4000;
  return d;
}

#endif
