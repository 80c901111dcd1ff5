// What kernels take. Strides are in bytes and may be negative; no pointer needs any alignment.
// Kernels touch no byte outside their operands, allocate nothing and hold no state.
#ifndef UK_SIGNATURES_H
#define UK_SIGNATURES_H

#include <stddef.h>
#include <stdint.h>

// output[x][y] = input[y][x] for x < width, y < height. The two must not overlap.
typedef void uk_transpose_fn(const void *input, void *output, ptrdiff_t input_stride,
                             ptrdiff_t output_stride, size_t width, size_t height);

// Where the vectors of a shuffle lie: vector i of block b starts at b * step + i * stride.
typedef struct {
  ptrdiff_t input_stride, input_step;
  ptrdiff_t output_stride, output_step;
  // [output vector][input vector][byte]: the input byte to take, or 0x80 for none.
  const uint8_t *indices;
} uk_shuffle_params;

// Rearranges the bytes within each of `blocks` blocks of (tile rows) vectors of (tile columns) bytes.
typedef void uk_shuffle_fn(const void *input, void *output, size_t blocks,
                           const uk_shuffle_params *params);

// Copies `count` elements of `size` bytes.
typedef void uk_copy_fn(const void *input, void *output, ptrdiff_t input_stride,
                        ptrdiff_t output_stride, size_t count, size_t size);

// The constants of an elementwise kernel; its template says which ones it reads.
// A quantised value stands for scale * (stored - zero).
typedef struct {
  float a_scale, b_scale, out_scale;
  int32_t a_zero, b_zero, out_zero;
  float low, high;          // the clamp, in stored values
  int a_repeats, b_repeats; // nonzero: the operand has one element per row, repeated along it
  const uint8_t *table;
} uk_map_params;

// out[r][i] = f(a[r][i], b[r][i]) for r < rows, i < count. `out` may be exactly `a` or `b`.
typedef void uk_map_fn(size_t rows, size_t count, const void *a, ptrdiff_t a_stride, const void *b,
                       ptrdiff_t b_stride, void *out, ptrdiff_t out_stride,
                       const uk_map_params *params);

// Does `count` tiles of multiply-adds, or reads `count` tiles of `data`. Writes 64 bytes at most.
typedef void uk_probe_fn(size_t count, const void *data, void *sink);

#endif
