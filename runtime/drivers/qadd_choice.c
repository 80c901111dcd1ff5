#include "qadd_choice.h"

#include <stdlib.h>
#include <string.h>

#include "qadd_sum.h"

// MARGIN is in units of the fixed sum's last bit. Rounded weights put that sum up to 255 from the real one, and
// float32 is under 100 from it. So the two can round differently only within MARGIN of a whole number.
enum { MARGIN = 384, BIN_BITS = 10, MOST_BINS = 1 << (20 - BIN_BITS) };
enum { ALL_RESULTS = 1 << 24, TOLERATED = ALL_RESULTS / 1000 };

int uk_qadd_bounded(const uk_map_params *p) {
  const float scales[] = {p->a_scale, p->b_scale, p->out_scale};
  for (int i = 0; i < 3; i++) // beyond these, float32 products may overflow or be flushed
    if (scales[i] < 0x1p-100f || scales[i] > 0x1p100f) return UK_QADD_DOUBLE;
  const double ratios = (double)p->a_scale / p->out_scale + (double)p->b_scale / p->out_scale;
  return ratios <= UK_SUM_MOST_RATIOS ? UK_QADD_FIXED : ratios <= 4096 ? UK_QADD_SPLIT : UK_QADD_DOUBLE;
}

static int makes_ties(double scale, double out_scale) {
  const int32_t parts = (int32_t)(scale / out_scale * 256 + 0.5);
  return parts % 256 && parts * out_scale == scale * 256;
}

void uk_qadd_keep_ties(uk_map_params *p) {
  const float ratios[] = {p->a_scale / p->out_scale, p->b_scale / p->out_scale};
  if (ratios[0] + ratios[1] > UK_SUM_MOST_RATIOS || ratios[0] < 0x1p-100f || ratios[1] < 0x1p-100f) return;
  if (!makes_ties(p->a_scale, p->out_scale) && !makes_ties(p->b_scale, p->out_scale)) return;
  p->a_scale = ratios[0], p->b_scale = ratios[1], p->out_scale = 1;
}

static int32_t saturated(int32_t x) { return x < 0 ? 0 : x > 255 ? 255 : x; }

// For operands x and y steps from their zero points: 0 if `fixed` is float32's result, else the
// largest share of the results that they can make up. Of values that grow rarer away from the
// zero point, at most 1 / (|x| + 1) lie x steps from it.
static int32_t share_astray(const uk_map_params *p, int32_t out_zero, int32_t x, int32_t y, int32_t fixed) {
  const float steps = ((float)x * p->a_scale + (float)y * p->b_scale) / p->out_scale;
  const float shifted = steps + 0x1.8p23f; // rounds half to even
  const int32_t rounded = (int32_t)(shifted - 0x1.8p23f) + out_zero;
  if (saturated(rounded) == saturated(fixed)) return 0;
  const double between = (rounded + fixed) / 2.0 - out_zero;
  if ((double)x * p->a_scale + (double)y * p->b_scale == between * p->out_scale) return ALL_RESULTS;
  return ALL_RESULTS / ((abs(x) + 1) * (abs(y) + 1));
}

// Decides on all 65,536 pairs, but visits only those near a tie: b's values are binned by the
// fraction that they add, and each a looks in the bins that would bring it to a whole number.
static int fixed_agrees(const uk_map_params *p, int up) {
  const uk_fixed_sum sum = uk_to_fixed_sum(p, up);
  const int32_t last_bin = (1 << (sum.shift - BIN_BITS)) - 1;
  int16_t first[MOST_BINS], next[256];
  memset(first, -1, sizeof first);
  for (int16_t b = 0; b < 256; b++) {
    int16_t *bin = &first[b * sum.weights[1] >> BIN_BITS & last_bin];
    next[b] = *bin, *bin = b;
  }
  int32_t astray = 0;
  for (int32_t a = 0; a < 256; a++) {
    const int32_t start = a * sum.weights[0] + sum.offset;
    for (int32_t bin = (-start - MARGIN) >> BIN_BITS; bin <= (-start + MARGIN) >> BIN_BITS; bin++) {
      for (int32_t b = first[bin & last_bin]; b >= 0; b = next[b]) {
        const int32_t fixed = (start + b * sum.weights[1]) >> sum.shift;
        astray += share_astray(p, p->out_zero + up, a - up - p->a_zero, b - up - p->b_zero, fixed);
        if (astray >= TOLERATED) return 0;
      }
    }
  }
  return 1;
}

int uk_qadd_strategy(const uk_map_params *p, int is_signed) {
  const int bounded = uk_qadd_bounded(p);
  return bounded == UK_QADD_FIXED && !fixed_agrees(p, is_signed ? 128 : 0) ? UK_QADD_SPLIT : bounded;
}
