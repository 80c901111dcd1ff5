// The seconds that `count` calls of an exported operation take, on dense arrays.
#include <time.h>

#include "ukern_kernels.h"

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

double time_transpose(size_t size, const void *input, void *output, size_t width, size_t height, size_t count) {
  const double start = now();
  while (count--) ukern_transpose(NULL, size, input, output, width * size, height * size, width, height);
  return now() - start;
}

double time_matmul(const ukern_weights *b, size_t m, const void *a, ptrdiff_t a_stride, void *c, ptrdiff_t c_stride,
                   size_t count) {
  const double start = now();
  while (count--) ukern_matmul(b, m, a, a_stride, c, c_stride, NULL, NULL);
  return now() - start;
}
