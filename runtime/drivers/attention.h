// softmax(scale * Q K' + mask) V, a block of keys at a time, so that the scores are never held whole.
#ifndef UK_ATTENTION_H
#define UK_ATTENTION_H

#include "driver.h"

enum { UK_ATTENTION_OPERANDS = 5 }; // the result, Q, K, V and the mask

// A head's matrix. Its rows are queries, or in K and V keys.
typedef struct {
  uk_ref ref;
  ptrdiff_t row, column;
  ptrdiff_t member; // from head to head within a group; 0 for K and V, which a group shares
} uk_head;

typedef struct {
  size_t count;
  ptrdiff_t stride[UK_ATTENTION_OPERANDS];
} uk_head_loop;

// A task is one panel of a head's queries; then come the heads of a group, and then the loops.
// The driver takes adjacent tasks together where they read the same keys, which changes no bit.
typedef struct {
  uk_head operands[UK_ATTENTION_OPERANDS];
  const uk_head_loop *loops; // innermost first
  size_t loop_count, group;
  size_t bundle;                      // the program counts tasks in runs of this many
  size_t queries, keys, depth, width; // the last two are the columns of K and of V
  size_t panel, narrow_panel;         // the columns of `gemm` and of `narrow`
  int masks_columns;                  // `narrow` reads nothing past a row's last column
  size_t few;                         // with fewer queries than this, the keys lie across the lanes
  size_t run, block;                  // the most queries and keys at once; multiples of `panel` and of 16
  float scale;
  int causal;
  ptrdiff_t diagonal;          // query i then sees the keys up to i + diagonal
  int zero_masked, zero_nan;   // weights are 0, not NaN: where all scores are -inf, and where one is NaN or +inf
  uk_attention_args weighing;  // its softcap, and what the mask means
  uk_attention_fn *weigh;
  uk_gemm_fn *gemm, *narrow, *dot;
  uk_map_fn *multiply, *divide;
  uk_transpose_fn *transpose, *transpose_mask;
  uk_copy_fn *copy;
  // Where each part of the scratch starts: see ukern/steps/attention.py for their sizes.
  struct {
    size_t queries, sums, peaks, totals, scores, mask, keys, values;
  } scratch;
} uk_attention_job;

void uk_drive_attention(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
