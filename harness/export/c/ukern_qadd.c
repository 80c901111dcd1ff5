// A whole quantised add: the checks, and the choice of arithmetic.
#include <float.h>
#include <string.h>

#include "ukern_choice.h"

static ukern_fit fit(const ukern_variant *v, const void *call) {
  const ukern_qadd_params *p = call;
  if (strcmp(v->family, "qadd") || strcmp(v->type, p->is_signed ? "s8" : "u8")) return UKERN_UNABLE;
  // From the cheapest arithmetic up. The cheapest that keeps the bound gives ukern.qadd's bits.
  const double a = (double)p->a_scale / p->out_scale, b = (double)p->b_scale / p->out_scale;
  const int needed = a + b <= 3 ? 0 : a <= 32767 && b <= 32767 ? 1 : 2;
  const int own = !strcmp(v->strategy, "fixed") ? 0 : !strcmp(v->strategy, "split") ? 1 : 2;
  return own == needed ? UKERN_SUITED : own > needed ? UKERN_ABLE : UKERN_UNABLE;
}

static int in_range(const ukern_qadd_params *p) {
  const int32_t least = p->is_signed ? -128 : 0;
  const float scales[] = {p->a_scale, p->b_scale, p->out_scale};
  const int32_t stored[] = {p->a_zero, p->b_zero, p->out_zero, p->low, p->high};
  for (int i = 0; i < 3; i++)
    if (!(scales[i] > 0 && scales[i] <= FLT_MAX)) return 0;
  for (int i = 0; i < 5; i++)
    if (stored[i] < least || stored[i] > least + 255) return 0;
  return p->low <= p->high;
}

ukern_status ukern_qadd(const ukern_variant *variant, size_t rows, size_t count, const void *a,
                        ptrdiff_t a_stride, const void *b, ptrdiff_t b_stride, void *out,
                        ptrdiff_t out_stride, const ukern_qadd_params *p) {
  if (!in_range(p)) return UKERN_BAD_ARGUMENT;
  const ukern_variant *v = ukern_choose(variant, fit, p);
  if (!v) return UKERN_NO_VARIANT;
  const uk_map_params params = {
      .a_scale = p->a_scale, .b_scale = p->b_scale, .out_scale = p->out_scale,
      .a_zero = p->a_zero,   .b_zero = p->b_zero,   .out_zero = p->out_zero,
      .low = (float)p->low,  .high = (float)p->high};
  if (count) ((uk_map_fn *)v->function)(rows, count, a, a_stride, b, b_stride, out, out_stride, &params);
  return UKERN_OK;
}
