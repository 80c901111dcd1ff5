#include "window.h"

static inline char *shifted(const uk_frame *frame, uk_ref ref, ptrdiff_t bytes) {
  return uk_at(frame, (uk_ref){ref.slot, ref.offset + bytes});
}

static inline uk_slide every_nth(uk_slide s, ptrdiff_t spacing, ptrdiff_t first) {
  s.input = (s.input - first + spacing - 1) / spacing, s.input_stride *= spacing;
  s.output = (s.output - first + spacing - 1) / spacing, s.output_stride *= spacing;
  s.padding /= spacing;
  return s;
}

static void run_interleaved(const uk_window_job *j, const uk_window_args *whole) {
  uk_window_args part = *whole;
  for (ptrdiff_t y = 0; y < j->y_spacing && y < whole->y.output; y++) {
    for (ptrdiff_t x = 0; x < j->x_spacing; x++) {
      part.y = every_nth(whole->y, j->y_spacing, y), part.x = every_nth(whole->x, j->x_spacing, x);
      part.input = whole->input + y * whole->y.input_stride + x * whole->x.input_stride;
      part.output = whole->output + y * whole->y.output_stride + x * whole->x.output_stride;
      if (whole->input_ahead) { // each image prefetches its share of the next strip
        const ptrdiff_t rows = whole->y.output * (y * j->x_spacing + x), images = j->y_spacing * j->x_spacing;
        part.input_ahead = whole->input_ahead + rows * whole->y.input_stride / images - (part.input - whole->input);
        part.output_ahead = whole->output_ahead + rows * whole->y.output_stride / images - (part.output - whole->output);
      }
      j->kernel(&part);
    }
  }
}

void uk_drive_window(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_window_job *j = job;
  uk_window_args args = j->args;
  args.scratch = frame->scratch;
  for (size_t task = first; task < last; task++) {
    size_t rest = task;
    const size_t block = uk_split(&rest, j->channel_blocks), strip = uk_split(&rest, j->strips);
    const ptrdiff_t c = (ptrdiff_t)(block * j->channel_block), y = (ptrdiff_t)(strip * j->strip), image = (ptrdiff_t)rest;
    const ptrdiff_t source = (args.multiplier == 1 ? c : c / args.multiplier) * args.depth;
    args.channels = block + 1 < j->channel_blocks ? (ptrdiff_t)j->channel_block : j->args.channels - c;
    args.y.output = strip + 1 < j->strips ? (ptrdiff_t)j->strip : j->args.y.output - y;
    args.y.padding = j->args.y.padding - y * args.y.step;
    args.input = shifted(frame, j->input, image * j->input_stride + source * args.input_plane);
    args.output = shifted(frame, j->output, image * j->output_stride + y * args.y.output_stride + c * args.output_plane);
    args.weights = shifted(frame, j->weights, j->weight_step * c), args.weight_zeros = shifted(frame, j->weight_zeros, 4 * c);
    args.bias = shifted(frame, j->bias, 4 * c), args.scales = shifted(frame, j->scales, 4 * c);
    if (j->args.input_ahead) args.input_ahead = j->args.input_ahead + y * args.y.step * args.y.input_stride;
    if (j->y_spacing > 1) run_interleaved(j, &args);
    else j->kernel(&args);
    for (ptrdiff_t row = 0; j->table.kernel && row < args.y.output; row++)
      uk_apply_table(&j->table, args.output + row * args.y.output_stride, (size_t)args.x.output, (size_t)args.channels, args.x.output_stride);
  }
}
