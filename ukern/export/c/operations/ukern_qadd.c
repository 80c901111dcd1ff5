// A whole quantised add: the checks, and the choice of arithmetic.
#include <float.h>
#include <string.h>

#include "qadd_choice.h"
#include "ukern_choice.h"

typedef struct {
  const char *type;
  int bounded, exact; // the cheapest strategy that keeps the bound, and the one with ukern.qadd's bits
} needs;

static ukern_fit fit(const ukern_variant *v, const void *call) {
  const needs *n = call;
  if (strcmp(v->family, "qadd") || strcmp(v->type, n->type)) return UKERN_UNABLE;
  const int own = !strcmp(v->strategy, "fixed")   ? UK_QADD_FIXED
                  : !strcmp(v->strategy, "split") ? UK_QADD_SPLIT
                                                  : UK_QADD_DOUBLE;
  return own == n->exact ? UKERN_SUITED : own >= n->bounded ? UKERN_ABLE : UKERN_UNABLE;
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
  uk_map_params params = {
      .a_scale = p->a_scale, .b_scale = p->b_scale, .out_scale = p->out_scale,
      .a_zero = p->a_zero,   .b_zero = p->b_zero,   .out_zero = p->out_zero,
      .low = (float)p->low,  .high = (float)p->high};
  uk_qadd_keep_ties(&params);
  needs n = {.type = p->is_signed ? "s8" : "u8", .bounded = uk_qadd_bounded(&params)};
  n.exact = variant ? n.bounded : uk_qadd_strategy(&params, p->is_signed);
  const ukern_variant *v = ukern_choose(variant, fit, &n);
  if (!v) return UKERN_NO_VARIANT;
  if (count) ((uk_map_fn *)v->function)(rows, count, a, a_stride, b, b_stride, out, out_stride, &params);
  return UKERN_OK;
}
