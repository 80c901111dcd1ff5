#include "blocks.h"

#include "quantising.h" // so that an export takes uk_widen_range along

enum { MAX_DEPTH = 66 }; // NumPy's 64 axes, and two that the planner may add

static inline size_t length(const uk_side *side, size_t index) {
  return index + 1 < side->blocks ? side->block : side->extent - index * side->block;
}

static inline __attribute__((always_inline)) void walk(const uk_blocks *g, const uk_frame *frame,
                                                       size_t first, size_t last, uk_visit_fn *visit) {
  size_t index[MAX_DEPTH], column = 0, row = 0, rest = first;
  char *base[3];
  if (first) {
    column = rest % g->columns.blocks, rest /= g->columns.blocks;
    row = rest % g->rows.blocks, rest /= g->rows.blocks;
  }
  for (int o = 0; o < 3; o++) base[o] = uk_at(frame, g->operands[o]);
  for (size_t d = 0; d < g->depth; d++) {
    index[d] = rest % g->loops[d].count, rest /= g->loops[d].count;
    for (int o = 0; o < 3; o++) base[o] += (ptrdiff_t)index[d] * g->loops[d].stride[o];
  }

  for (size_t task = first;;) {
    const size_t y = row * g->rows.block, x = column * g->columns.block;
    uk_block b = {.rows = length(&g->rows, row), .columns = length(&g->columns, column), .frame = frame};
    for (int o = 0; o < 3; o++)
      b.at[o] = base[o] + (ptrdiff_t)y * g->rows.stride[o] + (ptrdiff_t)x * g->columns.stride[o];
    visit(g, &b);

    if (++task == last) return;
    if (++column < g->columns.blocks) continue;
    column = 0;
    if (++row < g->rows.blocks) continue;
    row = 0;
    for (size_t d = 0; d < g->depth; d++) {
      const int wraps = ++index[d] == g->loops[d].count;
      const ptrdiff_t move = wraps ? 1 - (ptrdiff_t)index[d] : 1;
      for (int o = 0; o < 3; o++) base[o] += move * g->loops[d].stride[o];
      if (!wraps) break;
      index[d] = 0;
    }
  }
}

void uk_walk_blocks(const uk_blocks *job, const uk_frame *frame, size_t first, size_t last, uk_visit_fn *visit) {
  walk(job, frame, first, last, visit);
}

static inline void transpose(const void *job, const uk_block *b) {
  const uk_transpose_job *j = job;
  const ptrdiff_t in_stride = j->blocks.rows.stride[1], out_stride = j->blocks.columns.stride[0];
  j->kernel(b->at[1], b->at[0], in_stride, out_stride, b->columns, b->rows);
}

static inline void shuffle(const void *job, const uk_block *b) {
  const uk_shuffle_job *j = job;
  const ptrdiff_t *row = j->blocks.rows.stride, *column = j->blocks.columns.stride;
  const size_t whole = b->columns / j->elements;
  const ptrdiff_t end = (ptrdiff_t)(b->columns - j->elements);
  for (ptrdiff_t r = 0; r < (ptrdiff_t)b->rows; r++) {
    char *out = b->at[0] + r * row[0], *in = b->at[1] + r * row[1];
    j->kernel(in, out, whole, &j->params);
    // A ragged end is one more block, overlapping the one before.
    if (whole * j->elements < b->columns)
      j->kernel(in + end * column[1], out + end * column[0], 1, &j->params);
  }
}

static inline void copy(const void *job, const uk_block *b) {
  const uk_copy_job *j = job;
  const ptrdiff_t *row = j->blocks.rows.stride, *column = j->blocks.columns.stride;
  const uk_copy_strides strides = {row[1], column[1], row[0], column[0]};
  const ptrdiff_t *layer = j->layers.stride;
  for (ptrdiff_t i = 0; i < (ptrdiff_t)j->layers.count; i++)
    j->kernel(b->at[1] + i * layer[1], b->at[0] + i * layer[0], b->rows, j->size ? b->columns : 1,
              j->size ? j->size : b->columns, &strides);
}

static inline void map(const void *job, const uk_block *b) {
  const uk_map_job *j = job;
  const ptrdiff_t *stride = j->blocks.rows.stride;
  j->kernel(b->rows, b->columns, b->at[1], stride[1], b->at[2], stride[2], b->at[0], stride[0],
            &j->params);
}

static void map_by_table(const void *job, const uk_block *b) {
  const uk_map_job *j = job;
  const ptrdiff_t *stride = j->blocks.rows.stride;
  const int fixed = j->params.a_repeats ? 1 : 2, varying = 3 - fixed;
  _Alignas(64) uint8_t bytes[256], table[256];
  for (int i = 0; i < 256; i++) bytes[i] = (uint8_t)i;
  const uk_map_params looking = {.table = table};
  const size_t rows = stride[fixed] ? 1 : b->rows; // that share a table
  for (ptrdiff_t r = 0; r < (ptrdiff_t)b->rows; r += (ptrdiff_t)rows) {
    const void *inputs[] = {NULL, bytes, bytes};
    inputs[fixed] = b->at[fixed] + r * stride[fixed];
    j->kernel(1, 256, inputs[1], 0, inputs[2], 0, table, 0, &j->params);
    j->lookup(rows, b->columns, b->at[varying] + r * stride[varying], stride[varying], NULL, 0,
              b->at[0] + r * stride[0], stride[0], &looking);
  }
}

// A job as one call runs it.
typedef struct {
  uk_blocks blocks;
  uk_lines_fn *kernel;
  uk_lines_args *args;
  const char *weight, *bias;
  const uk_range *range;
} lines_call;

static inline void lines(const void *call, const uk_block *b) {
  const lines_call *c = call;
  uk_lines_args *args = c->args;
  args->lines = b->rows, args->output = b->at[0], args->input = b->at[1];
  if (c->weight) args->weight = b->at[2];
  if (c->bias) args->bias = c->bias + (b->at[2] - (c->weight ? c->weight : c->bias));
  c->kernel(args);
  if (c->range->least) uk_widen_range(c->range, b->frame, b->at[0], args->output_strides.line, b->rows, args->count);
}

void uk_drive_transpose(const void *job, const uk_frame *frame, size_t first, size_t last) {
  walk(job, frame, first, last, transpose);
}

void uk_drive_shuffle(const void *job, const uk_frame *frame, size_t first, size_t last) {
  walk(job, frame, first, last, shuffle);
}

void uk_drive_copy(const void *job, const uk_frame *frame, size_t first, size_t last) {
  walk(job, frame, first, last, copy);
}

void uk_drive_map(const void *job, const uk_frame *frame, size_t first, size_t last) {
  if (((const uk_map_job *)job)->lookup) uk_walk_blocks(job, frame, first, last, map_by_table);
  else walk(job, frame, first, last, map);
}

void uk_drive_lines(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_lines_job *j = job;
  uk_lines_args args = j->args;
  const lines_call call = {j->blocks, j->kernel, &args, uk_at(frame, j->weight), uk_at(frame, j->bias), &j->range};
  walk(&call.blocks, frame, first, last, lines);
}
