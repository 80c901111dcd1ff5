// AVX-512 with VNNI, VBMI and BF16 on a CPU that has only AVX2: SIMDe, and the instructions that it lacks.
// Included ahead of their vocabularies, which are then compiled with AVX2's flags.
// tests/kernels/test_vocabulary.py holds every step to its definition.
#include <immintrin.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// No register holds 64 bytes. The system's headers come first, since they need the keyword.
#define __asm__(...) (void)0

#define EMULATED static __attribute__((noinline, unused))
#define VECTOR(type, count) type __attribute__((vector_size(sizeof(type) * count)))
#define CONVERTED(result, from, to, count, v) ((result)__builtin_convertvector((VECTOR(from, count))(v), VECTOR(to, count)))

#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_undefined_epi32
#define _mm512_undefined_epi32() ((__m512i){0})
#define _mm512_testn_epi8_mask(a, b) _mm512_cmpeq_epi8_mask(_mm512_and_si512(a, b), (__m512i){0})
#define UK_VPDPBUSD(sum, u, s) ((sum) = _mm512_dpbusd_epi32(sum, u, s))
#define _mm512_stream_si512 _mm512_storeu_si512
#undef _mm512_srai_epi32
#define _mm512_srai_epi32(v, n) ((__m512i)((VECTOR(int32_t, 16))(v) >> (n)))
#undef _mm512_extractf32x8_ps
#define _mm512_extractf32x8_ps(v, half) ((__m256)_mm512_extracti64x4_epi64((__m512i)(v), half))
#define _mm512_cvtepi8_epi32(v) CONVERTED(__m512i, int8_t, int32_t, 16, v)
#define _mm512_cvtepu8_epi32(v) CONVERTED(__m512i, uint8_t, int32_t, 16, v)
#define _mm512_cvtepu8_epi16(v) CONVERTED(__m512i, uint8_t, int16_t, 32, v)
#define _mm512_cvtepu16_epi32(v) CONVERTED(__m512i, uint16_t, int32_t, 16, v)
#define _mm512_cvtepi32_epi16(v) CONVERTED(__m256i, int32_t, int16_t, 16, v)
#define _mm512_cvtepi32_ps(v) CONVERTED(__m512, int32_t, float, 16, v)
#define _mm512_cvtepi32_pd(v) CONVERTED(__m512d, int32_t, double, 8, v)
#define _mm512_cvtps_pd(v) CONVERTED(__m512d, float, double, 8, v)
#define _mm512_cvtpd_ps(v) CONVERTED(__m256, double, float, 8, v)

typedef union {
  __m512 floats;
  __m512i bits;
  __m256 half_floats[2];
  __m256i half_bits[2];
  __m128i quarters[4];
  float f32[16];
  uint32_t u32[16];
  uint16_t u16[32];
} emulated;

EMULATED __m512i emulated_cvtps_epi32(emulated v) {
  return (emulated){.half_bits = {_mm256_cvtps_epi32(v.half_floats[0]), _mm256_cvtps_epi32(v.half_floats[1])}}.bits;
}
EMULATED __m512 emulated_cvtph_ps(emulated v) {
  return (emulated){.half_floats = {_mm256_cvtph_ps(v.quarters[0]), _mm256_cvtph_ps(v.quarters[1])}}.floats;
}
EMULATED __m256i emulated_cvtps_ph(emulated v) {
  return _mm256_set_m128i(_mm256_cvtps_ph(v.half_floats[1], 0), _mm256_cvtps_ph(v.half_floats[0], 0));
}
#define _mm512_cvtps_epi32(v) emulated_cvtps_epi32((emulated){.floats = v})
#define _mm512_cvtph_ps(v) emulated_cvtph_ps((emulated){.half_bits = {v}})
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(v, rounding) emulated_cvtps_ph((emulated){.floats = v})

// Touches only the elements that the mask names, as the instructions do.
EMULATED void *masked_copy(void *to, const void *from, uint64_t mask, size_t size) {
  for (size_t at = 0; mask; mask >>= 1, at += size)
    if (mask & 1) memcpy((char *)to + at, (const char *)from + at, size);
  return to;
}
#define MASKED_LOAD(type, size, mask, p) (*(type *)masked_copy((type[1]){{0}}, p, mask, size))
#define MASKED_STORE(type, size, p, mask, v) masked_copy(p, (type[1]){v}, mask, size)
#define _mm512_maskz_loadu_epi8(...) MASKED_LOAD(__m512i, 1, __VA_ARGS__)
#define _mm512_maskz_loadu_epi32(...) MASKED_LOAD(__m512i, 4, __VA_ARGS__)
#define _mm512_maskz_loadu_ps(...) MASKED_LOAD(__m512, 4, __VA_ARGS__)
#define _mm256_maskz_loadu_ps(...) MASKED_LOAD(__m256, 4, __VA_ARGS__)
#define _mm512_mask_storeu_epi8(...) MASKED_STORE(__m512i, 1, __VA_ARGS__)
#define _mm512_mask_storeu_epi32(...) MASKED_STORE(__m512i, 4, __VA_ARGS__)
#define _mm512_mask_storeu_ps(...) MASKED_STORE(__m512, 4, __VA_ARGS__)
#define _mm256_mask_storeu_ps(...) MASKED_STORE(__m256, 4, __VA_ARGS__)

// The three that follow are written from the pseudocode in Intel's manual.
EMULATED unsigned emulated_subnormals(emulated v, int classes) {
  if (classes != 0x20) abort();
  unsigned mask = 0;
  for (int i = 0; i < 16; i++) mask |= (unsigned)(!(v.u32[i] & 0x7F800000) && v.u32[i] << 9) << i;
  return mask;
}
#undef _mm512_fpclass_ps_mask
#define _mm512_fpclass_ps_mask(v, classes) emulated_subnormals((emulated){.floats = v}, classes)

EMULATED __m256i emulated_cvtneps_pbh(emulated v) {
  emulated r;
  for (int i = 0; i < 16; i++) {
    const uint32_t x = v.u32[i], upper = x >> 16;
    r.u16[i] = !(x & 0x7F800000) ? upper & 0x8000 : isnan(v.f32[i]) ? upper | 0x40 : (x + 0x7FFF + (upper & 1)) >> 16;
  }
  return r.half_bits[0];
}
#define _mm512_cvtneps_pbh(v) emulated_cvtneps_pbh((emulated){.floats = v})

static inline __m256 emulated_flush(__m256 v) {
  const __m256 size = _mm256_andnot_ps(_mm256_set1_ps(-0.0f), v);
  return _mm256_xor_ps(v, _mm256_and_ps(size, _mm256_cmp_ps(size, _mm256_set1_ps(0x1p-126f), _CMP_LT_OQ)));
}
static inline __m256 emulated_widen(__m256i pairs, int second) {
  return emulated_flush((__m256)_mm256_slli_epi32(_mm256_srli_epi32(pairs, 16 * second), 16));
}
EMULATED void emulated_vdpbf16ps(void *sums, const void *left, const void *right) {
  for (int half = 0; half < 2; half++) {
    const __m256i a = _mm256_loadu_si256((const __m256i *)left + half), b = _mm256_loadu_si256((const __m256i *)right + half);
    __m256 sum = emulated_flush(_mm256_loadu_ps((float *)sums + 8 * half));
    for (int second = 1; second >= 0; second--)
      sum = emulated_flush(_mm256_fmadd_ps(emulated_widen(a, second), emulated_widen(b, second), sum));
    _mm256_storeu_ps((float *)sums + 8 * half, sum);
  }
}
EMULATED void emulated_vfmadd231ps(__m512 *sum, const __m512 *a, const __m512 *b) { *sum = _mm512_fmadd_ps(*a, *b, *sum); }
#define UK_ADD_INTO(instruction, sum, a, b) emulated_##instruction(&(sum), &(a), &(b))
