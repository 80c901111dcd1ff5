#include "counting.h"

#include <string.h>

void uk_drive_counting(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_counting_job *j = job;
  char *const output = uk_at(frame, j->output);
  (void)first, (void)last;
  for (size_t i = 0; i < j->count; i++) {
    const int64_t value = j->values ? j->values[i] : j->first + (int64_t)i * j->step;
    memcpy(output + 8 * i, &value, 8);
  }
}
