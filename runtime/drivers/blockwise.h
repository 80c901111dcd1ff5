// The drivers of products with block weights, and of the rounding of their other side.
#ifndef UK_BLOCKWISE_H
#define UK_BLOCKWISE_H

#include "driver.h"

enum { UK_BLOCKWISE_COLUMNS = 32 };

// A task is `m_block` rows by UK_BLOCKWISE_COLUMNS columns. Tasks go along the rows of C.
typedef struct {
  uk_blockwise_fn *kernel;
  uk_blockwise_args args; // all but the pointers; m and n are whole
  uk_ref a, b, zeros, bias, residual, c;
  size_t m_block;
} uk_blockwise_job;

void uk_drive_blockwise(const void *job, const uk_frame *frame, size_t first, size_t last);

// A task is one row.
typedef struct {
  uk_map_fn *kernel;
  uk_ref input, output;
  size_t count;
  ptrdiff_t input_stride, output_stride;
} uk_rounding_job;

void uk_drive_rounding(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
