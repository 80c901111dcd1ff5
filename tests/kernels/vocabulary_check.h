// The notation of docs/vocabulary.md, and what vocabulary_check.c.j2 draws and compares with.
#include <stdio.h>
#include <stdlib.h>
#include <tgmath.h>
#ifndef __wasm__
#include <sys/mman.h>
#include <unistd.h>
#endif

#define each(i, n) for (int i = 0; i < (int)(n); i++)
#define has(capability) HAS_##capability
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define MULADD(a, b, c) (has(fma) ? fma(a, b, c) : (a) * (b) + (c))
#define JOINED(a, b, type, n, i) ((i) < (n) ? a : b).type[(i) % (n)]
#define PICK(table) table[next() % (sizeof table / sizeof *table)]
#define HELPER static __attribute__((noinline, unused))

#define ELEMENTS(bytes)                                                                    \
  uint8_t u8[bytes]; uint16_t u16[bytes / 2]; uint32_t u32[bytes / 4]; uint64_t u64[bytes / 8]; \
  int8_t s8[bytes]; int16_t s16[bytes / 2]; int32_t s32[bytes / 4];                        \
  float f32[bytes / 4]; double f64[bytes / 8];
typedef union { ELEMENTS(64) } value;
typedef union __attribute__((packed, may_alias)) { ELEMENTS(1024) } memory;

HELPER float from_half(uint16_t h) {
  const int exponent = h >> 10 & 31, fraction = h & 1023;
  const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                    : ldexp(fraction + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
  return h >> 15 ? -size : size;
}
HELPER uint16_t to_half(double x) {
  const int sign = signbit(x) ? 0x8000 : 0;
  if (!(fabs(x) < 65520)) return sign | (isnan(x) ? 0x7E00 : 0x7C00);
  const int exponent = fabs(x) < 0x1p-14 ? -14 : ilogb(x);
  return sign | ((exponent + 14) * 1024 + (int)rint(ldexp(fabs(x), 10 - exponent)));
}
HELPER float from_bf16(uint16_t h) { return (value){.u32 = {(uint32_t)h << 16}}.f32[0]; }
HELPER uint16_t to_bf16(float x) {
  if (isnan(x)) return (value){.f32 = {x}}.u16[1] | 0x40;
  const int exponent = fabs(x) < 0x1p-126 || isinf(x) ? -126 : ilogb(x);
  return (value){.f32 = {ldexp(rint(ldexp((double)x, 7 - exponent)), exponent - 7)}}.u16[1];
}
HELPER float flushed(float x) { return fabs(x) < 0x1p-126 ? copysign(0.0f, x) : x; }

static uint64_t seed;
HELPER uint64_t next(void) { // SplitMix64
  uint64_t z = seed += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9, z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}
HELPER int between(int low, int high) {
  const int kind = next() % 8;
  return kind == 0 ? low : kind == 1 ? high : low + (int)(next() % (high - low + 1));
}

HELPER uint32_t any_int(void) {
  // Among them the worst pairs for a dot product, and pairs of float16 at the ends of their ranges.
  static const uint32_t edges[] = {
    0, 1, -1, 127, 128, 255, 256, 32767, 32768, -32768, -32769, 65535, 1 << 30, INT32_MAX, INT32_MIN,
    0x80808080, 0x7F7F7F7F, 0x1000001, 0x7C00FC00, 0x7BFF7C01, 0x040003FF, 0x7F800000, 0x7F800001};
  const int kind = next() % 4;
  return kind == 0 ? PICK(edges) : kind == 1 ? (uint32_t)between(-300, 300) : (uint32_t)next();
}
HELPER double any_double(void) {
  static const double edges[] = {
    0, 1, 0.5, 3, INFINITY, NAN, 0x1p-149, 0x1p-126, 0x1p-25, 0x1p-24, 0x1p-14, 65504, 65520, 0x1p23,
    0x1.fffffep30, 0x1.fffffep127, 0x1.ffffffp127, 0x1p-1074, 0x1p1023, 87.4, 103.9, 104.6};
  const double sign = next() % 2 ? 1 : -1;
  switch (next() % 6) {
  case 0: return sign * PICK(edges);
  case 1: return sign * between(0, 600) / 2;
  case 2: { // at, or a hair from, a tie between two float16
    const double low = from_half(next() % 0x7BFF), tie = (low + from_half(to_half(low) + 1)) / 2;
    return sign * tie * (1 + between(-1, 1) * 0x1p-40);
  }
  case 3: return (value){.u64 = {next()}}.f64[0];
  default: { const double fraction = next() * 0x1p-64; return sign * ldexp(fraction, between(-8, 8)); }
  }
}
HELPER float any_float(void) {
  if (next() % 8) return any_double();
  return (value){.u32 = {any_int()}}.f32[0];
}
// Now and then every element is the same, so that two edges meet in all of them.
#define ANY(name, field, draw)                                                                       \
  HELPER value name(void) {                                                                          \
    value v;                                                                                         \
    const int alike = next() % 8 == 0;                                                               \
    each(i, sizeof v / sizeof *v.field) v.field[i] = i && alike ? v.field[0] : draw();               \
    return v;                                                                                        \
  }
ANY(any_ints, u32, any_int)
ANY(any_floats, f32, any_float)
ANY(any_doubles, f64, any_double)

// The bytes that a step may touch, and some around them, in a page between two protected ones.
enum { MARGIN = 64 };
typedef struct { uint8_t *page, *start, before[1024], after[1024]; size_t size; } region;

HELPER memory *place(region *r, int first, int end, int alignment) {
#ifdef __wasm__ // which protects no page: only stray writes show
  const int page = 4096;
  if (!r->page) r->page = aligned_alloc(page, page);
#else
  const int page = getpagesize();
  if (!r->page) {
    r->page = (uint8_t *)mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    if (mprotect(r->page, page, PROT_READ | PROT_WRITE)) abort();
  }
#endif
  const int size = end - first, at = between(0, page - size) / alignment * alignment;
  const int start = MAX(at - MARGIN, 0);
  r->start = r->page + start, r->size = MIN(at + size + MARGIN, page) - start;
  for (size_t i = 0; i < r->size; i += 4) memcpy(r->before + i, &(uint32_t){any_int()}, 4);
  memcpy(r->start, r->before, r->size);
  return (memory *)(r->page + at - first);
}
// Keeps what the step left, and puts back what it found, for the definition.
HELPER void undo(region *r) { memcpy(r->after, r->start, r->size), memcpy(r->start, r->before, r->size); }
HELPER int agrees(region *r) { return !memcmp(r->after, r->start, r->size); }

// `ones` and `zeros` are the definition's result over those two backgrounds: where they differ it is
// unspecified. `floats` is the size of an element if it is a float, and `ulps` -1 for the same bits.
HELPER int matches(const void *result, const value *zeros, const value *ones, size_t size, int floats, int ulps) {
  value got;
  memcpy(&got, result, size);
  const int step = floats ? floats : 1;
  each(i, size / step) {
    if (memcmp(zeros->u8 + i * step, ones->u8 + i * step, step)) continue;
    if (!memcmp(got.u8 + i * step, ones->u8 + i * step, step)) continue;
    if (!floats) return 0;
    const double a = floats == 4 ? got.f32[i] : got.f64[i], b = floats == 4 ? ones->f32[i] : ones->f64[i];
    if ((isnan(a) && isnan(b)) || (ulps >= 0 && a == b)) continue;
    if (floats != 4 || isnan(a) || isnan(b) || llabs((int64_t)got.u32[i] - ones->u32[i]) > ulps) return 0;
  }
  return 1;
}

HELPER void show(const char *name, const void *bytes, size_t size) {
  printf("  %-10s", name);
  each(i, size) printf("%s%02x", i % 4 ? "" : " ", ((const uint8_t *)bytes)[i]);
  puts("");
}
