// The loops around the tiles of a product, which all of its variants share.
#ifndef UK_GEMM_PANELS_H
#define UK_GEMM_PANELS_H

// Where the next tile of a panel lies.
typedef struct {
  const char *a, *b, *start, *row_bias, *column_bias, *scales;
  char *c;
  ptrdiff_t start_stride, c_stride;
  ptrdiff_t fetched; // bytes of each step of the next panel that have been prefetched
  size_t a_column;
  // The same for every tile, and worked out once.
  const ptrdiff_t *last_offset;
  ptrdiff_t a_step, run; // the bytes from one step to the next, and in a segment
  ptrdiff_t left;        // columns in the panel's last vector
  int padded;            // B may be read past them
  float low, high;       // the clamp of float32 sums
  byte_range bytes;
} gemm_cursor;

typedef void gemm_tiles_fn(const uk_gemm_args *p, gemm_cursor *at, size_t count);

// A tile that holds all rows of a product, across several panels. NULL if there is none.
typedef struct {
  gemm_tiles_fn *tiles;
  size_t panels;
} gemm_span;

UK_INLINE const char *next_row(const uk_gemm_args *p, gemm_cursor *at) {
  const char *row = at->a;
  at->a += p->a_stride;
  if (++at->a_column == p->a_width) at->a_column = 0, at->a += p->a_jump;
  return row;
}

// Copies `bytes` of each row, and zeroes the rest of the `width` bytes that a row of `to` holds.
UK_INLINE void widen_rows(char *to, size_t width, const char *from, ptrdiff_t stride, size_t rows, size_t bytes) {
  for (size_t i = 0; i < rows; i++, to += width, from += stride)
    for (size_t x = 0; x < width; x += sizeof(vi))
      vi_store_n(to + x, vi_load_n(from + x, (ptrdiff_t)(bytes - x)), (ptrdiff_t)(width - x));
}

// A sum has `size` bytes, a segment has `steps` steps of K, and in a dense row of A those lie `a_step` apart.
// `spare` holds mr + 2 rows of a tile. Rows are shared evenly among the tiles, since a tile of few rows is slow.
UK_INLINE void gemm_panels(const uk_gemm_args *p, gemm_tiles_fn *const *by_height, gemm_span span, size_t mr,
                           size_t nr, size_t size, size_t steps, ptrdiff_t a_step, int masks, char *spare) {
  const size_t tiles = p->m <= mr ? p->m > 0 : (p->m + mr - 1) / mr, width = nr * size, c_size = p->scales ? 1 : size;
  const size_t height = tiles > 1 ? p->m / tiles : p->m, taller = p->m - height * tiles;
  const char *b = p->b;
  gemm_cursor at;
  at.last_offset = p->a_offsets + p->segments, at.a_step = p->a_step ? p->a_step : a_step;
  at.run = (ptrdiff_t)steps * at.a_step, at.left = (ptrdiff_t)(sizeof(vi) / size), at.padded = p->b_padded;
  at.low = (float)p->low, at.high = (float)p->high, at.start_stride = p->start_stride, at.c_stride = p->c_stride;
  if (p->scales) at.bytes = to_byte_range(p->zero, (int)p->low, (int)p->high);
  for (size_t j = 0; j < p->n; j += nr, b += p->b_panel) {
    at.a = p->a, at.a_column = p->a_column, at.b = b, at.c = p->c + j * c_size, at.fetched = 0;
    at.start = p->start ? p->start + j * size : NULL, at.row_bias = p->row_bias;
    at.column_bias = p->column_bias ? p->column_bias + j * size : NULL;
    at.scales = p->scales ? p->scales + j * size : NULL;
    if (span.tiles && j + span.panels * nr <= p->n) {
      span.tiles(p, &at, 1);
      j += (span.panels - 1) * nr, b += (ptrdiff_t)(span.panels - 1) * p->b_panel;
      continue;
    }
    // A whole panel, or one whose last vector a mask can cut short.
    if (j + nr <= p->n || (masks && j + nr - p->n < sizeof(vi) / size)) {
      if (j + nr > p->n) at.left -= (ptrdiff_t)(j + nr - p->n);
      if (taller) by_height[height + 1](p, &at, taller);
      by_height[height](p, &at, tiles - taller);
      continue;
    }

    // Otherwise tiles move whole vectors, so those of a ragged panel pass through `spare`.
    const size_t n = p->n - j;
    char *bias = spare + mr * width, *scales = bias + width, *c = at.c;
    const char *start = at.start;
    if (at.column_bias) widen_rows(bias, width, at.column_bias, 0, 1, n * size), at.column_bias = bias;
    if (at.scales) widen_rows(scales, width, at.scales, 0, 1, n * size), at.scales = scales;
    at.start_stride = at.c_stride = (ptrdiff_t)width;
    for (size_t tile = 0; tile < tiles; tile++) {
      const size_t rows = height + (tile < taller);
      if (start) {
        widen_rows(spare, width, start, p->start_stride, rows, n * size);
        at.start = spare, start += (ptrdiff_t)rows * p->start_stride;
      }
      at.c = spare;
      by_height[rows](p, &at, 1);
      for (size_t i = 0; i < rows; i++, c += p->c_stride) move_row(c, spare + i * width, (ptrdiff_t)(n * c_size));
    }
  }
}

#endif
