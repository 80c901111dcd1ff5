// Drivers for scales and zero points that are known only at run time.
#ifndef UK_QUANTISING_H
#define UK_QUANTISING_H

#include "driver.h"

// Finds the range of `count` dense floats. A task is one of `pieces` equal parts.
typedef struct {
  uk_ref input;
  size_t count, pieces;
  uk_range range;
} uk_range_job;

// ONNX's DynamicQuantizeLinear, of floats whose range has been found. Tasks are as above.
typedef struct {
  uk_range_job source;
  uk_ref output, scale, zero;
  uk_map_fn *kernel;
} uk_quantise_job;

// Dense zero points of `size` bytes, uint8 or int32, become int32 with `shift` added.
typedef struct {
  uk_ref input, output;
  size_t count, size;
  int32_t shift;
} uk_zeros;

// Makes what an 8-bit product reads of its scales and zero points, in one task.
// ratios[i] = a_scale * scales[i * step] / out_scale in float32, or at most the greatest float32.
typedef struct {
  uk_zeros zeros[3];
  uk_ref a_scale, scales, out_scale, ratios; // without an `out_scale`, that is 1
  size_t count, step;
  int refusal; // unless 0, the status for a ratio of 1 or more
} uk_quants_job;

void uk_drive_range(const void *job, const uk_frame *frame, size_t first, size_t last);
void uk_drive_quantise(const void *job, const uk_frame *frame, size_t first, size_t last);
void uk_drive_quants(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
