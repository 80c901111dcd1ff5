// Whole products of a row-major A and packed weights: checks, and a job for the driver.
#include <float.h>
#include <math.h>
#include <string.h>

#include "product.h"
#include "ukern_weights.h"

// Blocks for 8 bits, whose scratch must fit the stack, and for a variant that no table chose. A block of
// columns is whole panels: as many as COLUMNS holds, or one that is wider.
enum { ROWS = 24, COLUMNS = 192, DEPTH_BYTES = 2048, INTEGER_DEPTH = 512, LINE = 64 };
enum { SCRATCH_BYTES = 64 << 10 }; // the most that a table's choice stages

// An 8-bit product's scratch. The rows' lengths spread them over a cache's sets.
typedef struct {
  _Alignas(LINE) char a[ROWS][INTEGER_DEPTH + LINE];
  char sums[ROWS][4 * COLUMNS + LINE];
  int32_t row_sums[ROWS + UKERN_MOST_SUMMED_ROWS];
} scratch;

static uk_operand at(const void *p, ptrdiff_t row, ptrdiff_t column, ptrdiff_t depth) {
  return (uk_operand){.ref = {UK_SLOT_ABSOLUTE, (ptrdiff_t)p}, .row = row, .column = column, .depth = depth};
}

static size_t block_columns(const ukern_weights *b) {
  const size_t panel = b->variant->columns;
  return panel < COLUMNS ? COLUMNS / panel * panel : panel;
}

static void plain_job(uk_product_job *job, const ukern_weights *b, const ukern_layout *l, size_t m, const void *a,
                      ptrdiff_t a_stride, void *c, ptrdiff_t c_stride, size_t c_size) {
  static const ptrdiff_t one_segment;
  const size_t sum_size = b->type == UKERN_F64 ? 8 : 4;
  const ptrdiff_t column = (ptrdiff_t)l->column_bytes;
  // With a size that it knows, GCC takes a string instruction, which is slow to start.
  const volatile size_t bytes = sizeof *job;
  memset(job, 0, bytes);
  uk_gemm_args *args = &job->args;
  args->m = m, args->n = b->n, args->k = b->k, args->segments = 1, args->a_offsets = &one_segment, args->a_width = SIZE_MAX / 2;
  job->m_block = job->strip = ROWS, job->k_block = l->integer ? INTEGER_DEPTH : DEPTH_BYTES / sum_size, job->segment_block = 1;
  job->n_block = block_columns(b), job->part_count = l->runs, job->a.sums = -1, job->sum_size = sum_size;
  job->operands[UK_A] = at(a, a_stride, 0, l->integer ? 1 : (ptrdiff_t)sum_size);
  job->operands[UK_B] = at(b->data, 0, column, 0), job->operands[UK_C] = at(c, c_stride, (ptrdiff_t)c_size, 0);
  job->operand_count = l->integer ? UK_OPERANDS : UK_A_SUMS;
  for (size_t i = 0; i < l->runs; i++) {
    const ptrdiff_t panel = (ptrdiff_t)l->variants[i]->columns, step = (l->dot ? 1 : panel) * (ptrdiff_t)l->size;
    uk_part *part = &job->parts[i];
    part->kernel = (uk_gemm_fn *)l->variants[i]->function, part->end = l->ends[i], part->b.sums = -1;
    part->b_depth = step, part->b_stride = l->dot ? column : l->integer ? 4 * step : step;
    part->b_panel = panel * column, part->b_flip = 0x80 - l->to_signed, part->b_padded = !l->dot;
  }
}

static size_t pieces(size_t length, size_t block) { return length <= block ? length > 0 : (length + block - 1) / block; }

// The least multiple of `unit` that cuts a length into as few blocks as `block` does.
static size_t even(size_t length, size_t block, size_t unit) {
  return length <= block ? (length ? length : 1) : pieces(pieces(length, pieces(length, block)), unit) * unit;
}

static void follow_table(uk_product_job *job, const ukern_weights *b, const ukern_layout *l) {
  const ukern_product_table *t = l->table;
  uk_operand *const o = job->operands;
  const size_t m = job->args.m, n = b->n == 1 && o[UK_C].row == o[UK_C].column ? t->n.count : ukern_class(t->n, b->n);
  const size_t index = (ukern_class(t->m, m) * t->k.count + ukern_class(t->k, b->k)) * (t->n.count + 1) + n;
  const ukern_product_choice *c = &t->choices[t->index[index]];
  job->m_block = c->m_block, job->n_block = c->n_block, job->k_block = c->k_block, job->strip = c->strip;
  if (!l->dot) {
    job->n_block = even(b->n, c->n_block, b->variant->columns), job->k_block = even(b->k, c->k_block, 16);
    job->strip = even(m, c->strip, b->variant->rows);
    return;
  }
  uk_part *part = job->parts;
  if (c->swapped) {
    const uk_operand a = o[UK_A];
    o[UK_A] = at(b->data, o[UK_B].column, 0, part->b_depth), o[UK_B] = (uk_operand){.ref = a.ref, .column = a.row};
    o[UK_C] = (uk_operand){.ref = o[UK_C].ref, .row = o[UK_C].column, .column = o[UK_C].row};
    o[UK_BIAS].row = o[UK_BIAS].column, o[UK_BIAS].column = 0;
    job->args.m = b->n, job->args.n = part->end = m, part->b_depth = a.depth, part->b_stride = a.row;
  }
  part->kernel = c->kernel, part->b_panel = c->b_panel;
  if (c->a) job->a = *(const uk_staging *)c->a;
  if (c->b) part->b = *(const uk_staging *)c->b, part->b_stride = c->b_stride, part->b_padded = 1;
  if (c->c) job->c = *(const uk_staging *)c->c;
  job->tile = c->tile, job->tile_stride = c->tile_stride, job->tile_row = c->tile_row;
}

static ukern_status run(uk_product_job *job, void *memory) {
  char *const slots[] = {[UK_SLOT_ABSOLUTE] = NULL};
  job->m_blocks = pieces(job->args.m, job->m_block), job->n_blocks = pieces(job->args.n, job->n_block);
  uk_drive_product(job, &(uk_frame){.slots = slots, .scratch = memory}, 0, job->m_blocks * job->n_blocks);
  return UKERN_OK;
}

ukern_status ukern_matmul(const ukern_weights *b, size_t m, const void *a, ptrdiff_t a_stride,
                          void *c, ptrdiff_t c_stride, const void *bias, const double *clamp) {
  const ukern_layout l = ukern_layout_of(b);
  if (l.integer || (clamp && !(clamp[0] <= clamp[1]))) return UKERN_BAD_ARGUMENT;
  const size_t size = b->type == UKERN_F64 ? 8 : 4;
  uk_product_job job;
  plain_job(&job, b, &l, m, a, a_stride, c, c_stride, size);
  if (bias) job.operands[UK_BIAS] = at(bias, 0, (ptrdiff_t)size, 0);
  if (clamp) job.args.activation = UK_CLAMP, job.args.low = clamp[0], job.args.high = clamp[1];
  if (l.table && b->k && b->n) follow_table(&job, b, &l);
  _Alignas(LINE) char memory[SCRATCH_BYTES];
  return run(&job, memory);
}

static int is_8_bit(ukern_type type) { return type == UKERN_U8 || type == UKERN_S8; }
static int is_scale(float scale) { return scale > 0 && scale <= FLT_MAX; }

static double least(ukern_type type) {
  return type == UKERN_U8 ? 0 : type == UKERN_S8 ? -128 : type == UKERN_S32 ? INT32_MIN : -INFINITY;
}

static double most(ukern_type type) { return type == UKERN_U8 ? 255 : -least(type) - 1; }
static int holds(ukern_type type, double value) { return least(type) <= value && value <= most(type); }

// The farthest that a value can lie from its zero point.
static double reach(ukern_type type, int32_t zero) { return fmax(zero - least(type), most(type) - zero); }

static int in_range(const ukern_weights *b, const ukern_qmatmul_params *p, int scaled) {
  const ukern_type out = p->out_type;
  if (!is_8_bit(p->a_type) || !is_8_bit(b->type)) return 0;
  if (!holds(p->a_type, p->a_zero) || !holds(b->type, p->b_zero)) return 0;
  if (is_8_bit(out) ? !holds(out, p->out_zero) : out != UKERN_S32 && out != UKERN_F32) return 0;
  if (p->multiplier < 0 || p->shift < 0 || p->shift > 31 || (p->multiplier && !is_8_bit(out))) return 0;
  if (p->clamp && !(holds(out, p->clamp[0]) && holds(out, p->clamp[1]) && p->clamp[0] <= p->clamp[1])) return 0;
  const double room = INT32_MAX - (double)b->k * reach(p->a_type, p->a_zero) * reach(b->type, p->b_zero);
  const float out_scale = is_8_bit(out) ? p->out_scale : 1;
  if (room < 0 || (scaled && !(is_scale(p->a_scale) && is_scale(out_scale)))) return 0;
  for (size_t j = 0; j < b->n; j++) {
    const float scale = p->b_scales ? p->b_scales[j] : p->b_scale;
    if (scaled && !(is_scale(scale) && p->a_scale * scale / out_scale <= FLT_MAX)) return 0;
    if (!scaled && p->bias && fabs((double)p->bias[j]) > room) return 0;
  }
  return 1;
}

ukern_status ukern_qmatmul(const ukern_weights *b, size_t m, const void *a, ptrdiff_t a_stride,
                           void *c, ptrdiff_t c_stride, const ukern_qmatmul_params *p) {
  const ukern_type out = p->out_type;
  const int narrow = is_8_bit(out), scaled = out != UKERN_S32 && !p->multiplier;
  if (!in_range(b, p, scaled)) return UKERN_BAD_ARGUMENT;
  const char *result = narrow ? "u8" : scaled ? "f32" : "s32";
  const ukern_variant *finish = ukern_helper("finish", result, p->multiplier ? "fixed" : "", 0);
  const ukern_variant *prepare = ukern_helper("pack", "x8", "rows", 0);
  if (!finish || !prepare || block_columns(b) > COLUMNS) return UKERN_NO_VARIANT;

  // A kernel takes one factor as unsigned, which puts it 128 higher unless the kernel centres it.
  const ukern_layout l = ukern_layout_of(b);
  const int to_signed = p->a_type == UKERN_U8 ? 0x80 : 0, up = out == UKERN_S8 ? 128 : 0;
  const int32_t shift = strcmp(b->variant->strategy, "centred") ? 128 : 0;
  const int32_t a_shift = l.dot ? 0 : shift, b_shift = shift - a_shift, k = (int32_t)b->k;
  const int32_t a_zero = p->a_zero - to_signed + a_shift, b_zero = p->b_zero - l.to_signed + b_shift;

  scratch memory;
  uk_product_job job;
  plain_job(&job, b, &l, m, a, a_stride, c, c_stride, narrow ? 1 : 4);
  const uk_move move = {.pack = (uk_pack_fn *)prepare->function, .scratch = offsetof(scratch, a),
                        .stride = sizeof memory.a[0], .unit = 1, .to_signed = to_signed, .sums = 1,
                        .flip = to_signed ^ a_shift};
  if (k) job.a = (uk_staging){.moves = &move, .count = 1, .sums = offsetof(scratch, row_sums)};
  job.tile = offsetof(scratch, sums), job.tile_stride = job.tile_row = sizeof memory.sums[0];
  job.finish = (uk_finish_fn *)finish->function;
  job.finish_args = (uk_finish_args){
      .depth = k, .row_offset = a_shift * k, .column_offset = b_shift * k,
      .out_scale = narrow ? p->out_scale : 1, .multiplier = p->multiplier, .shift = p->shift,
      .zero = narrow ? p->out_zero + up : 0, .flip = up,
      .low = (p->clamp ? p->clamp[0] : least(out)) + up, .high = (p->clamp ? p->clamp[1] : most(out)) + up};
  job.operands[UK_BIAS] = at(p->bias, 0, 4, 0);
  job.operands[UK_B_SUMS] = at(b->data + l.columns * l.column_bytes, 0, 4, 0);
  job.operands[UK_A_ZEROS] = at(&a_zero, 0, 0, 0), job.operands[UK_B_ZEROS] = at(&b_zero, 0, 0, 0);
  job.operands[UK_A_SCALES] = at(&p->a_scale, 0, 0, 0);
  job.operands[UK_B_SCALES] = p->b_scales ? at(p->b_scales, 0, 4, 0) : at(&p->b_scale, 0, 0, 0);
  return run(&job, &memory);
}
