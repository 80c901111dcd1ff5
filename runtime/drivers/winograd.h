// The driver of 3×3 convolutions by Winograd's algorithm, with the guard that keeps outliers in their windows.
#ifndef UK_WINOGRAD_H
#define UK_WINOGRAD_H

#include "product.h"

enum { UK_MAX_PATCHES = 32 };

// A dilated filter is a plain one on each of dilation × dilation interleaved images.
typedef struct {
  ptrdiff_t input, output, padding, dilation; // pixels; the padding is that before the first
  size_t tiles, blocks;                       // in a block, and along one interleaved image
} uk_winograd_axis;

typedef struct {
  uk_ref ref;
  ptrdiff_t image, row, pixel, channel; // strides
  // Unless the pitch is 0, pixels pass through scratch, where their channels adjoin.
  ptrdiff_t staged, pitch;
  uk_transpose_fn *transpose; // for that, if the pixels of a row adjoin
} uk_images;

// The kernel for the panels of one width.
typedef struct {
  uk_gemm_fn *kernel;
  size_t width, end; // `end` is the output channel after its last
} uk_panels;

// A task is a block of tiles and a range of one group's output channels, which it takes a slab at a time.
// A block is a rectangle of tiles, the patch, from each of several interleaved images.
typedef struct {
  uk_winograd_fn *to_points, *filter_points, *to_pixels;
  size_t m; // the side of a tile
  uk_winograd_axis y, x;
  size_t images, patches; // interleaved ones in all, and in a block
  uk_images input, output, residual;
  size_t groups, channels, outputs; // the last two for one group
  size_t range, ranges, slab;
  uk_panels parts[UK_PARTS];
  // As a direct product reads them. Their points are `kept`, or else made for `depth` channels at a time.
  uk_ref weights, kept;
  ptrdiff_t group_stride; // of the weights
  size_t depth;           // 0 if the points are kept
  uk_ref bias, gains, zeros;
  int activation;
  float slope;
  float low, high;
  // The guard: a result is computed directly unless its tile's largest norm is within [least, most], and
  // at most `ratio` times its window's. That happens to up to `batch` pixels at once.
  float least, most, ratio;
  size_t batch;
  // In scratch. The input's points are [point][tile][channel], and the sums [tile][point][slab].
  ptrdiff_t points, point_stride, tile_stride, sums, filter, norms;
} uk_winograd_job;

void uk_drive_winograd(const void *job, const uk_frame *frame, size_t first, size_t last);

// Fills `kept` from `weights`. A task is a group.
typedef uk_winograd_job uk_winograd_weights_job;
void uk_drive_winograd_weights(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
