#include "indexed.h"

#include <string.h>

enum { LOCATED_ROWS = 128 };

static inline int64_t load_index(const char *at, size_t size) {
  int32_t narrow;
  int64_t wide;
  return size == 4 ? (memcpy(&narrow, at, 4), narrow) : (memcpy(&wide, at, 8), wide);
}

// Finds `count` rows of a block, as offsets from its table; or fails the run and returns 0.
// Each index is read once, so the check holds even if another thread is writing them.
static inline int locate(const uk_indexed *j, const uk_block *b, size_t first, size_t count, ptrdiff_t *offsets) {
  const ptrdiff_t table_step = j->blocks.rows.stride[1], index_step = j->blocks.rows.stride[2];
  const size_t size = j->index_size;
  for (size_t r = 0; r < count; r++) offsets[r] = (ptrdiff_t)(first + r) * table_step;
  for (size_t d = 0; d < j->depth; d++) {
    const uk_loop axis = j->axes[d];
    const char *indices = b->at[2] + (ptrdiff_t)first * index_step + (ptrdiff_t)d * axis.stride[1];
    for (size_t r = 0; r < count; r++) {
      const int64_t index = load_index(indices + (ptrdiff_t)r * index_step, size);
      const uint64_t position = (uint64_t)index + (index < 0 ? axis.count : 0);
      if (position >= axis.count) return uk_fail(b->frame, j->fault), 0;
      offsets[r] += (ptrdiff_t)position * axis.stride[0];
    }
  }
  return 1;
}

static void gather(const void *job, const uk_block *b) {
  const uk_gather_job *j = job;
  const ptrdiff_t stride = j->indexed.blocks.rows.stride[0];
  ptrdiff_t offsets[LOCATED_ROWS];
  for (size_t row = 0; row < b->rows; row += LOCATED_ROWS) {
    const size_t count = uk_min(LOCATED_ROWS, b->rows - row);
    if (!locate(&j->indexed, b, row, count, offsets)) return;
    j->kernel(count, b->columns * j->units, b->at[1], 1, offsets, sizeof *offsets,
              b->at[0] + (ptrdiff_t)row * stride, stride, NULL);
  }
}

static void scatter(const void *job, const uk_block *b) {
  const uk_scatter_job *j = job;
  const uk_blocks *g = &j->indexed.blocks;
  ptrdiff_t offset;
  for (size_t row = 0; row < b->rows && locate(&j->indexed, b, row, 1, &offset); row++) {
    char *to = b->at[1] + offset, *from = b->at[0] + (ptrdiff_t)row * g->rows.stride[0];
    if (j->kernel) j->kernel(1, b->columns, to, 0, from, 0, to, 0, &j->params);
    else memcpy(to, from, b->columns * (size_t)g->columns.stride[0]);
  }
}

void uk_drive_gather(const void *job, const uk_frame *frame, size_t first, size_t last) {
  uk_walk_blocks(job, frame, first, last, gather);
}

void uk_drive_scatter(const void *job, const uk_frame *frame, size_t first, size_t last) {
  uk_walk_blocks(job, frame, first, last, scatter);
}
