#include "blockwise.h"

// In one call of the kernel, whose second pass for an activation should find its results in cache.
enum { MOST_RESULTS = 16384 };

static void decode_and_multiply(const uk_blockwise_job *j, const uk_blockwise_args *p, char *scratch) {
  static const ptrdiff_t one_run[] = {0};
  uk_blockwise_args slab = *p;
  slab.c = scratch, slab.c_stride = UK_DECODED_STRIDE;
  uk_gemm_args gemm = {
      .m = p->m, .n = p->n, .segments = 1, .a_offsets = one_run, .a_stride = p->a_stride, .a_width = p->m,
      .b = scratch, .b_stride = UK_DECODED_STRIDE, .b_panel = 4 * (ptrdiff_t)j->gemm_columns, .b_padded = 1,
      .start = p->residual, .start_stride = p->residual_stride, .column_bias = p->bias,
      .c = p->c, .c_stride = p->c_stride, .slope = p->slope, .low = p->low, .high = p->high};
  for (size_t k = 0; k < p->k; k += j->k_block) {
    gemm.k = slab.k = uk_min(j->k_block, p->k - k);
    slab.b = p->b + (ptrdiff_t)(k / j->k_block) * j->b_slab;
    if (p->zeros) slab.zeros = p->zeros + k / p->block * 16 * p->zero_size;
    j->kernel(&slab);
    gemm.a = p->a + 4 * k, gemm.activation = k + gemm.k < p->k ? UK_LINEAR : p->activation;
    j->gemm(&gemm);
    gemm.start = p->c, gemm.start_stride = p->c_stride, gemm.column_bias = NULL;
  }
}

void uk_drive_blockwise(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_blockwise_job *j = job;
  const size_t across = (j->args.n + j->n_block - 1) / j->n_block;
  const char *const bias = uk_at(frame, j->bias), *const residual = uk_at(frame, j->residual);
  uk_blockwise_args args = j->args;
  for (size_t task = first, count; task < last; task += count) {
    size_t down = task;
    const size_t along = uk_split(&down, across);
    const ptrdiff_t row = (ptrdiff_t)(down * j->m_block), column = (ptrdiff_t)(along * j->n_block);
    args.m = uk_min(j->m_block, j->args.m - (size_t)row);
    const size_t most = j->gemm ? UK_DECODED_COLUMNS / j->n_block : MOST_RESULTS / j->n_block / args.m + 1;
    count = uk_min(uk_min(last - task, across - along), most);
    args.n = uk_min(count * j->n_block, j->args.n - (size_t)column);
    args.a = uk_at(frame, j->a) + row * args.a_stride;
    args.b = uk_at(frame, j->b) + column / 16 * args.b_panel;
    args.c = uk_at(frame, j->c) + row * args.c_stride + 4 * column;
    if (args.zero_size) args.zeros = uk_at(frame, j->zeros) + column / 16 * args.zeros_panel;
    if (bias) args.bias = bias + 4 * column;
    if (residual) args.residual = residual + row * args.residual_stride + 4 * column;
    if (j->gemm) decode_and_multiply(j, &args, frame->scratch);
    else j->kernel(&args);
  }
}

void uk_drive_rounding(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_rounding_job *j = job;
  const char *input = uk_at(frame, j->input) + (ptrdiff_t)first * j->input_stride;
  char *output = uk_at(frame, j->output) + (ptrdiff_t)first * j->output_stride;
  j->kernel(last - first, j->count, input, j->input_stride, NULL, 0, output, j->output_stride, NULL);
}
