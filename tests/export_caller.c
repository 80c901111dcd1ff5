// A C caller of an export. It checks every variant against plain loops, and prints how many ran.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ukern_kernels.h"

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "%s, line %d\n", v ? v->name : "chosen", __LINE__), exit(1)

enum { BYTES = 1 << 20, GAP = 0xA5 };
static unsigned char a[BYTES], b[BYTES], out[BYTES], expected[BYTES];

static void clear(void) { memset(out, GAP, BYTES), memset(expected, GAP, BYTES); }

static void transpose(const ukern_variant *v, size_t size) {
  static const size_t shapes[][2] = {{0, 3}, {1, 1}, {5, 3}, {131, 70}, {9000, 5}, {7, 9000}};
  for (size_t s = 0; s < sizeof shapes / sizeof shapes[0]; s++) {
    const size_t w = shapes[s][0], h = shapes[s][1], from = w * size + 3, to = h * size + 5;
    clear();
    for (size_t y = 0; y < h; y++)
      for (size_t x = 0; x < w; x++) memcpy(expected + x * to + y * size, a + y * from + x * size, size);
    CHECK(ukern_transpose(v, size, a, out, from, to, w, h) == UKERN_OK);
    CHECK(!memcmp(out, expected, BYTES));
  }
  CHECK(ukern_transpose(v, 5, a, out, 5, 5, 1, 1) == UKERN_NO_VARIANT);
}

static void qadd(const ukern_variant *v, float scale) {
  ukern_qadd_params p = {0, scale, scale, 1, 120, 135, 128, 3, 250};
  CHECK(ukern_qadd(v, 30, 333, a, 340, b, 0, out, 350, &p) == UKERN_OK);
  for (int r = 0; r < 30; r++) {
    for (int i = 0; i < 333; i++) {
      const double sum = (double)scale * (a[r * 340 + i] - 120 + b[i] - 135) + 128;
      CHECK(fabs(out[r * 350 + i] - fmin(fmax(sum, 3), 250)) <= 0.6);
    }
  }
  p.a_scale = 1e6;
  const int serves_all = !v || !strcmp(v->strategy, "double");
  CHECK(ukern_qadd(v, 1, 1, a, 0, b, 0, out, 0, &p) == (serves_all ? UKERN_OK : UKERN_NO_VARIANT));
  p.a_scale = NAN;
  CHECK(ukern_qadd(v, 1, 1, a, 0, b, 0, out, 0, &p) == UKERN_BAD_ARGUMENT);
}

int main(void) {
  for (size_t i = 0; i < BYTES; i++) a[i] = rand() >> 8, b[i] = rand() >> 8;
  size_t ran = 0;
  for (const ukern_variant *v = ukern_variants; v < ukern_variants + ukern_variant_count; v++) {
    CHECK(ukern_find(v->name) == v);
    if (!strcmp(v->family, "transpose")) {
      transpose(v, v->element_size), transpose(NULL, v->element_size), ran++;
    } else if (!strcmp(v->family, "qadd")) {
      qadd(v, 0.7f), qadd(NULL, 0.7f), qadd(NULL, 9), qadd(NULL, 1000), ran++;
    }
  }
  printf("%zu\n", ran);
}
