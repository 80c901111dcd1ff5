#include "product.h"

#include "quantising.h" // so that an export takes uk_widen_range along

#include <string.h>

typedef struct {
  const char *at;
  ptrdiff_t stride;
  size_t rows, columns;
} block;

// A staged block, which the next strip or task may need again.
typedef struct {
  const char *source;
  size_t count;
  block staged;
} memo;

typedef struct {
  const uk_product_job *job;
  const uk_frame *frame;
  char *bases[UK_OPERANDS];
  uk_gemm_args args;
  memo a, b[UK_PARTS];
} task;

static inline char *element(const task *t, int operand, size_t m, size_t n) {
  const uk_operand *o = &t->job->operands[operand];
  return t->bases[operand] ? t->bases[operand] + (ptrdiff_t)m * o->row + (ptrdiff_t)n * o->column
                           : NULL;
}

static inline const char *shifted(const char *p, size_t bytes) { return p ? p + bytes : NULL; }

// Leaves in `b` where the block then lies. A block that is passed whole would wait for its fields' stores.
static void move(const uk_move *m, block *b, char *to, ptrdiff_t stride, char *sums, int accumulate) {
  const size_t rows = b->rows, columns = b->columns;
  if (m->convert) {
    static const uk_map_params none;
    m->convert(rows, columns, b->at, b->stride, NULL, 0, to, stride, &none);
  } else if (m->pack) {
    const uk_pack_args args = {rows,
                               columns * m->unit,
                               b->at,
                               b->stride,
                               to,
                               m->panel ? m->panel_stride : stride,
                               m->panel * m->unit,
                               m->flip,
                               m->to_signed,
                               m->sums ? sums : NULL,
                               accumulate};
    m->pack(&args);
    if (!to) return;
  } else {
    const size_t width = m->unit > 1 ? (columns + m->unit - 1) / m->unit : columns, panel = m->panel ? m->panel : rows;
    char *out = to;
    for (size_t y = 0; y < rows; y += panel, out += m->panel_stride) {
      if (y + panel > rows) memset(out, 0, width * (size_t)stride);
      m->transpose(b->at + (ptrdiff_t)y * b->stride, out, b->stride, stride, width, uk_min(panel, rows - y));
    }
    b->rows = columns, b->columns = rows;
  }
  b->at = to, b->stride = stride;
}

// Stages `count` rows of A or columns of B, for the present block of K.
static inline const block *stage(task *t, const uk_staging *s, memo *last, const char *at, ptrdiff_t stride,
                                 ptrdiff_t depth, size_t count, size_t first_sum, int accumulate) {
  // Staging also writes sums, at `first_sum` and for this block of K. So a staged block is reused only
  // if its sums come first and cover all of K.
  const size_t k = t->args.k;
  const int reusable = !first_sum && k == t->job->args.k;
  block *const b = &last->staged;
  if (reusable && last->source == at && last->count == count) return b;
  last->source = reusable ? at : NULL, last->count = count;
  b->at = at, b->stride = s->across ? depth : stride;
  b->rows = s->across ? k : count, b->columns = s->across ? count : k;
  char *const scratch = t->frame->scratch,
              *sums = s->sums < 0 ? NULL : scratch + s->sums + 4 * first_sum;
  for (const uk_move *m = s->moves; m < s->moves + s->count; m++)
    move(m, b, m->scratch < 0 ? NULL : scratch + m->scratch, m->stride, sums, accumulate);
  return b;
}

// Copies whole groups of four bytes, and flips their top bits. Returns the end of the copy.
static inline char *centre_run(char *to, const char *from, size_t bytes) {
  typedef uint8_t vector __attribute__((vector_size(16), aligned(1), may_alias));
  typedef uint32_t group __attribute__((aligned(1), may_alias));
  if (bytes < 16) {
    for (size_t i = 0; i < bytes; i += 4) *(group *)(to + i) = *(const group *)(from + i) ^ 0x80808080;
    return to + bytes;
  }
  for (size_t i = 0; i + 16 < bytes; i += 16) *(vector *)(to + i) = *(const vector *)(from + i) ^ 0x80;
  *(vector *)(to + bytes - 16) = *(const vector *)(from + bytes - 16) ^ 0x80;
  return to + bytes;
}

// The same product, with A centred into plain rows at `to`. A row's segments become one.
static uk_gemm_args *centre(const uk_gemm_args *p, uk_gemm_args *plain, char *to, ptrdiff_t stride) {
  static const ptrdiff_t no_offset;
  const size_t run = (p->k + 3) / 4 * 4;
  *plain = *p;
  plain->a = to, plain->a_stride = stride, plain->k = run * p->segments, plain->segments = 1;
  plain->a_offsets = &no_offset, plain->a_column = 0, plain->a_width = SIZE_MAX, plain->a_jump = 0;
  const char *row = p->a;
  for (size_t i = 0, column = p->a_column; i < plain->m; i++, to += stride, row += p->a_stride) {
    char *end = to;
    for (size_t s = 0; s < p->segments; s++) end = centre_run(end, row + p->a_offsets[s], run);
    if (++column == p->a_width) column = 0, row += p->a_jump;
  }
  return plain;
}

// Whether a number is below `least` in size, but not zero. A row has `columns` bytes. `signs` has the sign bit of
// each number in four bytes, and `least` is repeated likewise.
static int has_tiny(block b, uint32_t signs, uint32_t least) {
  typedef uint32_t vector __attribute__((vector_size(16), aligned(1), may_alias));
  vector found = {0};
  if ((size_t)b.stride == b.columns) b.columns *= b.rows, b.rows = 1;
  for (size_t y = 0; b.at && y < b.rows; y++) {
    const char *row = b.at + (ptrdiff_t)y * b.stride;
    const size_t whole = b.columns & ~(size_t)15;
    vector rest = {0};
    if (whole) rest = *(const vector *)(row + b.columns - 16);
    else memcpy(&rest, row, b.columns);
    // Adding carries into the sign bit: for any size but zero, and for one of at least `least`.
#define TINY(v) ((((v) & ~signs) + ~signs) & ~(((v) & ~signs) + (signs - least)))
    for (size_t x = 0; x < whole; x += 16) found |= TINY(*(const vector *)(row + x));
    found |= TINY(rest);
#undef TINY
  }
  return ((found[0] | found[1] | found[2] | found[3]) & signs) != 0;
}

static int has_tiny_bf16(block b) { return has_tiny(b, 0x80008000, UK_LEAST_BF16 * 0x10001u); }

static int has_tiny_addend(const char *at, ptrdiff_t stride, size_t rows, size_t count) {
  return has_tiny((block){at, stride, rows, 4 * count}, 0x80000000, UK_LEAST_ADDEND);
}

static inline uk_vector along(const task *t, int operand, size_t m, size_t n) {
  const uk_operand *o = &t->job->operands[operand];
  return (uk_vector){element(t, operand, m, n), o->row + o->column};
}

static inline uk_vector column_sums(const task *t, size_t m, size_t n) {
  const ptrdiff_t staged = t->job->parts[0].b.sums;
  return staged < 0 ? along(t, UK_B_SUMS, m, n) : (uk_vector){t->frame->scratch + staged, 4};
}

static void add_excess(const task *t, char *tile, size_t m, size_t n, size_t rows, size_t columns) {
  const uk_product_job *j = t->job;
  const uk_operand a = j->operands[UK_A];
  const ptrdiff_t stride = j->tile_stride;
  for (const uk_excess *e = (const uk_excess *)uk_at(t->frame, j->excess); (size_t)e->column < n + columns; e++) {
    if ((size_t)e->column < n) continue;
    const uint8_t *from = (const uint8_t *)t->bases[UK_A] + (ptrdiff_t)m * a.row + e->k * a.depth;
    char *to = tile + 4 * ((size_t)e->column - n);
    const uint32_t value = (uint32_t)e->value;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++) *(uint32_t *)(to + i * stride) += value * from[i * a.row];
  }
}

// From a strip of sums in scratch to its place in C. The strip is `above` rows into its block.
static void write_out(const task *t, char *tile, size_t m, size_t n, size_t rows, size_t columns,
                      size_t above) {
  const uk_product_job *j = t->job;
  char *const scratch = t->frame->scratch, *c = element(t, UK_C, m, n);
  const ptrdiff_t c_stride = j->c.across ? j->operands[UK_C].column : j->operands[UK_C].row;
  if (j->finish) {
    uk_finish_args f = j->finish_args;
    f.rows = rows, f.columns = columns, f.input = tile, f.input_stride = j->tile_stride;
    f.output = j->c.count ? tile : c, f.output_stride = j->c.count ? j->tile_stride : c_stride;
    f.row_sums =
        j->a.sums < 0 ? along(t, UK_A_SUMS, m, n) : (uk_vector){scratch + j->a.sums + 4 * above, 4};
    f.column_sums = column_sums(t, m, n);
    f.row_zeros = along(t, UK_A_ZEROS, m, n), f.row_scales = along(t, UK_A_SCALES, m, n);
    f.column_zeros = along(t, UK_B_ZEROS, m, n), f.column_scales = along(t, UK_B_SCALES, m, n);
    f.bias = (uk_vector){element(t, UK_BIAS, m, n), j->operands[UK_BIAS].column};
    f.bias_stride = j->operands[UK_BIAS].row;
    if (j->real_addends) {
      f.real_bias = f.bias.at, f.bias.at = NULL;
      f.residual = element(t, UK_START, m, n), f.residual_stride = j->operands[UK_START].row;
    }
    if (j->out_zero.slot) f.zero = t->args.zero;
    if (j->out_scale.slot) memcpy(&f.out_scale, uk_at(t->frame, j->out_scale), 4);
    if (uk_at(t->frame, j->excess)) add_excess(t, tile, m, n, rows, columns);
    j->finish(&f);
    if (j->range.least) uk_widen_range(&j->range, t->frame, f.output, f.output_stride, rows, columns);
  }
  block b = {tile, j->tile_stride, rows, columns};
  for (size_t i = 0; i < j->c.count; i++) {
    const uk_move *step = &j->c.moves[i];
    const int last = i + 1 == j->c.count;
    move(step, &b, last ? c : scratch + step->scratch, last ? c_stride : step->stride, NULL, 0);
  }
  uk_lap(t->frame, UK_PHASE_C);
}

static const char *column_terms(const task *t, size_t m, size_t n, size_t columns) {
  const char *sums = column_sums(t, m, n).at;
  uint32_t *terms = (uint32_t *)(t->frame->scratch + t->job->terms);
  memcpy(terms, sums, 4 * columns);
  const uint32_t *zero = (const uint32_t *)uk_at(t->frame, t->job->a_zero);
  const uint32_t factor = zero ? -*zero : (uint32_t)t->job->term_factor;
  for (size_t i = 0; i < columns; i++) terms[i] *= factor;
  return (const char *)terms;
}

// One block of K, from element `k` of `segment` on, for the block of C at (m, n).
static inline void multiply(task *t, size_t m, size_t n, size_t segment, size_t k) {
  const uk_product_job *j = t->job;
  const uk_operand *a = &j->operands[UK_A], *bias = &j->operands[UK_BIAS];
  uk_gemm_args *args = &t->args, centred;
  const size_t rows = uk_min(j->m_block, j->args.m - m),
               columns = uk_min(j->n_block, j->args.n - n);
  args->k = uk_min(j->k_block, j->args.k - k);
  args->segments = uk_min(j->segment_block, j->args.segments - segment);
  args->a_offsets = j->args.a_offsets + segment;
  const int first = !k && !segment,
            last = k + args->k == j->args.k && segment + args->segments == j->args.segments;
  args->activation = last ? j->args.activation : UK_LINEAR;

  const char *b[UK_PARTS];
  int tiny_b = 0;
  size_t starts[UK_PARTS + 1] = {0}; // of each part, within the block
  for (size_t p = 0; p < j->part_count; p++) {
    const uk_part *part = &j->parts[p];
    starts[p + 1] = part->end > n ? uk_min(part->end - n, columns) : 0;
    const size_t width = starts[p + 1] - starts[p];
    if (!width) continue;
    b[p] = t->bases[UK_B] + (ptrdiff_t)(n + starts[p]) * j->operands[UK_B].column +
           (ptrdiff_t)((j->first_segment + segment) * j->k_padded + k) * part->b_depth;
    if (!part->b.count) continue;
    // The parts share one array of sums. The part at the block's first column overwrites the others'
    // sums, so their staged blocks cannot be reused.
    for (size_t other = 0; part->b.sums >= 0 && !starts[p] && other < j->part_count; other++)
      if (other != p) t->b[other].source = NULL;
    b[p] = stage(t, &part->b, &t->b[p], b[p], j->operands[UK_B].column, part->b_depth, width,
                 starts[p], !first)->at;
    if (j->widen.convert) {
      const size_t step = (size_t)part->b_stride, panels = (4 * width + step - 1) / step;
      tiny_b |= has_tiny_bf16((block){b[p], part->b_panel, panels, (args->k + 1) / 2 * step});
    }
    uk_lap(t->frame, UK_PHASE_B);
  }

  const char *terms = j->term_factor && last ? column_terms(t, m, n, columns) : NULL;
  for (size_t above = 0; above < rows; above += j->strip) {
    const size_t y = m + above;
    args = &t->args;
    args->m = uk_min(j->strip, rows - above);
    args->a = t->bases[UK_A] + (ptrdiff_t)y * a->row + (ptrdiff_t)k * a->depth,
    args->a_stride = a->row;
    if (args->a_jump)
      args->a += (ptrdiff_t)(y / args->a_width) * args->a_jump, args->a_column = y % args->a_width;
    if (j->a.count) {
      const block *staged = stage(t, &j->a, &t->a, args->a, a->row, a->depth, args->m, above, !first);
      args->a = staged->at, args->a_stride = staged->stride;
      uk_lap(t->frame, UK_PHASE_A);
    }
    if (j->centred_stride) {
      args = centre(args, &centred, t->frame->scratch + j->centred, j->centred_stride);
      uk_lap(t->frame, UK_PHASE_A);
    }
    char *const c = j->tile_stride ? t->frame->scratch + j->tile + (ptrdiff_t)above * j->tile_row
                                   : element(t, UK_C, y, n);
    args->c_stride = j->tile_stride ? j->tile_stride : j->operands[UK_C].row;
    const char *start = !first ? c : j->real_addends ? NULL : element(t, UK_START, y, n);
    const char *biases = first && !j->finish ? element(t, UK_BIAS, y, n) : NULL,
               *scales = element(t, UK_SCALES, y, n);
    args->start_stride = first ? j->operands[UK_START].row : args->c_stride;
    args->row_bias = bias->column ? NULL : biases;
    const int exact = j->widen.convert &&
                      (tiny_b || has_tiny_bf16((block){args->a, args->a_stride, args->m, 2 * args->k}) ||
                       has_tiny_addend(biases, 0, 1, bias->column ? columns : args->m) ||
                       has_tiny_addend(start, args->start_stride, args->m, columns));
    if (exact) {
      block wide = {args->a, args->a_stride, args->m, args->k};
      move(&j->widen, &wide, t->frame->scratch + j->widen.scratch, j->widen.stride, NULL, 0);
      args->a = wide.at, args->a_stride = wide.stride;
    }
    for (size_t p = 0; p < j->part_count; p++) {
      const uk_part *part = &j->parts[p];
      if (!(args->n = starts[p + 1] - starts[p])) continue;
      const size_t skip = starts[p] * j->sum_size;
      args->b = b[p], args->b_stride = part->b_stride, args->b_panel = part->b_panel;
      args->b_flip = part->b_flip, args->b_padded = part->b_padded;
      args->start = shifted(start, skip), args->scales = shifted(scales, skip);
      args->column_bias = shifted(bias->column ? biases : terms, skip);
      args->c = c + (scales ? starts[p] : skip);
      (exact ? part->exact : part->kernel)(args);
    }
    uk_lap(t->frame, UK_PHASE_MULTIPLY);
    if (last && j->tile_stride) write_out(t, c, y, n, args->m, columns, above);
    if (last && j->table.kernel)
      uk_apply_table(&j->table, element(t, UK_C, y, n), args->m, columns, j->operands[UK_C].row);
  }
}

// Whether each matrix is one call of one kernel, so that only three pointers change within a batch.
static int is_direct(const uk_product_job *j) {
  const int one_block = j->m_blocks * j->n_blocks == 1 && j->strip >= j->args.m &&
                        j->k_block >= j->args.k && j->args.segments == 1;
  const int stages = j->a.count || j->centred_stride || j->parts[0].b.count || j->tile_stride ||
                     j->term_factor || j->table.kernel || j->widen.convert;
  return j->batches && one_block && j->part_count == 1 && !stages &&
         !j->batches->stride[UK_START] && !j->batches->stride[UK_BIAS] &&
         !j->batches->stride[UK_SCALES];
}

void uk_drive_product(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_product_job *j = job;
  const int direct = last - first > 1 && is_direct(j);
  task t;
  t.job = j, t.frame = frame, t.args = j->args;
  if (j->out_zero.slot) t.args.zero = *(const int32_t *)uk_at(frame, j->out_zero);
  t.a.source = NULL;
  for (size_t p = 0; p < UK_PARTS; p++) t.b[p].source = NULL;
  for (size_t index = first; index < last; index++) {
    size_t rest = index;
    const size_t m = uk_split(&rest, j->m_blocks) * j->m_block,
                 n = uk_split(&rest, j->n_blocks) * j->n_block;
    for (size_t o = 0; o < j->operand_count; o++) t.bases[o] = uk_at(frame, j->operands[o].ref);
    for (const uk_batch *batch = j->batches; rest; batch++) {
      const ptrdiff_t at = (ptrdiff_t)uk_split(&rest, batch->count);
      for (size_t o = 0; o < j->operand_count; o++)
        if (batch->stride[o]) t.bases[o] += at * batch->stride[o];
    }
    for (size_t segment = 0; segment < j->args.segments; segment += j->segment_block) {
      size_t k = 0;
      do multiply(&t, m, n, segment, k);
      while ((k += j->k_block) < j->args.k);
    }
    if (!direct) continue;
    const ptrdiff_t *stride = j->batches->stride;
    for (size_t more = uk_min(last - index - 1, j->batches->count - 1 - index % j->batches->count);
         more; more--, index++) {
      t.args.a += stride[UK_A], t.args.b += stride[UK_B], t.args.c += stride[UK_C];
      j->parts[0].kernel(&t.args);
    }
    uk_lap(frame, UK_PHASE_MULTIPLY);
  }
}
