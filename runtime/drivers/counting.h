// Writes whole numbers that follow from free sizes, where a network computes with them as data.
#ifndef UK_COUNTING_H
#define UK_COUNTING_H

#include "driver.h"

// One task, which writes `count` dense int64: the `values` or, without any, first, first + step...
typedef struct {
  uk_ref output;
  size_t count;
  const int64_t *values;
  int64_t first, step;
} uk_counting_job;

void uk_drive_counting(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
