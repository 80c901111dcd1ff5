// Drivers that move rows between an array and a table, at places that indices give.
#ifndef UK_INDEXED_H
#define UK_INDEXED_H

#include "blocks.h"

// The operands are the array, the table and the indices.
typedef struct {
  uk_blocks blocks;
  // One for each index of a row: the length of the table's axis, its stride, and that to the next index.
  const uk_loop *axes;
  size_t depth;
  size_t index_size; // 4 or 8 bytes, signed; a negative index counts from the end
  int fault;         // the run's status if one is out of range, in which case its row is not touched
} uk_indexed;

// From the table to the array.
typedef struct {
  uk_indexed indexed;
  uk_map_fn *kernel;
  size_t units; // the kernel's elements in one of the table's
} uk_gather_job;

// From the array to the table, row after row.
typedef struct {
  uk_indexed indexed;
  uk_map_fn *kernel; // of the old values and the new; NULL replaces them
  uk_map_params params;
} uk_scatter_job;

void uk_drive_gather(const void *job, const uk_frame *frame, size_t first, size_t last);
void uk_drive_scatter(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
