// The loop around 8-bit tiles that read A as int16. Widening it in the inner loop takes a fifth of the instructions.
#ifndef UK_GEMM_WIDENED_H
#define UK_GEMM_WIDENED_H

// A row is two planes, for its even bytes and its odd ones. Their pitch is an odd number of lines.
enum { WIDENED_PITCH = 41 * 64, WIDENED_ROWS = 6, WIDENED_PANELS = 3 };

UK_INLINE int gains_by_widening(const uk_gemm_args *p, size_t nr, int has_narrow_sums) {
  const size_t run = (p->k + 3) / 4 * 4;
  const int fits = run >= sizeof(vi) && run * p->segments <= WIDENED_PITCH;
  return fits && p->m >= 4 && p->n >= WIDENED_PANELS * nr && !(has_narrow_sums && p->b_narrow);
}

UK_INLINE void widen_run(char *to, const char *from, size_t bytes) {
  for (size_t next = 0; next < bytes; next += sizeof(vi)) {
    const size_t at = smaller(next, bytes - sizeof(vi));
    const vi v = vi_load(from + at);
    vi_store(to + at, vi_widen_unsigned(v, 0)), vi_store(to + WIDENED_PITCH + at, vi_widen_unsigned(v, 1));
  }
}

// `by_height` has the tiles from half of `mr` rows up.
UK_OUTLINE void gemm_widened(const uk_gemm_args *p, gemm_tiles_fn *const *by_height, size_t mr, size_t nr, char *spare) {
  _Alignas(64) char planes[2 * WIDENED_ROWS * WIDENED_PITCH];
  const size_t run = (p->k + 3) / 4 * 4, tiles = (p->m + mr - 1) / mr, height = p->m / tiles, taller = p->m % tiles;
  gemm_cursor source = {.a = p->a, .a_column = p->a_column};
  uk_gemm_args rows = *p;
  rows.a = planes, rows.k = run * p->segments, rows.segments = 1;
  for (size_t tile = 0; tile < tiles; tile++) {
    rows.m = height + (tile < taller);
    for (size_t i = 0; i < rows.m; i++) {
      const char *row = next_row(p, &source);
      for (size_t s = 0; s < p->segments; s++) widen_run(planes + 2 * i * WIDENED_PITCH + s * run, row + p->a_offsets[s], run);
    }
    gemm_panels(&rows, by_height, (gemm_span){NULL, 0}, rows.m, nr, 4, rows.k / 4, 4, 0, spare);
    rows.c += (ptrdiff_t)rows.m * p->c_stride;
    if (rows.start) rows.start += (ptrdiff_t)rows.m * p->start_stride;
  }
}

#endif
