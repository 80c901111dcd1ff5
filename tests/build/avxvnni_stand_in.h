// AVX-VNNI's one instruction, for a CPU that lacks it. Included ahead of the avxvnni vocabulary.
// Compile with -mno-avxvnni, or the compiler may bring such instructions of its own.
// tests/kernels/test_vocabulary.py holds it to the definition of vi_dot.
#include <immintrin.h>

#ifdef UK_HAS_AVX512VNNI
// The same instruction on the same registers, in AVX-512 VL's encoding.
#define UK_VPDPBUSD(sum, u, s) __asm__("%{evex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(u), "xm"(s))
#else
// Not inlined, which saves most of the time to compile.
static __attribute__((noinline, unused)) __m256i emulated_vpdpbusd(__m256i sum, __m256i u, __m256i s) {
  // With every other byte cleared, pmaddubsw has one product in each sum and cannot saturate.
  const __m256i even = _mm256_set1_epi16(0x00FF), ones = _mm256_set1_epi16(1);
  const __m256i low = _mm256_maddubs_epi16(_mm256_and_si256(even, u), s);
  const __m256i high = _mm256_maddubs_epi16(_mm256_andnot_si256(even, u), s);
  return _mm256_add_epi32(sum, _mm256_add_epi32(_mm256_madd_epi16(low, ones), _mm256_madd_epi16(high, ones)));
}
#define UK_VPDPBUSD(sum, u, s) (sum = emulated_vpdpbusd(sum, u, s))
#endif
