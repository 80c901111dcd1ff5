// The driver of ONNX's Resize along two axes: across each input row once, and then down.
#ifndef UK_RESIZE_H
#define UK_RESIZE_H

#include "driver.h"

// ONNX's coordinate_transformation_mode.
enum uk_coordinates {
  UK_HALF_PIXEL, UK_HALF_PIXEL_SYMMETRIC, UK_PYTORCH_HALF_PIXEL, UK_ALIGN_CORNERS, UK_ASYMMETRIC,
  UK_TF_HALF_PIXEL_FOR_NN, UK_TF_CROP_AND_RESIZE
};

// Its nearest_mode, or else its mode.
enum uk_sampling { UK_ROUND_PREFER_FLOOR, UK_ROUND_PREFER_CEIL, UK_FLOOR, UK_CEIL, UK_TRIANGLE, UK_CUBIC };

typedef struct {
  ptrdiff_t input, output; // pixels
  ptrdiff_t taps;
  int coordinates, sampling, antialias, exclude_outside;
  double scale;      // 0 for output / input
  double start, end; // of a crop, as fractions of the input
  double cubic_a;
} uk_resize_axis;

// A task is a strip of output rows of one image. The last takes what is left.
typedef struct {
  uk_resize_fn *across, *down;
  uk_ref input, output;
  uk_resize_axis y, x;
  uk_loop rows, columns; // only their strides, which are the output's and then the input's
  const uk_loop *loops;  // over the images, innermost first
  size_t depth, strip, strips;
  ptrdiff_t channels, element; // the latter is the bytes in one of the output's
  int copies;                  // both axes have one tap and the type stays, so the kernels copy bytes
  int32_t input_zero, zero;
  float scale;
  unsigned char fill[8]; // the element for what a crop takes from outside the input
} uk_resize_job;

// Fills [output][taps] with input pixels and their weights, and `inside` with the range of outputs
// that are not extrapolated.
void uk_resize_taps(const uk_resize_axis *axis, ptrdiff_t *pixels, float *weights, ptrdiff_t *inside);

void uk_drive_resize(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
