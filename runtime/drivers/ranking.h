// Finds where the greatest or the least elements of each line are.
#ifndef UK_RANKING_H
#define UK_RANKING_H

#include "driver.h"

// A task is one line. Its first `wanted` positions come out as int64, in order; of equal elements the
// earlier comes first, and NaN is the greatest. Strides are the output's and then the input's.
// It needs 16 bytes of scratch for each position.
typedef struct {
  uk_ref output, input;
  uk_loop line;
  const uk_loop *loops; // over the lines, innermost first
  size_t depth, wanted;
  size_t size; // of an element
  int is_float, is_signed, least;
} uk_ranking_job;

void uk_drive_ranking(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
