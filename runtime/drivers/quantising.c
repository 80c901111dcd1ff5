#include "quantising.h"

#include <float.h>
#include <string.h>

enum { MOST_LINES = 32, LINE = 2048 }; // in floats; both kernels then find a line in L1

// Sizes of floats are in the order of their bits, with NaN above all. So the order of the threads cannot matter.
static void raise_to(uint32_t *bound, const float *values, size_t count, float sign) {
  uint32_t most = 0, known = __atomic_load_n(bound, __ATOMIC_RELAXED);
  for (size_t i = 0; i < count; i++) {
    uint32_t bits;
    memcpy(&bits, &values[i], 4);
    if (!(values[i] * sign < 0) && (bits &= 0x7FFFFFFF) > most) most = bits;
  }
  while (most > known && !__atomic_compare_exchange_n(bound, &known, most, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}

void uk_widen_range(const uk_range *range, const uk_frame *frame, const char *at, ptrdiff_t stride, size_t rows,
                    size_t columns) {
  uint32_t *bounds = (uint32_t *)uk_at(frame, range->bounds);
  float found[MOST_LINES];
  if (stride == 4 * (ptrdiff_t)columns) columns *= rows, rows = 1;
  uk_lines_args args = {.output = (char *)found, .input_strides = {stride, 4}, .output_strides = {4, 4}};
  for (size_t y = 0; y < rows; y += MOST_LINES) {
    for (size_t x = 0; x < columns; x += LINE) {
      args.lines = uk_min(MOST_LINES, rows - y), args.count = uk_min(LINE, columns - x);
      args.input = at + (ptrdiff_t)y * stride + 4 * x;
      range->greatest(&args), raise_to(&bounds[0], found, args.lines, 1);
      range->least(&args), raise_to(&bounds[1], found, args.lines, -1);
    }
  }
}

// The first element of a piece. Threads share no cache line of the bytes.
static size_t piece_start(const uk_range_job *j, size_t piece) {
  return uk_min((j->count / j->pieces / 64 + 1) * 64 * piece, j->count);
}

void uk_drive_range(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_range_job *j = job;
  const size_t start = piece_start(j, first);
  uk_widen_range(&j->range, frame, uk_at(frame, j->input) + 4 * start, 0, 1, piece_start(j, last) - start);
}

void uk_drive_quantise(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_quantise_job *j = job;
  float bounds[2];
  memcpy(bounds, uk_at(frame, j->source.range.bounds), sizeof bounds);
  const float step = (bounds[0] + bounds[1]) / 255, scale = step == 0 ? 1 : step, below = bounds[1] / scale;
  const float shifted = (below > 255 ? 255 : below > 0 ? below : 0) + 0x1.8p23f; // rounds half to even
  const uk_map_params params = {.out_scale = scale, .out_zero = (int32_t)(shifted - 0x1.8p23f), .high = 255};
  if (!first) {
    memcpy(uk_at(frame, j->scale), &scale, 4);
    *(uint8_t *)uk_at(frame, j->zero) = (uint8_t)params.out_zero;
  }
  const size_t start = piece_start(&j->source, first), count = piece_start(&j->source, last) - start;
  if (count)
    j->kernel(1, count, uk_at(frame, j->source.input) + 4 * start, 0, NULL, 0, uk_at(frame, j->output) + start, 0, &params);
}

typedef int32_t loose_int __attribute__((aligned(1), may_alias));
typedef float loose_float __attribute__((aligned(1), may_alias));

void uk_drive_quants(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_quants_job *j = job;
  (void)first, (void)last;
  for (const uk_zeros *z = j->zeros; z < j->zeros + 3; z++) {
    const char *input = uk_at(frame, z->input);
    int32_t *output = (int32_t *)uk_at(frame, z->output);
    for (size_t i = 0, count = z->count; i < count; i++)
      output[i] = z->shift + (z->size == 1 ? (uint8_t)input[i] : ((const loose_int *)input)[i]);
  }
  if (!j->count) return;
  const loose_float *scales = (const loose_float *)uk_at(frame, j->scales),
                    *out = (const loose_float *)uk_at(frame, j->out_scale);
  const float a_scale = *(const loose_float *)uk_at(frame, j->a_scale), out_scale = out ? *out : 1;
  float *restrict ratios = (float *)uk_at(frame, j->ratios);
  const size_t count = j->count, distinct = j->step ? count : 1;
  int large = 0;
  for (size_t i = 0; i < distinct; i++) {
    const float ratio = a_scale * scales[i] / out_scale;
    ratios[i] = ratio > FLT_MAX ? FLT_MAX : ratio; // infinity would make NaN of a zero sum
    large |= ratio >= 1;
  }
  for (size_t i = distinct; i < count; i++) ratios[i] = ratios[0];
  if (large && j->refusal) uk_fail(frame, j->refusal);
}
