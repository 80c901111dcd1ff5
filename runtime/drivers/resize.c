#include "resize.h"

#include <string.h>

static inline ptrdiff_t clamped(ptrdiff_t i, ptrdiff_t count) { return i < 0 ? 0 : i < count ? i : count - 1; }

// Without libm, and safe for any value: far from the input, every tap is its edge anyway.
static inline ptrdiff_t floor_of(double x) {
  const ptrdiff_t far = PTRDIFF_MAX / 2 + 1, whole = x > (double)far ? far : x > (double)-far ? (ptrdiff_t)x : -far;
  return whole - ((double)whole > x);
}

// Output pixel i lies at (i + shift) * times / over + offset in the input.
typedef struct {
  double shift, times, over, offset;
} mapping;

static mapping mapping_of(const uk_resize_axis *a, double scale) {
  const double input = (double)a->input, output = (double)a->output, last = input - 1;
  switch (a->coordinates) {
  case UK_HALF_PIXEL_SYMMETRIC: return (mapping){0.5, 1, scale, (input - output / scale) / 2 - 0.5};
  case UK_ASYMMETRIC: return (mapping){0, 1, scale, 0};
  case UK_TF_HALF_PIXEL_FOR_NN: return (mapping){0.5, 1, scale, 0};
  case UK_ALIGN_CORNERS: return (mapping){0, last, a->output > 1 ? output - 1 : 1, 0};
  case UK_TF_CROP_AND_RESIZE:
    if (a->output == 1) return (mapping){0, 0, 1, (a->start + a->end) / 2 * last};
    return (mapping){0, (a->end - a->start) * last, output - 1, a->start * last};
  case UK_PYTORCH_HALF_PIXEL:
    if (a->output == 1) return (mapping){0, 0, 1, 0};
  }
  return (mapping){0.5, 1, scale, -0.5};
}

static ptrdiff_t nearest(int sampling, double at) {
  const double half = 0.5 + 1e-6; // a tie that was rounded is still one
  switch (sampling) {
  case UK_FLOOR: return floor_of(at);
  case UK_CEIL: return -floor_of(-at);
  case UK_ROUND_PREFER_CEIL: return floor_of(at + half);
  default: return -floor_of(half - at);
  }
}

static inline double weight_at(const uk_resize_axis *a, double distance) {
  const double d = distance < 0 ? -distance : distance;
  if (a->sampling == UK_TRIANGLE) return d < 1 ? 1 - d : 0;
  if (d < 1) return ((a->cubic_a + 2) * d - (a->cubic_a + 3)) * d * d + 1;
  return d < 2 ? a->cubic_a * (d - 1) * (d - 2) * (d - 2) : 0;
}

static void interpolate(const uk_resize_axis *a, double at, double stretch, ptrdiff_t *pixels, float *weights) {
  const ptrdiff_t before = floor_of(at), first = before + 1 - a->taps / 2;
  double total = 0;
  for (ptrdiff_t t = 0; t < a->taps; t++) {
    const ptrdiff_t pixel = first + t, held = clamped(pixel, a->input);
    weights[t] = a->exclude_outside && held != pixel ? 0 : (float)weight_at(a, ((double)pixel - at) * stretch);
    // A tap of no weight must not bring in a neighbour's NaN.
    pixels[t] = weights[t] != 0 ? held : clamped(before, a->input);
    total += weights[t];
  }
  for (ptrdiff_t t = 0; t < a->taps && total != 1 && total != 0; t++) weights[t] = (float)(weights[t] / total);
}

void uk_resize_taps(const uk_resize_axis *a, ptrdiff_t *pixels, float *weights, ptrdiff_t *inside) {
  const double scale = a->scale != 0 ? a->scale : (double)a->output / (double)a->input;
  const mapping m = mapping_of(a, scale);
  // A coordinate that is on a boundary picks the pixel that float32 gives, as in ONNX Runtime and PyTorch:
  // a file's scale of 1/3 is a little more than that. float32 cannot count along a longer axis.
  const int in_float = a->sampling < UK_TRIANGLE && a->input < 1 << 22 && a->output < 1 << 22;
  inside[0] = inside[1] = 0;
  for (ptrdiff_t i = 0; i < a->output; i++, pixels += a->taps, weights += a->taps) {
    const double rounded = (float)((double)i + m.shift) * (float)m.times / (float)m.over + (float)m.offset;
    const double at = in_float ? rounded : ((double)i + m.shift) * m.times / m.over + m.offset;
    if (a->taps == 1) *pixels = clamped(nearest(a->sampling, at), a->input), *weights = 1;
    else interpolate(a, at, a->antialias && scale < 1 ? scale : 1, pixels, weights);
    if (a->coordinates == UK_TF_CROP_AND_RESIZE && !((float)at >= 0 && (float)at <= (float)(a->input - 1))) continue;
    if (!inside[1]) inside[0] = i;
    inside[1] = i + 1;
  }
}

typedef struct {
  ptrdiff_t *offsets, inside[2];
  float *weights;
} table;

// ukern/steps/resizing.py adds up the same pieces.
static void *take(char **scratch, ptrdiff_t bytes) {
  char *const piece = *scratch;
  *scratch += (bytes + 63) / 64 * 64;
  return piece;
}

static table table_of(const uk_resize_axis *a, ptrdiff_t stride, char **scratch) {
  const ptrdiff_t count = a->output * a->taps;
  table t = {.offsets = take(scratch, 8 * count)};
  t.weights = take(scratch, 4 * count);
  uk_resize_taps(a, t.offsets, t.weights, t.inside);
  for (ptrdiff_t i = 0; i < count; i++) t.offsets[i] *= stride;
  return t;
}

static void fill(const uk_resize_job *j, char *row, ptrdiff_t first, ptrdiff_t last) {
  for (ptrdiff_t x = first; x < last; x++)
    for (ptrdiff_t c = 0; c < j->channels; c++)
      memcpy(row + x * j->columns.stride[0] + c * j->element, j->fill, (size_t)j->element);
}

// A pass down has the same taps for every pixel, so a row without gaps is one long pixel.
static void run_down(const uk_resize_job *j, uk_resize_args down) {
  if (down.output_stride == j->channels * j->element) down.channels *= down.pixels, down.pixels = 1;
  j->down(&down);
}

void uk_drive_resize(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_resize_job *j = job;
  char *scratch = frame->scratch;
  const table y = table_of(&j->y, 1, &scratch), x = table_of(&j->x, j->columns.stride[1], &scratch);
  const ptrdiff_t taps = j->y.taps, width = j->x.output, step = j->columns.stride[0];
  // Input row r, once resized across, is row r % slots of a ring, in float32.
  const ptrdiff_t slots = taps < j->y.input ? taps : j->y.input, ring_stride = (4 * width * j->channels + 63) / 64 * 64;
  ptrdiff_t *const held = take(&scratch, 8 * slots), *const places = take(&scratch, 8 * taps);
  const int direct = j->copies || (taps == 1 && j->element == 4);
  const ptrdiff_t channels = j->channels * (j->copies ? j->element : 1);
  uk_resize_args across = {
    .offsets = x.offsets, .weights = x.weights, .taps = j->x.taps, .table_step = j->x.taps, .pixels = width,
    .channels = channels, .output_stride = direct ? step : 4 * channels, .zero = j->input_zero};
  uk_resize_args down = {
    .input = scratch, .offsets = places, .taps = taps, .pixels = width, .channels = channels,
    .input_stride = direct ? step : 4 * channels, .output_stride = step, .scale = j->scale, .zero = j->zero};

  for (size_t task = first; task < last; task++) {
    size_t rest = task;
    const size_t strip = uk_split(&rest, j->strips);
    const char *input = uk_at(frame, j->input);
    char *output = uk_at(frame, j->output);
    for (size_t d = 0; d < j->depth; d++) {
      const ptrdiff_t index = (ptrdiff_t)uk_split(&rest, j->loops[d].count);
      output += index * j->loops[d].stride[0], input += index * j->loops[d].stride[1];
    }
    for (ptrdiff_t slot = 0; slot < slots; slot++) held[slot] = -1;
    const ptrdiff_t top = (ptrdiff_t)(strip * j->strip), bottom = strip + 1 < j->strips ? top + (ptrdiff_t)j->strip : j->y.output;
    for (ptrdiff_t row = top; row < bottom; row++) {
      const ptrdiff_t *const rows = y.offsets + row * taps;
      down.output = output + row * j->rows.stride[0], down.weights = y.weights + row * taps;
      if (row < y.inside[0] || row >= y.inside[1]) {
        fill(j, down.output, 0, width);
        continue;
      }
      if (!direct) {
        for (ptrdiff_t t = 0; t < taps; t++) {
          const ptrdiff_t slot = slots == 2 ? rows[t] & 1 : rows[t] % slots;
          places[t] = slot * ring_stride;
          if (held[slot] == rows[t]) continue;
          held[slot] = rows[t], across.input = input + rows[t] * j->rows.stride[1], across.output = scratch + places[t];
          j->across(&across);
        }
        run_down(j, down);
      } else if (*held == *rows) { // the row above, again
        *places = 0, down.input = down.output - j->rows.stride[0];
        run_down(j, down);
      } else {
        *held = *rows, across.input = input + *rows * j->rows.stride[1], across.output = down.output;
        j->across(&across);
      }
      fill(j, down.output, 0, x.inside[0]), fill(j, down.output, x.inside[1], width);
    }
  }
}
