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
  int streams; // nonzero: the output may bypass the caches
} uk_shuffle_params;

// Rearranges the bytes within each of `blocks` blocks of (tile rows) vectors of (tile columns) bytes.
typedef void uk_shuffle_fn(const void *input, void *output, size_t blocks,
                           const uk_shuffle_params *params);

typedef struct {
  ptrdiff_t input_row, input_column;
  ptrdiff_t output_row, output_column;
} uk_copy_strides;

// Copies a matrix of elements of `size` bytes. The two must not overlap.
typedef void uk_copy_fn(const void *input, void *output, size_t rows, size_t columns, size_t size,
                        const uk_copy_strides *strides);

// The constants of an elementwise kernel; its template says which ones it reads.
// A quantised value stands for scale * (stored - zero).
typedef struct {
  float a_scale, b_scale, out_scale;
  int32_t a_zero, b_zero, out_zero;
  float low, high;          // the clamp, in stored values
  int a_repeats, b_repeats; // nonzero: the operand has one element per row, repeated along it
  float slope;              // of an activation
  const uint8_t *table;
} uk_map_params;

// out[r][i] = f(a[r][i], b[r][i]) for r < rows, i < count. `out` may be exactly `a` or `b`.
typedef void uk_map_fn(size_t rows, size_t count, const void *a, ptrdiff_t a_stride, const void *b,
                       ptrdiff_t b_stride, void *out, ptrdiff_t out_stride,
                       const uk_map_params *params);

// From one line of an operand to the next, and from one element of a line to the next.
typedef struct {
  ptrdiff_t line, step;
} uk_line_strides;

// A function of each of `lines` lines of `count` elements; its template says which fields it reads.
// The output may be exactly the input.
typedef struct {
  size_t lines, count;
  const char *input;
  char *output;
  const char *weight, *bias; // each may be NULL
  uk_line_strides input_strides, output_strides, weight_strides; // the last are also the bias's
  size_t group;   // adjacent lines that are normalised as one
  size_t divisor; // of a sum
  float epsilon;  // added to a variance
  int centred;    // nonzero: a normalisation subtracts the mean
  int exclusive;  // nonzero: a running sum leaves out the element at hand
  int last;       // nonzero: of equal elements, the index is that of the last
} uk_lines_args;

typedef void uk_lines_fn(const uk_lines_args *args);

// A block of scores on their way to being weights; templates/attention.c.j2 has the formula and the layouts.
typedef struct {
  size_t queries, keys, width;
  int in_rows;
  char *scores, *sums;
  ptrdiff_t stride; // between the rows of both
  float *peaks, *totals; // one for each query
  const char *mask;
  ptrdiff_t mask_stride; // from key to key
  int mask_size;         // of an element: 4 for floats, 1 for booleans, and 0 if there is no mask
  int repeats, true_hides, replaces;
  float fill, softcap;
  ptrdiff_t diagonal;
  int shrink;
} uk_attention_args;

typedef void uk_attention_fn(const uk_attention_args *args);

// Kernels that sum in float32 apply any of these, and those in float64 a clamp. See templates/epilogue.j2.
// Leaky ReLU and swish take the `slope` that is beside each `activation`.
enum uk_activation {
  UK_LINEAR, UK_CLAMP, UK_LEAKY_RELU, UK_HARD_SWISH, UK_SIGMOID, UK_SILU, UK_TANH, UK_GELU, UK_GELU_TANH, UK_MISH, UK_SWISH
};

// c[i][j] = activation(start[i][j] + row_bias[i] + column_bias[j] + sum of a[i][s] * b[s][j]).
// The three addends may each be NULL, and `start` may be `c`. Each template's contract gives its layouts.
typedef struct {
  size_t m, n;
  size_t k, segments; // a row of `a` is `segments` runs of `k` elements
  const ptrdiff_t *a_offsets; // of each run, from the row
  const char *a;
  ptrdiff_t a_stride;
  ptrdiff_t a_step; // from one element of a run to the next; 0 if they adjoin. Only gemm takes another
  // For the pixels of an image: after every `a_width` rows, the next lies `a_jump` further on.
  size_t a_column, a_width;
  ptrdiff_t a_jump;
  const char *b;
  ptrdiff_t b_stride, b_panel;
  int b_padded; // its panels may be read whole
  int b_flip;   // 8-bit dot kernels XOR each byte of `b` with it
  int b_narrow; // 8-bit: 0, 1 or 2 steps of K can be summed in pairs within int16; see gemm.c.j2
  const char *start;
  ptrdiff_t start_stride;
  const char *row_bias, *column_bias;
  const char *scales; // 8-bit: unless NULL, c is uint8, round(sum * scales[j]) + zero, clamped
  char *c;
  ptrdiff_t c_stride;
  int activation;
  float slope;
  int32_t zero;
  double low, high;
} uk_gemm_args;

typedef void uk_gemm_fn(const uk_gemm_args *args);

// c[i][j] = activation(sum of a[i][s] * b[s][j] + bias[j] + residual[i][j]), in float32, where b is codes with
// a scale for each block of K: see templates/blockwise.c.j2. The addends may be NULL, and `residual` may be `c`.
typedef struct {
  size_t m, n, k;
  size_t block;     // a multiple of 16
  size_t zero_size; // of a zero point: 1, 4, or 0 if there are none
  const char *a, *b, *zeros, *bias, *residual;
  char *c;
  ptrdiff_t a_stride, b_panel, zeros_panel, residual_stride, c_stride;
  int activation;
  float slope, low, high;
} uk_blockwise_args;

typedef void uk_blockwise_fn(const uk_blockwise_args *args);

// Copies a matrix of bytes into the layout that a product reads; see the template of each strategy.
typedef struct {
  size_t rows, columns;
  const char *input;
  ptrdiff_t input_stride;
  char *output;
  ptrdiff_t output_stride; // between panels, or between rows
  size_t panel;            // columns in one
  int flip;                // 0x80 turns uint8 into int8 and back
  int to_signed;           // the flip that makes the input int8, for the sums
  char *sums;              // int32, or NULL
  int accumulate;          // add to `sums`, rather than set them
} uk_pack_args;

typedef void uk_pack_fn(const uk_pack_args *args);

// Four-byte values along one side of a matrix. A step of 0 repeats the first.
typedef struct {
  const char *at; // NULL if there are none
  ptrdiff_t step;
} uk_vector;

// From the raw sums of an 8-bit product to its result; templates/finish.c.j2 has the formula.
typedef struct {
  size_t rows, columns;
  const char *input;
  ptrdiff_t input_stride;
  char *output; // may be `input`, at the same stride
  ptrdiff_t output_stride;
  uk_vector row_sums, row_zeros, row_scales, column_sums, column_zeros, column_scales;
  uk_vector bias; // along a row
  ptrdiff_t bias_stride;
  const char *real_bias, *residual; // float32, dense along a row; each may be NULL
  ptrdiff_t residual_stride;
  int32_t depth, row_offset, column_offset;
  float out_scale;
  int32_t multiplier, shift, zero;
  int flip; // of an 8-bit result, which is computed as uint8
  int activation; // of a float32 result, after the clamp
  float slope;
  double low, high;
} uk_finish_args;

typedef void uk_finish_fn(const uk_finish_args *args);

// One side of an image, and how a window slides along it. Strides are from pixel to pixel.
typedef struct {
  ptrdiff_t input, output; // pixels
  ptrdiff_t input_stride, output_stride;
  ptrdiff_t kernel, step, dilation, padding; // the padding is that before the first pixel
  ptrdiff_t counted_before, counted_after;   // the padding that counts in an average
} uk_slide;

// Each channel of the output depends on a window of one group. Channels are contiguous, but
// for the planar kernels, where the pixels of a row are.
typedef struct {
  const char *input;
  char *output;
  ptrdiff_t channels;
  uk_slide y, x;
  const char *weights; // [tap][channel]; the templates say what a tap is
  ptrdiff_t weight_stride;
  const char *bias, *scales, *weight_zeros; // one per channel
  int activation;
  float slope;
  int32_t input_zero, zero;
  float scale, low, high;
  // Unless 0, how far ahead the next strip of rows begins. Both images are then dense and prefetched.
  ptrdiff_t input_ahead, output_ahead;
  ptrdiff_t input_plane, output_plane; // from channel to channel
  // A group's channels in the input and the output. Only grouped and qwinograd kernels take a depth above 1,
  // and only they and the planar ones a multiplier.
  ptrdiff_t depth, multiplier;
  // For qwinograd, whose template explains them.
  char *scratch;
  size_t tiles;
  ptrdiff_t point_stride;
} uk_window_args;

typedef void uk_window_fn(const uk_window_args *args);

// output[x][c] = the sum over taps t of weights[t] * input[x][c], the latter read offsets[t] bytes on.
// Channels are contiguous. Both tables move on by `table_step` entries from pixel to pixel.
typedef struct {
  const char *input;
  char *output;
  ptrdiff_t pixels, channels;
  ptrdiff_t input_stride, output_stride;
  const ptrdiff_t *offsets;
  const float *weights;
  ptrdiff_t taps, table_step;
  float scale;
  int32_t zero;
} uk_resize_args;

typedef void uk_resize_fn(const uk_resize_args *args);

// One side of a rectangle of Winograd's tiles. Only the pixels in [first, last) exist.
typedef struct {
  ptrdiff_t tiles, first, last;
  ptrdiff_t stride, residual_stride; // from pixel to pixel
} uk_tiled_side;

// Between float32 pixels or taps, and a tile's points; each template says which fields it reads.
// Channels are contiguous.
typedef struct {
  const char *input;
  char *output;
  ptrdiff_t channels;
  ptrdiff_t point_stride, tile_stride;
  uk_tiled_side y, x;
  const char *zeros, *gains;
  float *norms;
  const char *bias, *residual;
  int activation;
  float slope;
  float low, high;
} uk_winograd_args;

typedef void uk_winograd_fn(const uk_winograd_args *args);

// Does `count` tiles of arithmetic, or moves `count` tiles of `data`. `sink` takes 64 bytes at most.
typedef void uk_probe_fn(size_t count, void *data, void *sink);

#endif
