#include "cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#define BIT(n) (UINT32_C(1) << (n))

static int has(uint64_t word, uint64_t bits) { return (word & bits) == bits; }

uint32_t uk_x86_features(uint32_t leaf1_ecx, uint32_t leaf7_ebx, uint32_t leaf7_ecx, uint64_t xcr0) {
  const uint32_t ssse3 = BIT(9), fma = BIT(12), sse41 = BIT(19), avx = BIT(28), f16c = BIT(29);
  const uint32_t avx2 = BIT(5), bmi2 = BIT(8), avx512 = BIT(16) | BIT(17) | BIT(30) | BIT(31);
  const uint32_t vbmi = BIT(1), vnni = BIT(11);
  const uint64_t ymm_saved = 0x06, zmm_saved = 0xE6;

  if (!has(leaf1_ecx, ssse3 | sse41)) return 0;
  uint32_t found = UK_CPU_SSE41;
  if (!has(leaf1_ecx, avx | fma | f16c) || !has(leaf7_ebx, avx2 | bmi2) || !has(xcr0, ymm_saved))
    return found;
  found |= UK_CPU_AVX2;
  if (!has(leaf7_ebx, avx512) || !has(xcr0, zmm_saved)) return found;
  found |= UK_CPU_AVX512;
  if (has(leaf7_ecx, vnni)) found |= UK_CPU_AVX512VNNI;
  if (has(leaf7_ecx, vbmi)) found |= UK_CPU_AVX512VBMI;
  return found;
}

uint32_t uk_cpu_features(void) {
#if defined(__x86_64__)
  uint32_t a, d, unused, leaf1_ecx = 0, leaf7_ebx = 0, leaf7_ecx = 0, xcr0 = 0;
  __get_cpuid(1, &a, &unused, &leaf1_ecx, &d);
  __get_cpuid_count(7, 0, &a, &leaf7_ebx, &leaf7_ecx, &d);
  if (leaf1_ecx & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(xcr0), "=d"(d) : "c"(0));
  return uk_x86_features(leaf1_ecx, leaf7_ebx, leaf7_ecx, xcr0);
#elif defined(__aarch64__) && defined(__linux__)
  return UK_CPU_NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? UK_CPU_NEONDOT : 0);
#elif defined(__aarch64__)
  return UK_CPU_NEON;
#else
  return 0;
#endif
}
