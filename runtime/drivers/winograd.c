#include "winograd.h"

#include <string.h>

enum { MOST_MENDED = 48 };

// A patch along one axis. The window of its result i starts at pixel i, and [first, last) of those exist.
typedef struct {
  ptrdiff_t origin; // of the first result, in the whole image
  ptrdiff_t results, tiles, first, last;
} span;

typedef struct {
  ptrdiff_t image;
  span y, x;
  size_t first_tile;
  float *norms;
} patch;

typedef struct {
  const uk_panels *part;
  size_t first, count, padded; // output channels; padded to whole panels
} slab;

typedef struct {
  const uk_winograd_job *job;
  const uk_frame *frame;
  size_t group, first_output, last_output, patch_count, tiles;
  patch patches[UK_MAX_PATCHES];
} task;

static const ptrdiff_t no_offset;

// How many of start, start + step... lie below `end`.
static ptrdiff_t below(ptrdiff_t start, ptrdiff_t step, ptrdiff_t end) {
  return start < end ? (end - start + step - 1) / step : 0;
}

static span locate(const uk_winograd_axis *a, size_t m, size_t phase, size_t block) {
  const size_t side = a->tiles * m;
  span s = {.origin = (ptrdiff_t)phase + (ptrdiff_t)(block * side) * a->dilation};
  s.results = (ptrdiff_t)uk_min((size_t)below(s.origin, a->dilation, a->output), side);
  s.tiles = below(0, (ptrdiff_t)m, s.results);
  s.last = (ptrdiff_t)uk_min((size_t)below(s.origin - a->padding, a->dilation, a->input), (size_t)s.results + 2);
  s.first = (ptrdiff_t)uk_min((size_t)below(s.origin - a->padding, a->dilation, 0), (size_t)s.last);
  return s;
}

static void start_task(task *t, size_t index) {
  const uk_winograd_job *j = t->job;
  t->first_output = uk_split(&index, j->ranges) * j->range;
  t->last_output = uk_min(t->first_output + j->range, j->outputs);
  t->group = uk_split(&index, j->groups);
  const size_t across = uk_split(&index, j->x.blocks), down = uk_split(&index, j->y.blocks);
  float *norms = (float *)(t->frame->scratch + j->norms);
  t->patch_count = t->tiles = 0;
  for (size_t i = index * j->patches; i < uk_min((index + 1) * j->patches, j->images); i++) {
    patch *p = &t->patches[t->patch_count];
    size_t rest = i;
    p->x = locate(&j->x, j->m, uk_split(&rest, uk_min((size_t)j->x.dilation, (size_t)j->x.output)), across);
    p->y = locate(&j->y, j->m, uk_split(&rest, uk_min((size_t)j->y.dilation, (size_t)j->y.output)), down);
    p->image = (ptrdiff_t)rest, p->first_tile = t->tiles, p->norms = norms;
    if (!p->y.tiles || !p->x.tiles) continue;
    t->patch_count++, t->tiles += (size_t)(p->y.tiles * p->x.tiles);
    norms += p->y.tiles * (p->x.tiles * (ptrdiff_t)j->m + 2) * 8;
  }
}

// The slab that starts at this output channel; it is empty from `end` on.
static slab slab_at(const uk_winograd_job *j, size_t first, size_t end) {
  slab s = {.part = j->parts, .first = first};
  if (first >= end) return s;
  while (s.part->end <= first) s.part++;
  s.count = uk_min(j->slab, s.part->end - first);
  s.padded = (s.count + s.part->width - 1) / s.part->width * s.part->width;
  return s;
}

static char *pixel(const task *t, const uk_images *v, ptrdiff_t image, ptrdiff_t y, ptrdiff_t x, size_t channel) {
  const ptrdiff_t offset = image * v->image + y * v->row + x * v->pixel + (ptrdiff_t)channel * v->channel;
  return uk_at(t->frame, (uk_ref){v->ref.slot, v->ref.offset + offset});
}

static void copy_floats(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, size_t count) {
  if (to_step == 4 && from_step == 4) memcpy(to, from, 4 * count);
  else for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) memcpy(to + i * to_step, from + i * from_step, 4);
}

// Copies a rectangle of one interleaved image to scratch, or back.
static void stage(const task *t, const uk_images *v, char *at, ptrdiff_t rows, ptrdiff_t columns, size_t channels,
                  int back) {
  const ptrdiff_t row = v->row * t->job->y.dilation, step = v->pixel * t->job->x.dilation;
  if (row == columns * step) columns *= rows, rows = 1;
  for (ptrdiff_t y = 0; y < rows; y++) {
    char *image = at + y * row, *staged = t->frame->scratch + v->staged + y * columns * v->pitch;
    if (v->transpose && back) v->transpose(staged, image, v->pitch, v->channel, channels, (size_t)columns);
    else if (v->transpose) v->transpose(image, staged, v->channel, v->pitch, (size_t)columns, channels);
    for (ptrdiff_t x = 0; x < columns && !v->transpose; x++) {
      if (back) copy_floats(image + x * step, v->channel, staged + x * v->pitch, 4, channels);
      else copy_floats(staged + x * v->pitch, 4, image + x * step, v->channel, channels);
    }
  }
}

static void transform_input(const task *t, const patch *p) {
  const uk_winograd_job *j = t->job;
  const uk_images *v = &j->input;
  const ptrdiff_t rows = p->y.last - p->y.first, columns = p->x.last - p->x.first;
  char *const corner = pixel(t, v, p->image, p->y.origin - j->y.padding + p->y.first * j->y.dilation,
                             p->x.origin - j->x.padding + p->x.first * j->x.dilation, t->group * j->channels);
  uk_winograd_args args = {
      .input = corner,
      .output = t->frame->scratch + j->points + (ptrdiff_t)p->first_tile * j->tile_stride,
      .channels = (ptrdiff_t)j->channels, .point_stride = j->point_stride, .tile_stride = j->tile_stride,
      .y = {p->y.tiles, p->y.first, p->y.last, v->row * j->y.dilation, 0},
      .x = {p->x.tiles, p->x.first, p->x.last, v->pixel * j->x.dilation, 0},
      .zeros = uk_at(t->frame, j->zeros), .gains = uk_at(t->frame, j->gains) + 4 * t->group * j->channels,
      .norms = p->norms};
  if (v->pitch && rows && columns) {
    stage(t, v, corner, rows, columns, j->channels, 0);
    args.input = t->frame->scratch + v->staged, args.y.stride = columns * v->pitch, args.x.stride = v->pitch;
  }
  j->to_points(&args);
}

static const char *weights_of(const task *t, slab s) {
  const uk_winograd_job *j = t->job;
  return uk_at(t->frame, j->weights) + (ptrdiff_t)t->group * j->group_stride + s.first * 36 * j->channels;
}

static char *kept_points_of(const task *t, slab s) {
  const uk_winograd_job *j = t->job;
  const size_t before = t->group * (size_t)j->group_stride / 9 + s.first * 4 * j->channels;
  return uk_at(t->frame, j->kept) + before * (j->m + 2) * (j->m + 2);
}

// One row of a slab's points, for `depth` channels from `k` on, as [point][panel][channel][column].
static void transform_filter(const task *t, slab s, size_t row, size_t k, size_t depth, char *to) {
  const uk_winograd_job *j = t->job;
  const size_t width = s.part->width;
  const ptrdiff_t tap = (ptrdiff_t)(4 * j->channels * width);
  uk_winograd_args args = {.channels = (ptrdiff_t)(depth * width), .point_stride = (ptrdiff_t)(4 * depth * s.padded),
                           .y = {.first = (ptrdiff_t)row, .stride = 3 * tap}, .x = {.stride = tap}};
  for (size_t n = 0; n < s.padded; n += width) {
    args.input = weights_of(t, s) + 4 * (9 * n * j->channels + k * width), args.output = to + 4 * n * depth;
    j->filter_points(&args);
  }
}

// One product for each point: the tiles' channels times the slab's.
static void multiply(const task *t, slab s) {
  const uk_winograd_job *j = t->job;
  const size_t side = j->m + 2, points = side * side, most = j->depth ? j->depth : j->channels;
  char *const scratch = t->frame->scratch;
  uk_gemm_args args = {.m = t->tiles, .n = s.padded, .segments = 1, .a_offsets = &no_offset, .a_stride = j->tile_stride,
                       .a_width = SIZE_MAX, .b_stride = (ptrdiff_t)(4 * s.part->width), .b_padded = 1};
  args.c_stride = args.start_stride = (ptrdiff_t)(4 * points * j->slab);
  // The filter's transform would wait for memory, so each product prefetches its share of the next slab.
  const char *next = weights_of(t, s) + 36 * j->channels * s.padded;
  for (size_t k = 0; k < j->channels; k += most) {
    args.k = uk_min(most, j->channels - k), args.b_panel = (ptrdiff_t)args.k * args.b_stride;
    args.b = j->depth ? NULL : kept_points_of(t, s);
    for (size_t point = 0; point < points; point++, args.b += 4 * args.k * s.padded) {
      if (j->depth && point % side == 0) {
        uk_lap(t->frame, UK_PHASE_MULTIPLY);
        transform_filter(t, s, point / side, k, args.k, scratch + j->filter);
        args.b = scratch + j->filter;
        uk_lap(t->frame, UK_PHASE_B);
      }
      if (j->depth && s.first + s.count < t->last_output) {
        const size_t share = 36 * args.k * s.padded / points;
        for (size_t i = 0; i < share; i += 64) __builtin_prefetch((const char *)((uintptr_t)next + i), 0, 2);
        next = (const char *)((uintptr_t)next + share);
      }
      args.a = scratch + j->points + (ptrdiff_t)point * j->point_stride + 4 * k;
      args.c = scratch + j->sums + 4 * point * j->slab, args.start = k ? args.c : NULL;
      s.part->kernel(&args);
    }
  }
}

static void transform_output(const task *t, const patch *p, slab s) {
  const uk_winograd_job *j = t->job;
  const uk_images *v = &j->output;
  const size_t channel = t->group * j->outputs + s.first, tile = 4 * (j->m + 2) * (j->m + 2) * j->slab;
  char *const corner = pixel(t, v, p->image, p->y.origin, p->x.origin, channel);
  uk_winograd_args args = {
      .input = t->frame->scratch + j->sums + p->first_tile * tile, .output = corner,
      .channels = (ptrdiff_t)s.count, .point_stride = (ptrdiff_t)(4 * j->slab), .tile_stride = (ptrdiff_t)tile,
      .y = {p->y.tiles, 0, p->y.results, v->row * j->y.dilation, j->residual.row * j->y.dilation},
      .x = {p->x.tiles, 0, p->x.results, v->pixel * j->x.dilation, j->residual.pixel * j->x.dilation},
      .bias = uk_at(t->frame, j->bias) + 4 * channel,
      .residual = pixel(t, &j->residual, p->image, p->y.origin, p->x.origin, channel),
      .activation = j->activation, .slope = j->slope, .low = j->low, .high = j->high};
  if (v->pitch)
    args.output = t->frame->scratch + v->staged, args.y.stride = p->x.results * v->pitch, args.x.stride = v->pitch;
  j->to_pixels(&args);
  if (v->pitch) stage(t, v, corner, p->y.results, p->x.results, s.count, 1);
}

// Results that the guard has turned down. Windows of zeros are a list of their own, with no taps to read.
typedef struct {
  size_t taps, count;
  struct {
    ptrdiff_t image, y, x;
  } at[MOST_MENDED];
} suspects;

// Computes them directly, in the scratch that the points and the sums no longer need.
static void mend(const task *t, suspects *list) {
  const uk_winograd_job *j = t->job;
  char *const windows = t->frame->scratch + j->points, *const sums = t->frame->scratch + j->sums, *to = windows;
  for (size_t i = 0; i < list->count; i++) {
    for (ptrdiff_t tap = 0; tap < (ptrdiff_t)list->taps; tap++, to += 4 * j->channels) {
      const ptrdiff_t y = list->at[i].y - j->y.padding + tap / 3 * j->y.dilation,
                      x = list->at[i].x - j->x.padding + tap % 3 * j->x.dilation;
      const char *from = pixel(t, &j->input, list->at[i].image, y, x, t->group * j->channels);
      if (y < 0 || y >= j->y.input || x < 0 || x >= j->x.input) memset(to, 0, 4 * j->channels);
      else copy_floats(to, 4, from, j->input.channel, j->channels);
    }
  }
  uk_gemm_args args = {.m = list->count, .k = list->taps * j->channels, .segments = 1, .a_offsets = &no_offset,
                       .a = windows, .a_stride = (ptrdiff_t)(4 * list->taps * j->channels), .a_width = SIZE_MAX,
                       .b_padded = 1, .start = j->residual.channel ? sums : NULL, .c = sums,
                       .activation = j->activation, .slope = j->slope, .low = j->low, .high = j->high};
  args.c_stride = args.start_stride = (ptrdiff_t)(4 * j->slab);
  for (slab s = slab_at(j, t->first_output, t->last_output); s.count; s = slab_at(j, s.first + s.count, t->last_output)) {
    const size_t channel = t->group * j->outputs + s.first;
    for (size_t i = 0; i < list->count && args.start; i++)
      memcpy(sums + 4 * i * j->slab, pixel(t, &j->residual, list->at[i].image, list->at[i].y, list->at[i].x, channel),
             4 * s.count);
    args.n = s.count, args.column_bias = uk_at(t->frame, j->bias) + 4 * channel, args.b = weights_of(t, s);
    args.b_stride = (ptrdiff_t)(4 * s.part->width), args.b_panel = 9 * (ptrdiff_t)j->channels * args.b_stride;
    s.part->kernel(&args);
    for (size_t i = 0; i < list->count; i++)
      copy_floats(pixel(t, &j->output, list->at[i].image, list->at[i].y, list->at[i].x, channel), j->output.channel,
                  sums + 4 * i * j->slab, 4, s.count);
  }
  list->count = 0;
}

// Of a window's norms. As unsigned bits, a NaN of either sign is the largest.
static inline float largest(const float *norms) {
  uint32_t most = 0, bits;
  for (ptrdiff_t x = 0; x < 3; x++)
    for (ptrdiff_t y = 0; y < 3; y++) memcpy(&bits, norms + 8 * x + y, 4), most = bits > most ? bits : most;
  float result;
  memcpy(&result, &most, 4);
  return result;
}

// The largest of a tile's norms, and the least of those under its results. Whole columns of eight let
// the compiler use vectors. Without their signs, floats are in the order of their bits, and NaN is last.
static inline void extremes(const float *norms, ptrdiff_t m, float *peak, float *quietest) {
  int32_t most[8] = {0}, least[8], bits[8];
  for (int y = 0; y < 8; y++) least[y] = INT32_MAX;
  for (ptrdiff_t x = 0; x < m + 2; x++) {
    memcpy(bits, norms + 8 * x, sizeof bits);
    for (int y = 0; y < 8; y++) bits[y] &= INT32_MAX, most[y] = bits[y] > most[y] ? bits[y] : most[y];
    if (x == 0 || x > m) continue;
    for (int y = 0; y < 8; y++) least[y] = bits[y] < least[y] ? bits[y] : least[y];
  }
  int32_t high = 0, low = INT32_MAX;
  for (ptrdiff_t y = 0; y < m + 2; y++) high = most[y] > high ? most[y] : high;
  for (ptrdiff_t y = 1; y <= m; y++) low = least[y] < low ? least[y] : low;
  memcpy(peak, &high, 4), memcpy(quietest, &low, 4);
}

// A tile's rounding error follows its largest pixel, and reaches all of its results. That is harmless only
// to those whose own windows hold something nearly as large.
static void guard(const task *t, const patch *p, suspects *windows, suspects *zeros) {
  const uk_winograd_job *j = t->job;
  const ptrdiff_t m = (ptrdiff_t)j->m, width = p->x.tiles * m + 2;
  for (ptrdiff_t top = 0, row = 0; top < p->y.results; top += m, row++) {
    for (ptrdiff_t left = 0; left < p->x.results; left += m) {
      const float *const tile = p->norms + (row * width + left) * 8;
      float peak, quietest;
      extremes(tile, m, &peak, &quietest);
      if (peak == 0) continue;
      const int in_range = peak >= j->least && peak <= j->most;
      const float enough = peak / j->ratio;
      if (in_range && quietest >= enough) continue;
      for (ptrdiff_t x = left; x < left + m && x < p->x.results; x++) {
        for (ptrdiff_t y = top; y < top + m && y < p->y.results; y++) {
          const float *const window = tile + 8 * (x - left) + y - top;
          if (in_range && window[8 + 1] >= enough) continue; // its centre settles it
          const float own = largest(window);
          if (in_range && own >= enough) continue;
          suspects *list = own == 0 ? zeros : windows;
          list->at[list->count].image = p->image;
          list->at[list->count].y = p->y.origin + y * j->y.dilation;
          list->at[list->count].x = p->x.origin + x * j->x.dilation;
          if (++list->count == uk_min(j->batch, MOST_MENDED)) mend(t, list);
        }
      }
    }
  }
}

void uk_drive_winograd(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_winograd_job *j = job;
  task t;
  suspects windows, zeros;
  t.job = j, t.frame = frame, windows.taps = 9, zeros.taps = windows.count = zeros.count = 0;
  for (size_t index = first; index < last; index++) {
    start_task(&t, index);
    if (!t.tiles) continue;
    const patch *const end = t.patches + t.patch_count;
    for (const patch *p = t.patches; p < end; p++) transform_input(&t, p);
    uk_lap(frame, UK_PHASE_A);
    for (slab s = slab_at(j, t.first_output, t.last_output); s.count; s = slab_at(j, s.first + s.count, t.last_output)) {
      multiply(&t, s);
      uk_lap(frame, UK_PHASE_MULTIPLY);
      for (const patch *p = t.patches; p < end; p++) transform_output(&t, p, s);
      uk_lap(frame, UK_PHASE_C);
    }
    for (const patch *p = t.patches; p < end; p++) guard(&t, p, &windows, &zeros);
    if (windows.count) mend(&t, &windows);
    if (zeros.count) mend(&t, &zeros);
    uk_lap(frame, UK_PHASE_C);
  }
}

void uk_drive_winograd_weights(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_winograd_job *j = job;
  const size_t side = j->m + 2;
  for (task t = {.job = j, .frame = frame, .group = first}; t.group < last; t.group++)
    for (slab s = slab_at(j, 0, j->outputs); s.count; s = slab_at(j, s.first + s.count, j->outputs))
      for (size_t row = 0; row < side; row++)
        transform_filter(&t, s, row, 0, j->channels, kept_points_of(&t, s) + 4 * row * side * j->channels * s.padded);
}
