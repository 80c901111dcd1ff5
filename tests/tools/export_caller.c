// A C caller of an export. It checks every variant against plain loops, and prints how many ran.
// With an argument, it checks the choices that it gets without a variant, on shapes of every class.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ukern_kernels.h"

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "%s, line %d\n", v ? v->name : "chosen", __LINE__), exit(1)

enum { BYTES = 1 << 20, GAP = 0xA5 };
static unsigned char a[BYTES], b[BYTES], out[BYTES], expected[BYTES];

// Rows have gaps of `before` bytes in the input and `after` in the output. With `flips`, the input runs upwards.
static void transpose_one(const ukern_variant *v, size_t size, size_t w, size_t h, size_t before, size_t after, int flips) {
  const size_t to = h * size + after, used = w * to + 64;
  const ptrdiff_t from = (flips ? -1 : 1) * (ptrdiff_t)(w * size + before);
  const unsigned char *first = a - (flips && h ? from * (ptrdiff_t)(h - 1) : 0);
  memset(out, GAP, used), memset(expected, GAP, used);
  for (size_t y = 0; y < h; y++)
    for (size_t x = 0; x < w; x++) memcpy(expected + x * to + y * size, first + (ptrdiff_t)y * from + x * size, size);
  CHECK(ukern_transpose(v, size, first, out, from, to, w, h) == UKERN_OK);
  CHECK(!memcmp(out, expected, used));
}

static void transpose(const ukern_variant *v, size_t size) {
  static const size_t shapes[][2] = {{0, 3}, {1, 1}, {5, 3}, {131, 70}, {9000, 5}, {7, 9000}};
  for (size_t s = 0; s < sizeof shapes / sizeof shapes[0]; s++) transpose_one(v, size, shapes[s][0], shapes[s][1], 3, 5, 0);
  CHECK(ukern_transpose(v, 5, a, out, 5, 5, 1, 1) == UKERN_NO_VARIANT);
}

static void qadd(const ukern_variant *v, float scale) {
  ukern_qadd_params p = {0, scale, scale, 1, 120, 135, 128, 3, 250};
  CHECK(ukern_qadd(v, 30, 333, a, 340, b, 0, out, 350, &p) == UKERN_OK);
  for (int r = 0; r < 30; r++) {
    for (int i = 0; i < 333; i++) {
      const double sum = (double)scale * (a[r * 340 + i] - 120 + b[i] - 135) + 128;
      CHECK(fabs(out[r * 350 + i] - fmin(fmax(sum, 3), 250)) <= 0.6);
      const float steps = scale * (float)(a[r * 340 + i] - 120) + scale * (float)(b[i] - 135);
      CHECK(v || out[r * 350 + i] == fmin(fmax(nearbyintf(steps) + 128, 3), 250));
    }
  }
  unsigned char ties[] = {1, 3, 5, 7};
  const ukern_qadd_params halves = {0, 0.5f, 0.5f, 1, 0, 0, 0, 0, 255};
  CHECK(ukern_qadd(NULL, 1, 4, ties, 0, "\0\0\0", 0, ties, 0, &halves) == UKERN_OK && !memcmp(ties, "\0\2\2\4", 4));
  p.a_scale = 1e6;
  const int serves_all = !v || !strcmp(v->strategy, "double");
  CHECK(ukern_qadd(v, 1, 1, a, 0, b, 0, out, 0, &p) == (serves_all ? UKERN_OK : UKERN_NO_VARIANT));
  p.a_scale = NAN;
  CHECK(ukern_qadd(v, 1, 1, a, 0, b, 0, out, 0, &p) == UKERN_BAD_ARGUMENT);
}

enum { MOST_M = 53, MOST_K = 1100, MOST_N = 400 };
static const size_t products[][3] = {{1, 1, 1}, {3, 0, 5}, {7, 37, 3}, {MOST_M, 13, 203}, {MOST_M, 9, MOST_N}, {5, MOST_K, 35}};
enum { PRODUCTS = sizeof products / sizeof products[0] };

// Packs b, which is k by n, as rows or as columns. The buffer has no byte to spare.
static ukern_weights pack(const ukern_variant *v, ukern_type type, size_t size, size_t k, size_t n,
                          const void *b, int by_columns) {
  static unsigned char buffer[BYTES];
  const size_t bytes = ukern_pack_bytes(v, type, k, n);
  memset(buffer, GAP, BYTES);
  ukern_weights w;
  CHECK(ukern_pack(v, type, k, n, b, by_columns ? size : n * size, by_columns ? k * size : size, buffer, &w) == UKERN_OK);
  CHECK(bytes < BYTES && buffer[bytes] == GAP && !memcmp(buffer + bytes, buffer + bytes + 1, BYTES - bytes - 1));
  return w;
}

// Small whole numbers, so that every order of summation is exact.
static void store(void *to, size_t i, size_t size, int value) {
  static const uint16_t halves[] = {0xC000, 0xBC00, 0, 0x3C00, 0x4000};
  if (size == 2) ((uint16_t *)to)[i] = halves[value + 2];
  else if (size == 4) ((float *)to)[i] = (float)value;
  else ((double *)to)[i] = value;
}

static void matmul(const ukern_variant *v, ukern_type type, int by_columns) {
  static double left[MOST_K * 8], right[MOST_K * 40], bias[MOST_N], c[MOST_M * (MOST_N + 1)];
  const size_t size = type == UKERN_F64 ? 8 : 4, b_size = type == UKERN_F16 || type == UKERN_BF16 ? 2 : size;
  for (size_t p = 0; p < PRODUCTS; p++) {
    const size_t m = products[p][0], k = products[p][1], n = products[p][2];
    for (size_t i = 0; i < m * k; i++) store(left, i, size, a[i] % 5 - 2);
    for (size_t i = 0; i < k * n; i++) store(right, i, b_size, b[i] % 5 - 2);
    static const uint16_t upper_halves[] = {0xC000, 0xBF80, 0, 0x3F80, 0x4000};
    for (size_t i = 0; type == UKERN_BF16 && i < k * n; i++) ((uint16_t *)right)[i] = upper_halves[b[i] % 5];
    for (size_t j = 0; j < n; j++) store(bias, j, size, (int)j % 7);
    const ukern_weights w = pack(v, type, b_size, k, n, right, by_columns);
    memset(c, 0, sizeof c);
    CHECK(ukern_matmul(&w, m, left, k * size, c, (n + 1) * size, bias, (double[]){-9, 60}) == UKERN_OK);
    for (size_t i = 0; i < m; i++) {
      for (size_t j = 0; j <= n; j++) {
        double sum = j % 7;
        for (size_t s = 0; s < k; s++) sum += (a[i * k + s] % 5 - 2) * (b[by_columns ? j * k + s : s * n + j] % 5 - 2);
        const double found = size == 8 ? c[i * (n + 1) + j] : ((float *)c)[i * (n + 1) + j];
        CHECK(found == (j < n ? fmin(fmax(sum, -9), 60) : 0));
      }
    }
  }
}

static int value(const unsigned char *p, ukern_type type) { return type == UKERN_S8 ? (signed char)*p : *p; }

static void qmatmul(const ukern_variant *v, ukern_type a_type, ukern_type b_type, int by_columns) {
  static int32_t sums[MOST_M * MOST_N], bias[MOST_N];
  static float reals[MOST_M * MOST_N], scales[MOST_N];
  static unsigned char fixed[MOST_M * MOST_N];
  for (int j = 0; j < MOST_N; j++) bias[j] = 999 * j - 5000, scales[j] = 0.01f + 1e-4f * j;
  for (size_t p = 0; p < PRODUCTS; p++) {
    const size_t m = products[p][0], k = products[p][1], n = products[p][2];
    const ukern_weights w = pack(v, b_type, 1, k, n, b, by_columns);
    ukern_qmatmul_params q = {.a_type = a_type, .out_type = UKERN_S32, .a_zero = 101, .b_zero = 7, .bias = bias};
    CHECK(ukern_qmatmul(&w, m, a, k, sums, 4 * n, &q) == UKERN_OK);
    q.out_type = UKERN_U8, q.multiplier = 1234567890, q.shift = 10, q.out_zero = 90;
    CHECK(ukern_qmatmul(&w, m, a, k, fixed, n, &q) == UKERN_OK);
    q.out_type = UKERN_F32, q.multiplier = 0, q.a_scale = 0.3f, q.b_scales = scales;
    CHECK(ukern_qmatmul(&w, m, a, k, reals, 4 * n, &q) == UKERN_OK);
    q.out_type = a_type, q.out_scale = 7, q.clamp = (double[]){2, 120};
    CHECK(ukern_qmatmul(&w, m, a, k, out, n, &q) == UKERN_OK);
    for (size_t at = 0; at < m * n; at++) {
      const size_t i = at / n, j = at % n;
      int32_t sum = bias[j];
      for (size_t s = 0; s < k; s++)
        sum += (value(a + i * k + s, a_type) - 101) * (value(b + (by_columns ? j * k + s : s * n + j), b_type) - 7);
      CHECK(sums[at] == sum && reals[at] == (float)sum * (0.3f * scales[j]));
      CHECK(out[at] == fmin(fmax(nearbyintf((float)sum * (0.3f * scales[j] / 7)) + 90, 2), 120));
      CHECK(fixed[at] == fmin(fmax(round(floor(sum * (1234567890 / 0x1p31) + 0.5) / 1024) + 90, 0), 255));
    }
    q.a_zero = 256;
    CHECK(ukern_qmatmul(&w, m, a, k, out, n, &q) == UKERN_BAD_ARGUMENT);
  }
  const ukern_weights deep = {.variant = v, .type = UKERN_U8, .k = 33026, .n = 1};
  const ukern_qmatmul_params q = {.a_type = UKERN_U8, .out_type = UKERN_S32};
  CHECK(!v || ukern_qmatmul(&deep, 1, a, 0, sums, 0, &q) == UKERN_BAD_ARGUMENT);
}

static void product(const ukern_variant *v, const char *type, int by_columns) {
  if (strcmp(type, "u8s8")) {
    matmul(v, type[0] == 'b' ? UKERN_BF16 : type[1] == '1' ? UKERN_F16 : type[1] == '3' ? UKERN_F32 : UKERN_F64, by_columns);
    return;
  }
  qmatmul(v, UKERN_U8, by_columns ? UKERN_U8 : UKERN_S8, by_columns);
  qmatmul(v, UKERN_S8, by_columns ? UKERN_S8 : UKERN_U8, by_columns);
}

// Below 2^bits, and as likely to be short as long.
static size_t any_length(int bits) { return 1 + (size_t)rand() % ((size_t)1 << (1 + rand() % bits)); }

static void any_float_product(ukern_type type) {
  const ukern_variant *v = NULL;
  static float left[BYTES / 2], right[BYTES / 4], bias[BYTES / 4], c[BYTES / 2];
  const size_t m = any_length(18), k = any_length(14), n = any_length(rand() % 2 ? 2 : 11), gap = rand() % 2;
  const size_t size = type == UKERN_F16 ? 2 : 4, has_bias = rand() % 2;
  if (m * (k + 1) >= BYTES / 2 || k * (n + 64) > BYTES / 8 || m * (n + 1) >= BYTES / 2 || m * k * n > BYTES) return;
  for (size_t i = 0; i < m * (k + 1); i++) left[i] = i % (k + 1) == k ? NAN : (float)(a[i] % 5 - 2);
  for (size_t i = 0; i < k * n; i++) store(right, i, size, b[i] % 5 - 2);
  for (size_t j = 0; j < n; j++) bias[j] = (float)(j % 7 + 1);
  const ukern_weights w = pack(NULL, type, size, k, n, right, 0);
  memset(c, 0, 4 * (m * (n + gap) + 1));
  CHECK(ukern_matmul(&w, m, left, 4 * (k + 1), c, 4 * (n + gap), has_bias ? bias : NULL, (double[]){-9, 60}) == UKERN_OK);
  for (size_t at = 0; at <= m * (n + gap); at++) {
    const size_t i = at / (n + gap), j = at % (n + gap);
    double sum = has_bias * bias[j];
    for (size_t s = 0; i < m && j < n && s < k; s++) sum += left[i * (k + 1) + s] * (b[s * n + j] % 5 - 2);
    CHECK(c[at] == (i < m && j < n ? fmin(fmax(sum, -9), 60) : 0));
  }
}

static void classes(void) {
  for (int i = 0; i < 6000; i++) {
    const size_t size = (size_t[]){1, 3, 4}[i % 3], w = any_length(15), h = any_length(15);
    const size_t after = (size_t[]){0, 0, 5, -h * size % 1024}[rand() % 4];
    if ((w * size + 3) * h < BYTES && (h * size + after) * w < BYTES - 64)
      transpose_one(NULL, size, w, h, rand() % 3 ? 0 : 3, after, rand() % 8 == 0);
    any_float_product(i % 2 ? UKERN_F16 : UKERN_F32);
  }
  product(NULL, "u8s8", 0), product(NULL, "u8s8", 1), product(NULL, "f32", 1);
  puts("passed");
}

int main(int argc, char **argv) {
  for (size_t i = 0; i < BYTES; i++) a[i] = rand() >> 8, b[i] = rand() >> 8;
  if (argc > 1 && argv[1]) return classes(), 0;
  size_t ran = 0;
  for (const ukern_variant *v = ukern_variants; v < ukern_variants + ukern_variant_count; v++) {
    CHECK(ukern_find(v->name) == v);
    if (!strcmp(v->family, "transpose")) {
      transpose(v, v->element_size), transpose(NULL, v->element_size), ran++;
    } else if (!strcmp(v->family, "qadd")) {
      qadd(v, 0.7f), qadd(NULL, 0.7f), qadd(NULL, 9), qadd(NULL, 1000), ran++;
    } else if (!strcmp(v->family, "gemm") || !strcmp(v->family, "dot")) {
      product(v, v->type, 0), product(v, v->type, 1), product(NULL, v->type, 0), ran++;
    }
  }
  printf("%zu\n", ran);
}
