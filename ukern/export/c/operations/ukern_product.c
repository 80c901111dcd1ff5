// Whole products of a row-major A and packed weights: checks, and a job for the driver.
#include <float.h>
#include <math.h>
#include <string.h>

#include "product.h"
#include "ukern_weights.h"

// Blocks that suit an L2 cache of 512 KiB or more. A block of columns is whole panels: as many as
// COLUMNS holds, or one that is wider.
enum { ROWS = 48, COLUMNS = 192, DEPTH_BYTES = 2048, INTEGER_DEPTH = 512, LINE = 64 };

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

static uk_product_job plain_job(const ukern_weights *b, ukern_layout l, size_t m, const void *a,
                                ptrdiff_t a_stride, void *c, ptrdiff_t c_stride, size_t c_size) {
  static const ptrdiff_t one_segment;
  const size_t sum_size = b->type == UKERN_F64 ? 8 : 4;
  const ptrdiff_t panel = (ptrdiff_t)b->variant->columns, column = (ptrdiff_t)l.column_bytes;
  const ptrdiff_t step = l.dot ? (ptrdiff_t)l.size : panel * (ptrdiff_t)l.size;
  const size_t columns = block_columns(b);
  return (uk_product_job){
      .args = {.m = m, .n = b->n, .k = b->k, .segments = 1, .a_offsets = &one_segment, .a_width = SIZE_MAX / 2},
      .m_block = ROWS, .m_blocks = (m + ROWS - 1) / ROWS, .strip = ROWS,
      .n_block = columns, .n_blocks = (b->n + columns - 1) / columns,
      .k_block = l.integer ? INTEGER_DEPTH : DEPTH_BYTES / sum_size, .segment_block = 1,
      .parts = {{.kernel = (uk_gemm_fn *)b->variant->function, .end = b->n, .b = {.sums = -1},
                 .b_depth = step, .b_stride = l.dot ? column : l.integer ? 4 * step : step,
                 .b_panel = panel * column, .b_flip = 0x80 - l.to_signed}},
      .part_count = 1, .a = {.sums = -1}, .sum_size = sum_size,
      .operands = {[UK_A] = at(a, a_stride, 0, l.integer ? 1 : (ptrdiff_t)sum_size),
                   [UK_B] = at(b->data, 0, column, 0),
                   [UK_C] = at(c, c_stride, (ptrdiff_t)c_size, 0)},
      .operand_count = UK_OPERANDS};
}

static ukern_status run(const uk_product_job *job, void *memory) {
  char *const slots[] = {[UK_SLOT_ABSOLUTE] = NULL};
  uk_drive_product(job, &(uk_frame){.slots = slots, .scratch = memory}, 0, job->m_blocks * job->n_blocks);
  return UKERN_OK;
}

ukern_status ukern_matmul(const ukern_weights *b, size_t m, const void *a, ptrdiff_t a_stride,
                          void *c, ptrdiff_t c_stride, const void *bias, const double *clamp) {
  const ukern_layout l = ukern_layout_of(b);
  if (l.integer || (clamp && !(clamp[0] <= clamp[1]))) return UKERN_BAD_ARGUMENT;
  const size_t size = b->type == UKERN_F64 ? 8 : 4;
  uk_product_job job = plain_job(b, l, m, a, a_stride, c, c_stride, size);
  if (bias) job.operands[UK_BIAS] = at(bias, 0, (ptrdiff_t)size, 0);
  if (clamp) job.args.activation = UK_CLAMP, job.args.low = clamp[0], job.args.high = clamp[1];
  return run(&job, NULL);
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
  uk_product_job job = plain_job(b, l, m, a, a_stride, c, c_stride, narrow ? 1 : 4);
  const uk_move move = {.pack = (uk_pack_fn *)prepare->function, .scratch = offsetof(scratch, a),
                        .stride = sizeof memory.a[0], .unit = 1, .to_signed = to_signed, .sums = 1,
                        .flip = to_signed ^ a_shift};
  if (k) job.a = (uk_staging){.moves = {move}, .count = 1, .sums = offsetof(scratch, row_sums)};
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
