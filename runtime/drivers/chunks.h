// Runs a whole program on each chunk of a batch, so that its tensors stay small.
#ifndef UK_CHUNKS_H
#define UK_CHUNKS_H

#include "program.h"

// A task is one chunk. The thread's scratch is the workspace of the program that it runs.
typedef struct {
  const uk_program *program;
  const uk_program *last; // for the last chunk if it is shorter, else NULL
  size_t count;
  const ptrdiff_t *strides; // from one chunk to the next, for each of the call's arrays
} uk_chunks_job;

void uk_drive_chunks(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
