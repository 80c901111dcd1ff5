// The drivers of products with block weights, and of the rounding of their other side.
#ifndef UK_BLOCKWISE_H
#define UK_BLOCKWISE_H

#include "driver.h"

// Of decoded weights in scratch. The stride, in bytes, is an odd number of lines.
enum { UK_DECODED_COLUMNS = 128, UK_DECODED_STRIDE = 576 };

// A task is `m_block` rows by `n_block` columns, a multiple of 32. Tasks go along the rows of C.
typedef struct {
  uk_blockwise_fn *kernel;
  uk_blockwise_args args; // all but the pointers; m and n are whole
  uk_ref a, b, zeros, bias, residual, c;
  size_t m_block, n_block;
  // Unless NULL, `kernel` only decodes the weights, `k_block` rows at a time, and this multiplies.
  uk_gemm_fn *gemm;
  size_t k_block;     // in whole blocks
  size_t gemm_columns; // of its tile; they divide UK_DECODED_COLUMNS
  ptrdiff_t b_slab;   // the bytes of a panel that hold `k_block` rows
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
