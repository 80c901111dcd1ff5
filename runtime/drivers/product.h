// The driver of matrix products: a stack of them, cut into blocks that fit the caches.
#ifndef UK_PRODUCT_H
#define UK_PRODUCT_H

#include "driver.h"

// Those from UK_A_SUMS on serve the finish of an 8-bit product.
enum {
  UK_A, UK_B, UK_C, UK_START, UK_BIAS, UK_SCALES,
  UK_A_SUMS, UK_B_SUMS, UK_A_ZEROS, UK_B_ZEROS, UK_A_SCALES, UK_B_SCALES, UK_OPERANDS
};
enum { UK_PARTS = 3 };
enum { UK_PHASE_A, UK_PHASE_B, UK_PHASE_MULTIPLY, UK_PHASE_C };

// Strides along M, N and K. An operand that is left at zero is NULL.
typedef struct {
  uk_ref ref;
  ptrdiff_t row, column, depth;
} uk_operand;

typedef struct {
  size_t count;
  ptrdiff_t stride[UK_OPERANDS];
} uk_batch;

// One pass over a block, into scratch. It has one of the three kernels.
typedef struct {
  uk_transpose_fn *transpose;
  uk_map_fn *convert;
  uk_pack_fn *pack;
  ptrdiff_t scratch; // negative for a pack that only sums
  ptrdiff_t stride;  // between the rows that it writes
  size_t panel;      // unless 0, it writes panels of this many columns,
  ptrdiff_t panel_stride; // which lie this far apart
  size_t unit;       // a transpose moves this many columns, a group of K, as one element;
                     // for a pack, the bytes in one column
  int flip, to_signed, sums;
} uk_move;

// How a block of an operand gets to the kernel, or a block of sums gets from it to C.
typedef struct {
  const uk_move *moves;
  size_t count;
  int across;     // in memory, the rows of the operand run along M or N, rather than K (for C: along M)
  ptrdiff_t sums; // where in scratch the moves leave their sums; negative if they make none
} uk_staging;

// The kernels that take both sides in bfloat16 flush subnormals. None can arise while every value is zero or
// at least 2^-56 and every addend zero or at least 2^-103, since each sum is then a multiple of 2^-126.
enum { UK_LEAST_BF16 = 0x2380, UK_LEAST_ADDEND = 0x0C000000 }; // their bits

// The kernel for a range of columns, and the form in which it reads B.
typedef struct {
  uk_gemm_fn *kernel;
  uk_gemm_fn *exact; // for a guarded job: takes the same B with a float32 A, and gives the same bits but flushes none
  size_t end; // the column after its last
  uk_staging b;
  ptrdiff_t b_depth, b_stride, b_panel;
  int b_flip, b_padded;
} uk_part;

// A part of a weight that the packed B leaves out, so that its sums fit int16.
typedef struct {
  int32_t column, k, value;
} uk_excess;

// A task is one block of C. It takes K a block at a time, and within that, M a strip at a time.
typedef struct {
  uk_gemm_args args; // k, segments, a_offsets, a_width, a_jump and the activation; m and n are whole
  size_t m_block, n_block, m_blocks, n_blocks, k_block, segment_block, strip;
  size_t k_padded;   // the steps of K that B holds for one segment, in elements
  size_t first_segment; // the segment of B that A's first one multiplies
  uk_part parts[UK_PARTS];
  size_t part_count;
  uk_staging a, c;
  // Unless the stride is 0, each strip of a uint8 A is copied to `centred` in scratch as int8, less 128.
  ptrdiff_t centred, centred_stride;
  // If it has a kernel, the job is guarded: a strip with tinier values than those is widened by this move,
  // for the parts' `exact` kernels. A packed B is known to have none.
  uk_move widen;
  // Unless the stride is 0, the kernel writes to scratch. Strips after the first lie `tile_row` on.
  ptrdiff_t tile, tile_stride, tile_row;
  size_t sum_size;
  // Unless 0, only A has a zero point, and the kernel corrects for it by starting each column from B's
  // column sum times this. Those terms are kept at `terms` in scratch.
  int32_t term_factor;
  ptrdiff_t terms;
  // Unless NULL, these int32 stand for minus `term_factor`, and for the result's zero point.
  uk_ref a_zero, out_zero;
  uk_ref out_scale; // likewise, a float for that of `finish_args`
  uk_ref excess; // by column, up to one past all columns; needs a finish, and an A of plain uint8 rows
  int real_addends; // UK_BIAS and UK_START are float32, and the finish adds them
  uk_range range;   // of a float32 C that the finish writes
  uk_finish_fn *finish;
  uk_finish_args finish_args;
  uk_table table; // for a C that runs along N
  uk_operand operands[UK_OPERANDS];
  size_t operand_count;
  const uk_batch *batches; // innermost first
} uk_product_job;

void uk_drive_product(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
