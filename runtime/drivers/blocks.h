// Drivers that cut a stack of matrices into blocks and give each block to one kernel.
#ifndef UK_BLOCKS_H
#define UK_BLOCKS_H

#include "driver.h"

// One side of the matrix, cut into `blocks` pieces of `block` elements. The last takes what is left.
typedef struct {
  size_t extent, block, blocks;
  ptrdiff_t stride[3];
} uk_side;

// A task is one block. Operands are in the order output, first input, second input.
typedef struct {
  uk_ref operands[3];
  uk_side rows, columns;
  const uk_loop *loops; // around the matrix, innermost first
  size_t depth;
} uk_blocks;

#ifndef UK_CDEF
typedef struct {
  char *at[3];
  size_t rows, columns;
  const uk_frame *frame;
} uk_block;

typedef void uk_visit_fn(const void *job, const uk_block *b);

// Visits the blocks of these tasks in order, for any job that starts with its uk_blocks.
void uk_walk_blocks(const uk_blocks *job, const uk_frame *frame, size_t first, size_t last, uk_visit_fn *visit);
#endif

// Rows and columns are the input's.
typedef struct {
  uk_blocks blocks;
  uk_transpose_fn *kernel;
} uk_transpose_job;

// A row is one run of `columns.extent` elements.
typedef struct {
  uk_blocks blocks;
  uk_shuffle_fn *kernel;
  uk_shuffle_params params;
  size_t elements; // in one block of the kernel
} uk_shuffle_job;

typedef struct {
  uk_blocks blocks;
  uk_copy_fn *kernel;
  size_t size;    // of an element; if 0, the columns are bytes, and a row is one element
  uk_loop layers; // a loop within each block, for a short axis that shares its cache lines
} uk_copy_job;

typedef struct {
  uk_blocks blocks;
  uk_map_fn *kernel;
  uk_map_params params;
  // Unless NULL, one of two inputs of bytes repeats along each row. The kernel then makes the row's 256
  // possible results, and this looks them up.
  uk_map_fn *lookup;
} uk_map_job;

// A block's rows are the lines. The third operand is the weight, or without one the bias.
typedef struct {
  uk_blocks blocks;
  uk_lines_fn *kernel;
  uk_lines_args args;
  uk_ref weight, bias; // left zero where there is none
  uk_range range;      // of an output whose lines are dense
} uk_lines_job;

void uk_drive_transpose(const void *job, const uk_frame *frame, size_t first, size_t last);
void uk_drive_shuffle(const void *job, const uk_frame *frame, size_t first, size_t last);
void uk_drive_copy(const void *job, const uk_frame *frame, size_t first, size_t last);
void uk_drive_map(const void *job, const uk_frame *frame, size_t first, size_t last);
void uk_drive_lines(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
