#include "blockwise.h"

// In one call of the kernel, whose second pass for an activation should find its results in cache.
enum { MOST_RESULTS = 16384 };

void uk_drive_blockwise(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_blockwise_job *j = job;
  const size_t across = (j->args.n + UK_BLOCKWISE_COLUMNS - 1) / UK_BLOCKWISE_COLUMNS;
  const char *const bias = uk_at(frame, j->bias), *const residual = uk_at(frame, j->residual);
  uk_blockwise_args args = j->args;
  for (size_t task = first, count; task < last; task += count) {
    size_t down = task;
    const size_t along = uk_split(&down, across);
    const ptrdiff_t row = (ptrdiff_t)(down * j->m_block), column = (ptrdiff_t)along * UK_BLOCKWISE_COLUMNS;
    args.m = uk_min(j->m_block, j->args.m - (size_t)row);
    count = uk_min(uk_min(last - task, across - along), MOST_RESULTS / UK_BLOCKWISE_COLUMNS / args.m + 1);
    args.n = uk_min(count * UK_BLOCKWISE_COLUMNS, j->args.n - (size_t)column);
    args.a = uk_at(frame, j->a) + row * args.a_stride;
    args.b = uk_at(frame, j->b) + column / 16 * args.b_panel;
    args.c = uk_at(frame, j->c) + row * args.c_stride + 4 * column;
    if (args.zero_size) args.zeros = uk_at(frame, j->zeros) + column / 16 * args.zeros_panel;
    if (bias) args.bias = bias + 4 * column;
    if (residual) args.residual = residual + row * args.residual_stride + 4 * column;
    j->kernel(&args);
  }
}

void uk_drive_rounding(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_rounding_job *j = job;
  const char *input = uk_at(frame, j->input) + (ptrdiff_t)first * j->input_stride;
  char *output = uk_at(frame, j->output) + (ptrdiff_t)first * j->output_stride;
  j->kernel(last - first, j->count, input, j->input_stride, NULL, 0, output, j->output_stride, NULL);
}
