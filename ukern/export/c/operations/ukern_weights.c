// Packs the right side of a product.
#include "ukern_weights.h"

#include <string.h>

enum { GATHERED_BYTES = 4 * UKERN_MOST_COLUMNS * sizeof(double) };

static ukern_fit helper_fit(const ukern_variant *v, const void *call) {
  const ukern_variant *wanted = call;
  const int same = !strcmp(v->family, wanted->family) && !strcmp(v->type, wanted->type) &&
                   !strcmp(v->strategy, wanted->strategy);
  if (!strcmp(v->strategy, "rows") && v->rows > UKERN_MOST_SUMMED_ROWS) return UKERN_UNABLE;
  return same && wanted->columns % v->columns == 0 ? UKERN_SUITED : UKERN_UNABLE;
}

const ukern_variant *ukern_helper(const char *family, const char *type, const char *strategy,
                                  size_t bytes) {
  const ukern_variant wanted = {.family = family, .type = type, .strategy = strategy, .columns = bytes};
  return ukern_choose(NULL, helper_fit, &wanted);
}

static ukern_fit fit(const ukern_variant *v, const void *call) {
  static const char *const types[] = {"f16", "f32", "f64", "u8s8", "u8s8", "", "bf16"};
  const ukern_weights *b = call;
  if ((unsigned)b->type > UKERN_BF16 || strcmp(v->type, types[b->type])) return UKERN_UNABLE;
  const int dot = !strcmp(v->family, "dot");
  if ((!dot && strcmp(v->family, "gemm")) || v->columns > UKERN_MOST_COLUMNS) return UKERN_UNABLE;
  return dot == (b->n <= 4) && v->columns < 2 * b->n + 8 * !dot ? UKERN_SUITED : UKERN_ABLE;
}

ukern_layout ukern_layout_of(const ukern_weights *b) {
  static const size_t sizes[] = {2, 4, 8, 1, 1, 4, 2};
  const int dot = !strcmp(b->variant->family, "dot"), integer = sizes[b->type] == 1;
  const size_t unit = dot ? 1 : b->variant->columns;
  return (ukern_layout){.dot = dot,
                        .integer = integer,
                        .to_signed = b->type == UKERN_U8 ? 0x80 : 0,
                        .size = sizes[b->type],
                        .columns = (b->n + unit - 1) / unit * unit,
                        .column_bytes = integer ? (b->k + 3) / 4 * 4 : b->k * sizes[b->type]};
}

size_t ukern_pack_bytes(const ukern_variant *variant, ukern_type type, size_t k, size_t n) {
  ukern_weights w = {NULL, type, k, n, NULL};
  if (!(w.variant = ukern_choose(variant, fit, &w))) return 0;
  const ukern_layout l = ukern_layout_of(&w);
  // The packing routines write sums a tile at a time.
  return l.columns * (l.column_bytes + 4 * (size_t)l.integer) + 4 * UKERN_MOST_SUMMED_ROWS;
}

// to[y][x] = the value at from + y * down + x * across.
static void gather(char *to, size_t stride, const char *from, ptrdiff_t down, ptrdiff_t across,
                   size_t rows, size_t columns, size_t size) {
  for (size_t x = 0; x < columns; x++)
    for (size_t y = 0; y < rows; y++)
      memcpy(to + y * stride + x * size, from + (ptrdiff_t)y * down + (ptrdiff_t)x * across, size);
}

ukern_status ukern_pack(const ukern_variant *variant, ukern_type type, size_t k, size_t n,
                        const void *b, ptrdiff_t row_stride, ptrdiff_t column_stride, void *buffer,
                        ukern_weights *weights) {
  ukern_weights w = {NULL, type, k, n, buffer};
  if (!(w.variant = ukern_choose(variant, fit, &w))) return UKERN_NO_VARIANT;
  const ukern_layout l = ukern_layout_of(&w);
  const size_t panel = w.variant->columns;
  const char *strategy = !l.integer ? "panels" : l.dot ? "rows" : "groups";
  const ukern_variant *helper = ukern_helper("pack", "x8", strategy, l.integer && !l.dot ? 4 * panel : 0);
  if (!helper) return UKERN_NO_VARIANT;
  uk_pack_fn *const pack = (uk_pack_fn *)helper->function;
  char *const values = buffer, *const sums = values + l.columns * l.column_bytes;
  if (l.integer) memset(sums, 0, 4 * l.columns);
  *weights = w;

  if (l.dot) {
    gather(values, l.column_bytes, b, column_stride, row_stride, n, k, l.size);
    const uk_pack_args args = {.rows = n, .columns = k, .input = values, .sums = sums,
                               .input_stride = (ptrdiff_t)l.column_bytes, .to_signed = l.to_signed};
    if (l.integer && n && k) pack(&args);
    return UKERN_OK;
  }
  // The routines read dense rows, so any others are gathered first, some rows of a panel at a time.
  char gathered[GATHERED_BYTES];
  const int dense = column_stride == (ptrdiff_t)l.size;
  const size_t width = dense ? n : panel, depth = dense ? k : sizeof gathered / (panel * l.size) / 4 * 4;
  for (size_t j = 0; j < n; j += width) {
    for (size_t s = 0; s < k; s += depth) {
      const size_t rows = k - s < depth ? k - s : depth, columns = n - j < width ? n - j : width;
      const char *from = (const char *)b + (ptrdiff_t)s * row_stride + (ptrdiff_t)j * column_stride;
      if (!dense) gather(gathered, panel * l.size, from, row_stride, column_stride, rows, columns, l.size);
      pack(&(uk_pack_args){.rows = rows,
                           .columns = columns * l.size,
                           .input = dense ? from : gathered,
                           .input_stride = dense ? row_stride : (ptrdiff_t)(panel * l.size),
                           .output = values + j * l.column_bytes + s * panel * l.size,
                           .output_stride = (ptrdiff_t)(panel * l.column_bytes),
                           .panel = panel * l.size,
                           .flip = l.to_signed,
                           .sums = l.integer ? sums + 4 * j : NULL,
                           .accumulate = 1});
    }
  }
  return UKERN_OK;
}
