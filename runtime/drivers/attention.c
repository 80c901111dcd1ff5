// Many queries are worked on transposed: scores' = K Q' and sums' = V' weights'. The queries then lie across the
// lanes, so the softmax needs no reduction within a vector, and K and V are the products' left operands, which may
// have any strides. A few queries would leave most lanes idle, so theirs are dot products with the keys.
#include "attention.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { OUT, Q, K, V, MASK, OPERANDS };
enum {
  GRAIN = 16,        // keys are skipped in multiples of this
  MOST_PANELS = 128, // in a run
  WORTH_STAGING = 4  // panels, which then read a dense copy of each block of K and V
};

typedef struct {
  char *at;
  ptrdiff_t row, column;
} matrix;

// The heads of one group, and the scratch.
typedef struct {
  const uk_attention_job *job;
  char *first[OPERANDS];
  char *queries, *sums, *scores, *mask, *keys, *values;
  float *peaks, *totals;
} group;

static inline matrix flipped(matrix m) { return (matrix){m.at, m.column, m.row}; }

static inline matrix part(const group *g, int operand, size_t member, size_t row, size_t column) {
  const uk_head *h = &g->job->operands[operand];
  const ptrdiff_t offset = (ptrdiff_t)member * h->member + (ptrdiff_t)row * h->row + (ptrdiff_t)column * h->column;
  return (matrix){g->first[operand] + offset, h->row, h->column};
}

static void move(const uk_attention_job *j, matrix from, matrix to, size_t rows, size_t columns, int size) {
  if (!rows || !columns) return;
  uk_transpose_fn *transpose = size == 4 ? j->transpose : j->transpose_mask;
  const uk_copy_strides strides = {from.row, from.column, to.row, to.column};
  if (from.column == size && to.column == size) j->copy(from.at, to.at, rows, 1, columns * (size_t)size, &strides);
  else if (from.column == size && to.row == size) transpose(from.at, to.at, from.row, to.column, columns, rows);
  else j->copy(from.at, to.at, rows, columns, (size_t)size, &strides);
}

// A copy whose rows are dense, and `pitch` floats apart.
static matrix staged(const uk_attention_job *j, matrix from, char *room, size_t rows, size_t columns, size_t pitch) {
  const matrix to = {room, 4 * (ptrdiff_t)pitch, 4};
  if (from.row == 4 && from.column != 4) move(j, flipped(from), flipped(to), columns, rows, 4);
  else move(j, from, to, rows, columns, 4);
  return to;
}

// c = a b, or c += a b. `b` has a row for each step of k; for a dot kernel, one for each column of c.
static void product(uk_gemm_fn *kernel, size_t panel, matrix a, matrix b, matrix c, size_t m, size_t n, size_t k, int adds) {
  static const ptrdiff_t no_offset = 0;
  const uk_gemm_args args = {
      .m = m, .n = n, .k = k, .segments = 1, .a_offsets = &no_offset,
      .a = a.at, .a_stride = a.row, .a_step = a.column, .a_width = SIZE_MAX,
      .b = b.at, .b_stride = b.row, .b_panel = 4 * (ptrdiff_t)panel,
      .start = adds ? c.at : NULL, .start_stride = c.row, .c = c.at, .c_stride = c.row,
  };
  kernel(&args);
}

static inline size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

// Scales `floats` of the packed queries, and starts the softmax of `count`.
static void start(const group *g, size_t floats, size_t count) {
  static const uk_map_params by_one = {.low = -INFINITY, .high = INFINITY, .b_repeats = 1};
  const uk_attention_job *j = g->job;
  if (floats && j->scale != 1) j->multiply(1, floats, g->queries, 0, &j->scale, 0, g->queries, 0, &by_one);
  for (size_t i = 0; i < count; i++) g->peaks[i] = -FLT_MAX, g->totals[i] = 0;
}

// Makes divisors of the totals. Infinity gives what weights of 0 would: 0, or NaN where a value is not finite.
static void settle(const group *g, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!(g->totals[i] > 0) && (g->totals[i] == 0 ? g->job->zero_masked : g->job->zero_nan)) g->totals[i] = INFINITY;
}

// Points the kernel at the scores of the queries from `query` on, which have this place in the run.
static inline void aim(uk_attention_args *w, const group *g, size_t query, size_t place, size_t key) {
  const uk_attention_job *j = g->job;
  w->diagonal = j->causal ? j->diagonal + (ptrdiff_t)query - (ptrdiff_t)key : (ptrdiff_t)j->block;
  w->peaks = g->peaks + place, w->totals = g->totals + place;
  w->width = key ? j->width : 0;
}

// The weights shrink so that their total is at most 1, as a softmax's is. No sum then outgrows the values.
static inline uk_attention_args weighing(const uk_attention_job *j) {
  uk_attention_args w = j->weighing;
  while ((size_t)1 << w.shrink < j->keys) w.shrink++;
  return w;
}

// All queries of `members` heads.
static void attend_in_rows(const group *g, size_t member, size_t members) {
  static const uk_map_params by_row = {.low = -INFINITY, .high = INFINITY, .b_repeats = 1};
  const uk_attention_job *j = g->job;
  const size_t rows = members * j->queries, pitch = round_up(j->width, j->panel);
  const matrix queries = {g->queries, 4 * (ptrdiff_t)j->depth, 4}, sums = {g->sums, 4 * (ptrdiff_t)pitch, 4};
  const matrix scores = {g->scores, 4 * (ptrdiff_t)j->block, 4};
  const int narrow = j->width % j->panel != 0;
  for (size_t h = 0; h < members; h++)
    staged(j, part(g, Q, member + h, 0, 0), queries.at + 4 * h * j->queries * j->depth, j->queries, j->depth, j->depth);
  start(g, rows * j->depth, rows);

  uk_attention_args w = weighing(j);
  w.in_rows = 1, w.queries = 1, w.mask = g->mask;
  for (size_t key = 0; key < j->keys; key += j->block) {
    w.keys = uk_min(j->block, j->keys - key);
    matrix k = part(g, K, 0, key, 0), v = part(g, V, 0, key, 0);
    if (k.column != 4) k = staged(j, k, g->keys, w.keys, j->depth, j->depth);
    if (v.column != 4 || (j->width % j->narrow_panel && !j->masks_columns)) v = staged(j, v, g->values, w.keys, j->width, pitch);
    product(j->dot, 0, queries, k, scores, rows, w.keys, j->depth, 0);
    for (size_t h = 0, r = 0; h < members; h++) {
      for (size_t i = 0; i < j->queries; i++, r++) {
        if (w.mask_size) move(j, part(g, MASK, member + h, i, key), (matrix){g->mask, 0, w.mask_size}, 1, w.keys, w.mask_size);
        aim(&w, g, i, r, key);
        w.scores = scores.at + (ptrdiff_t)r * scores.row, w.sums = sums.at + (ptrdiff_t)r * sums.row;
        j->weigh(&w);
      }
    }
    product(narrow ? j->narrow : j->gemm, narrow ? j->narrow_panel : j->panel, scores, v, sums, rows, j->width, w.keys, key > 0);
  }

  settle(g, rows);
  j->divide(rows, j->width, sums.at, sums.row, g->totals, 4, sums.at, sums.row, &by_row);
  for (size_t h = 0; h < members; h++) {
    const matrix own = {sums.at + (ptrdiff_t)(h * j->queries) * sums.row, sums.row, 4};
    move(j, own, part(g, OUT, member + h, 0, 0), j->queries, j->width, 4);
  }
}

// Whether the bits in `select` of each of these dense floats are between `low` and `high`.
static inline int all_between(const char *at, size_t count, uint32_t select, uint32_t low, uint32_t high) {
  uint32_t bits, outside = 0;
  size_t i = 0;
  for (; i + GRAIN <= count; i += GRAIN) // a fixed count, which compilers vectorise
    for (size_t lane = 0; lane < GRAIN; lane++)
      memcpy(&bits, at + 4 * (i + lane), 4), outside |= (bits & select) - low > high - low;
  for (; i < count; i++) memcpy(&bits, at + 4 * i, 4), outside |= (bits & select) - low > high - low;
  return !outside;
}

// Up to 2^40. A score of such factors is finite, and far too small to undo a mask of -2^127.
static inline int is_tame(const char *at, size_t count) { return all_between(at, count, 0x7FFFFFFF, 0, 0x53800000); }

// Whether the mask lowers each of these keys' scores by 2^127 or more.
static inline int hides(const uk_attention_args *w, const char *at, size_t count) {
  if (w->mask_size == 4) return all_between(at, count, UINT32_MAX, 0xFF000000, 0xFF800000);
  if (w->true_hides) return !memchr(at, 0, count);
  static const char none[GRAIN];
  return !memcmp(at, none, count);
}

// The keys from which on these queries see none.
static size_t horizon(const group *g, size_t member, size_t query, size_t count) {
  const uk_attention_job *j = g->job;
  const uk_attention_args *w = &j->weighing;
  const ptrdiff_t seen = j->diagonal + (ptrdiff_t)(query + count);
  const size_t end = j->causal ? uk_min(round_up(seen > 0 ? (size_t)seen : 1, GRAIN), j->keys) : j->keys;
  if (!w->mask_size || j->operands[MASK].column != w->mask_size || (w->mask_size == 1 && !(w->fill <= -0x1p127f))) return end;
  size_t needed = uk_min(GRAIN, end);
  for (size_t i = j->operands[MASK].row ? count : 1; i-- && needed < end;) {
    const char *row = part(g, MASK, member, query + i, 0).at;
    size_t last = end;
    for (size_t from; last > needed; last = from) {
      from = (last - 1) / GRAIN * GRAIN;
      if (!hides(w, row + from * (size_t)w->mask_size, last - from)) break;
    }
    needed = last;
  }
  return needed;
}

// Sets the keys that each panel must read. Those after could not change its result: their weights are 0, and neither
// they nor their values hold anything that a product with 0 would keep.
static void find_ends(const group *g, size_t member, size_t query, size_t count, size_t *ends) {
  const uk_attention_job *j = g->job;
  size_t panels = 0, least = j->keys, tame = j->keys;
  for (size_t i = 0; i < count; i += j->panel, panels++) {
    size_t end = horizon(g, member, query + i, uk_min(j->panel, count - i));
    if (end < j->keys && !is_tame(g->queries + 4 * i * j->depth, j->panel * j->depth)) end = j->keys;
    ends[panels] = end, least = uk_min(least, end);
  }
  while (tame > least && j->operands[K].column == 4 && j->operands[V].column == 4 &&
         is_tame(part(g, K, 0, tame - 1, 0).at, j->depth) && is_tame(part(g, V, 0, tame - 1, 0).at, j->width))
    tame--;
  tame = uk_min(round_up(tame, GRAIN), j->keys);
  while (panels--) ends[panels] = ends[panels] > tame ? ends[panels] : tame;
}

// One panel of queries, at this place in the run, against w->keys keys from `key` on.
static void weigh_panel(const group *g, uk_attention_args *w, matrix k, matrix v_flipped, size_t member, size_t query,
                        size_t place, size_t count, size_t key) {
  const uk_attention_job *j = g->job;
  const ptrdiff_t row = 4 * (ptrdiff_t)j->panel;
  const matrix queries = {g->queries + 4 * place * j->depth, row, 4}, scores = {g->scores, row, 4};
  const matrix sums = {g->sums + 4 * place * j->width, row, 4};
  const size_t lanes = count == j->panel ? count : round_up(count, j->narrow_panel);
  uk_gemm_fn *gemm = lanes == j->panel ? j->gemm : j->narrow;
  product(gemm, j->narrow_panel, k, queries, scores, w->keys, lanes, j->depth, 0);
  if (w->mask_size) {
    const matrix mask = part(g, MASK, member, query, key), across = {g->mask, w->mask_size, w->mask_size * (ptrdiff_t)j->panel};
    w->repeats = !mask.row;
    if (mask.row) move(j, mask, across, count, w->keys, w->mask_size);
    w->mask = mask.row ? across.at : mask.at, w->mask_stride = mask.row ? across.column : mask.column;
  }
  aim(w, g, query, place, key);
  w->queries = lanes, w->scores = scores.at, w->sums = sums.at, w->stride = row;
  j->weigh(w);
  product(gemm, j->narrow_panel, v_flipped, scores, sums, j->width, lanes, w->keys, key > 0);
}

// A run of one head's queries.
static void attend_in_columns(const group *g, size_t member, size_t query, size_t count, int may_skip) {
  static const uk_map_params by_column = {.low = -INFINITY, .high = INFINITY};
  const uk_attention_job *j = g->job;
  const size_t panel = j->panel, panels = (count + panel - 1) / panel;
  const ptrdiff_t row = 4 * (ptrdiff_t)panel;
  for (size_t i = 0; i < count; i += panel) {
    char *packed = g->queries + 4 * i * j->depth;
    if (count - i < panel) memset(packed, 0, 4 * panel * j->depth);
    move(j, part(g, Q, member, query + i, 0), (matrix){packed, 4, row}, uk_min(panel, count - i), j->depth, 4);
  }
  start(g, panels * panel * j->depth, panels * panel);

  size_t ends[MOST_PANELS], end = 0;
  if (may_skip) find_ends(g, member, query, count, ends);
  for (size_t p = 0; p < panels; p++) {
    if (!may_skip) ends[p] = j->keys;
    if (ends[p] > end) end = ends[p];
  }

  uk_attention_args w = weighing(j);
  for (size_t key = 0; key < end; key += j->block) {
    const size_t keys = uk_min(j->block, end - key);
    matrix k = part(g, K, 0, key, 0), v = flipped(part(g, V, 0, key, 0));
    // A product takes a step of 0 to mean that the elements adjoin.
    if (!k.column || (panels >= WORTH_STAGING && k.row != 4 * (ptrdiff_t)j->depth)) k = staged(j, k, g->keys, keys, j->depth, j->depth);
    if (!v.column || panels >= WORTH_STAGING) v = staged(j, v, g->values, j->width, keys, j->block);
    for (size_t p = 0, i = 0; p < panels; p++, i += panel) {
      if (ends[p] <= key) continue;
      w.keys = uk_min(keys, ends[p] - key);
      weigh_panel(g, &w, k, v, member, query + i, i, uk_min(panel, count - i), key);
    }
  }

  // A query whose every key is masked may still give the skipped ones weight, so its panel is done again.
  char again[MOST_PANELS] = {0};
  settle(g, count);
  for (size_t p = 0, i = 0; p < panels; p++, i += panel) {
    const size_t n = uk_min(panel, count - i);
    char *sums = g->sums + 4 * i * j->width;
    for (size_t lane = 0; ends[p] < j->keys && lane < n; lane++) again[p] |= g->peaks[i + lane] < -0x1p126f;
    j->divide(j->width, n, sums, row, g->totals + i, 0, sums, row, &by_column);
    move(j, (matrix){sums, row, 4}, flipped(part(g, OUT, member, query + i, 0)), j->width, n, 4);
  }
  for (size_t p = 0, i = 0; p < panels; p++, i += panel)
    if (again[p]) attend_in_columns(g, member, query + i, uk_min(panel, count - i), 0);
}

void uk_drive_attention(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_attention_job *j = job;
  char *const room = frame->scratch;
  group g = {
      .job = j, .queries = room + j->scratch.queries, .sums = room + j->scratch.sums, .scores = room + j->scratch.scores,
      .mask = room + j->scratch.mask, .keys = room + j->scratch.keys, .values = room + j->scratch.values,
      .peaks = (float *)(void *)(room + j->scratch.peaks), .totals = (float *)(void *)(room + j->scratch.totals),
  };
  const size_t panels = (j->queries + j->panel - 1) / j->panel;
  first *= j->bundle, last *= j->bundle;
  for (size_t task = first, taken; task < last; task += taken) {
    size_t rest = task;
    const size_t panel = uk_split(&rest, panels), member = uk_split(&rest, j->group);
    for (int o = 0; o < OPERANDS; o++) g.first[o] = uk_at(frame, j->operands[o].ref);
    for (size_t d = 0; d < j->loop_count; d++) {
      const ptrdiff_t index = (ptrdiff_t)uk_split(&rest, j->loops[d].count);
      for (int o = 0; o < OPERANDS; o++) g.first[o] += index * j->loops[d].stride[o];
    }
    if (j->queries < j->few) {
      taken = uk_min(uk_min(last - task, j->group - member), j->panel / j->queries);
      attend_in_rows(&g, member, taken);
    } else {
      const size_t left = uk_min(last - task, panels - panel), most = uk_min(j->run / j->panel, MOST_PANELS);
      const size_t runs = (left + most - 1) / most, query = panel * j->panel;
      taken = (left + runs - 1) / runs;
      attend_in_columns(&g, member, query, uk_min(taken * j->panel, j->queries - query), 1);
    }
  }
}
