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

static const ukern_product_table *table_for(ukern_type type) {
  const ukern_product_table *const *found = ukern_product_tables, *t;
  while ((t = *found++) && !(t->type == (type == UKERN_U8 ? UKERN_S8 : (int)type) && ukern_has(t->features))) {}
  return t;
}

static const ukern_panels *panels_of(const ukern_product_table *t, const ukern_weights *b) {
  const size_t repeats_from = t->periods * t->period, n = b->n < repeats_from ? b->n : repeats_from + b->n % t->period;
  return &t->layouts[t->layout_index[ukern_class(t->k, b->k) * (repeats_from + t->period) + n]];
}

static const ukern_variant *chosen(const ukern_variant *given, const ukern_weights *b) {
  const ukern_product_table *t = given ? NULL : table_for(b->type);
  return t ? panels_of(t, b)->variants[0] : ukern_choose(given, fit, b);
}

ukern_layout ukern_layout_of(const ukern_weights *b) {
  static const size_t sizes[] = {2, 4, 8, 1, 1, 4, 2};
  const int dot = b->variant->family[0] == 'd', integer = sizes[b->type] == 1;
  ukern_layout l;
  l.dot = dot, l.integer = integer, l.to_signed = b->type == UKERN_U8 ? 0x80 : 0, l.size = sizes[b->type];
  l.column_bytes = integer ? (b->k + 3) / 4 * 4 : b->k * l.size, l.columns = l.runs = 0, l.table = table_for(b->type);
  const ukern_panels alone = {{b->variant}}, *panels = l.table ? panels_of(l.table, b) : &alone;
  if (panels->variants[0] != b->variant) l.table = NULL, panels = &alone;
  // The first kernel takes the whole panels, and without another, a last one that is not full.
  for (size_t i = 0; i < 3 && panels->variants[i] && l.columns < b->n; i++) {
    const size_t width = dot ? 1 : panels->variants[i]->columns, fill = panels->variants[1] ? 0 : width - 1;
    const size_t columns = i ? width : (b->n + fill) / width * width;
    if (!columns) continue;
    l.columns += columns;
    l.variants[l.runs] = panels->variants[i], l.ends[l.runs++] = l.columns < b->n ? l.columns : b->n;
  }
  return l;
}

size_t ukern_pack_bytes(const ukern_variant *variant, ukern_type type, size_t k, size_t n) {
  ukern_weights w = {NULL, type, k, n, NULL};
  if (!(w.variant = chosen(variant, &w))) return 0;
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

// Packs columns [first, end) of B into panels of one width.
static void pack_panels(uk_pack_fn *pack, const ukern_weights *w, const ukern_layout *l, size_t panel, size_t first,
                        size_t end, const char *b, ptrdiff_t row_stride, ptrdiff_t column_stride) {
  char *const values = (char *)w->data, *const sums = values + l->columns * l->column_bytes;
  // The routines read dense rows, so any others are gathered first, some rows of a panel at a time.
  char gathered[GATHERED_BYTES];
  const int dense = column_stride == (ptrdiff_t)l->size;
  const size_t k = w->k, width = dense ? end - first : panel, depth = dense ? k : sizeof gathered / (panel * l->size) / 4 * 4;
  for (size_t j = first; j < end; j += width) {
    for (size_t s = 0; s < k; s += depth) {
      const size_t rows = k - s < depth ? k - s : depth, columns = end - j < width ? end - j : width;
      const char *from = b + (ptrdiff_t)s * row_stride + (ptrdiff_t)j * column_stride;
      if (!dense) gather(gathered, panel * l->size, from, row_stride, column_stride, rows, columns, l->size);
      pack(&(uk_pack_args){.rows = rows,
                           .columns = columns * l->size,
                           .input = dense ? from : gathered,
                           .input_stride = dense ? row_stride : (ptrdiff_t)(panel * l->size),
                           .output = values + j * l->column_bytes + s * panel * l->size,
                           .output_stride = (ptrdiff_t)(panel * l->column_bytes),
                           .panel = panel * l->size,
                           .flip = l->to_signed,
                           .sums = l->integer ? sums + 4 * j : NULL,
                           .accumulate = 1});
    }
  }
}

ukern_status ukern_pack(const ukern_variant *variant, ukern_type type, size_t k, size_t n,
                        const void *b, ptrdiff_t row_stride, ptrdiff_t column_stride, void *buffer,
                        ukern_weights *weights) {
  ukern_weights w = {NULL, type, k, n, buffer};
  if (!(w.variant = chosen(variant, &w))) return UKERN_NO_VARIANT;
  const ukern_layout l = ukern_layout_of(&w);
  const char *strategy = !l.integer ? "panels" : l.dot ? "rows" : "groups";
  uk_pack_fn *pack[3];
  for (size_t i = 0; i < l.runs; i++) {
    const ukern_variant *helper = ukern_helper("pack", "x8", strategy, l.integer && !l.dot ? 4 * l.variants[i]->columns : 0);
    if (!helper) return UKERN_NO_VARIANT;
    pack[i] = (uk_pack_fn *)helper->function;
  }
  char *const values = buffer, *const sums = values + l.columns * l.column_bytes;
  if (l.integer) memset(sums, 0, 4 * l.columns);
  *weights = w;

  if (l.dot) {
    gather(values, l.column_bytes, b, column_stride, row_stride, n, k, l.size);
    const uk_pack_args args = {.rows = n, .columns = k, .input = values, .sums = sums,
                               .input_stride = (ptrdiff_t)l.column_bytes, .to_signed = l.to_signed};
    if (l.integer && l.runs && k) pack[0](&args);
    return UKERN_OK;
  }
  for (size_t i = 0; i < l.runs; i++)
    pack_panels(pack[i], &w, &l, l.variants[i]->columns, i ? l.ends[i - 1] : 0, l.ends[i], b, row_stride, column_stride);
  return UKERN_OK;
}
