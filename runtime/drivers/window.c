#include "window.h"

static inline char *shifted(const uk_frame *frame, uk_ref ref, ptrdiff_t bytes) {
  return uk_at(frame, (uk_ref){ref.slot, ref.offset + bytes});
}

void uk_drive_window(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_window_job *j = job;
  uk_window_args args = j->args;
  for (size_t task = first; task < last; task++) {
    size_t rest = task;
    const size_t block = uk_split(&rest, j->channel_blocks);
    const ptrdiff_t y = (ptrdiff_t)(uk_split(&rest, j->strips) * j->strip), image = (ptrdiff_t)rest;
    const ptrdiff_t c = (ptrdiff_t)(block * j->channel_block), skip = c * (ptrdiff_t)j->size;
    args.channels = block + 1 < j->channel_blocks ? (ptrdiff_t)j->channel_block : j->args.channels - c;
    args.y.output = (ptrdiff_t)uk_min(j->strip, (size_t)(j->args.y.output - y));
    args.y.padding = j->args.y.padding - y * args.y.step;
    args.input = shifted(frame, j->input, image * j->input_stride + skip);
    args.output = shifted(frame, j->output, image * j->output_stride + y * args.y.output_stride + skip);
    args.weights = shifted(frame, j->weights, 4 * c), args.weight_zeros = shifted(frame, j->weight_zeros, 4 * c);
    args.bias = shifted(frame, j->bias, 4 * c), args.scales = shifted(frame, j->scales, 4 * c);
    j->kernel(&args);
  }
}
