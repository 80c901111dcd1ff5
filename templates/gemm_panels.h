// The loops around the tiles of a product, which all of its variants share.
#ifndef UK_GEMM_PANELS_H
#define UK_GEMM_PANELS_H

// Where the next tile of a panel lies.
typedef struct {
  const char *a, *b, *start, *row_bias, *column_bias, *scales;
  char *c;
  ptrdiff_t start_stride, c_stride, fetched;
  size_t a_column;
} gemm_cursor;

typedef void gemm_tiles_fn(const uk_gemm_args *p, gemm_cursor *at, size_t count);

UK_INLINE void gemm_rows(const uk_gemm_args *p, gemm_cursor *at, const char **row, size_t height) {
  const char *a = at->a;
  if (at->a_column + height < p->a_width) {
#pragma GCC unroll 16
    for (size_t i = 0; i < height; i++, a += p->a_stride) row[i] = a;
    at->a_column += height;
  } else {
#pragma GCC unroll 1
    for (size_t i = 0; i < height; i++) {
      row[i] = a, a += p->a_stride;
      if (++at->a_column == p->a_width) at->a_column = 0, a += p->a_jump;
    }
  }
  at->a = a;
}

// Copies `bytes` of each row, and zeroes the rest of the `width` bytes that a row of `to` holds.
UK_INLINE void widen_rows(char *to, size_t width, const char *from, ptrdiff_t stride, size_t rows, size_t bytes) {
  for (size_t i = 0; i < rows; i++, to += width, from += stride)
    for (size_t x = 0; x < width; x += sizeof(vi)) vi_store_n(to + x, vi_load_n(from + x, (ptrdiff_t)(bytes - x)), (ptrdiff_t)(width - x));
}

// `spare` holds mr + 2 rows of a tile. The rows are shared evenly, since a low tile is a slow one.
UK_INLINE void gemm_panels(const uk_gemm_args *p, gemm_tiles_fn *const *by_height, size_t mr, size_t nr, size_t size, char *spare) {
  const size_t tiles = (p->m + mr - 1) / mr, width = nr * size, c_size = p->scales ? 1 : size;
  const size_t height = tiles > 1 ? p->m / tiles : p->m, taller = p->m - height * tiles;
  const char *b = p->b;
  for (size_t j = 0; j < p->n; j += nr, b += p->b_panel) {
    gemm_cursor at = {
        .a = p->a, .a_column = p->a_column, .b = b, .row_bias = p->row_bias,
        .start = p->start ? p->start + j * size : NULL, .start_stride = p->start_stride,
        .column_bias = p->column_bias ? p->column_bias + j * size : NULL,
        .scales = p->scales ? p->scales + j * size : NULL,
        .c = p->c + j * c_size, .c_stride = p->c_stride};
    if (j + nr <= p->n) {
      if (taller) by_height[height + 1](p, &at, taller);
      by_height[height](p, &at, tiles - taller);
      continue;
    }

    // Tiles move whole vectors, so those of a ragged panel pass through `spare`.
    const size_t n = p->n - j;
    char *bias = spare + mr * width, *scales = bias + width, *c = at.c;
    const char *start = at.start;
    if (at.column_bias) widen_rows(bias, width, at.column_bias, 0, 1, n * size), at.column_bias = bias;
    if (at.scales) widen_rows(scales, width, at.scales, 0, 1, n * size), at.scales = scales;
    at.start_stride = at.c_stride = (ptrdiff_t)width;
    for (size_t tile = 0; tile < tiles; tile++) {
      const size_t rows = height + (tile < taller);
      if (start) widen_rows(spare, width, start, p->start_stride, rows, n * size), at.start = spare, start += (ptrdiff_t)rows * p->start_stride;
      at.c = spare;
      by_height[rows](p, &at, 1);
      for (size_t i = 0; i < rows; i++, c += p->c_stride)
        for (size_t x = 0; x < n * c_size; x += sizeof(vi)) vi_store_n(c + x, vi_load(spare + i * width + x), (ptrdiff_t)(n * c_size - x));
    }
  }
}

#endif
