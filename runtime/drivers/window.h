// The driver of depthwise convolutions, those in narrow groups, 8-bit ones by Winograd's algorithm, and pooling.
#ifndef UK_WINDOW_H
#define UK_WINDOW_H

#include "driver.h"

// A task is a strip of rows and a block of channels of one image. The last of each takes what is left.
typedef struct {
  uk_window_fn *kernel;
  uk_window_args args; // for a whole image, without the pointers
  uk_ref input, output, weights, bias, scales, weight_zeros;
  ptrdiff_t input_stride, output_stride; // from image to image
  ptrdiff_t weight_step;                 // from channel to channel
  size_t strip, strips, channel_block, channel_blocks;
  // A dilated filter of stride 1 is a plain one on each of several interleaved images. Then `args` has
  // the plain filter's window, and a strip's height is a multiple of the spacing.
  ptrdiff_t y_spacing, x_spacing;
  uk_table table;
} uk_window_job;

void uk_drive_window(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
