#include "cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>
// An exported model has nowhere to keep the answer, and in a virtual machine CPUID takes microseconds.
#if defined(UK_EXPORTED) && (__GLIBC__ > 2 || (__GLIBC__ == 2 && __GLIBC_MINOR__ >= 34))
#include <sys/platform/x86.h>
#define ASKS_GLIBC
#endif
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#define BIT(n) (UINT32_C(1) << (n))

static int has(uint64_t word, uint64_t bits) { return (word & bits) == bits; }

uint32_t uk_x86_features(uint32_t leaf1_ecx, uint32_t leaf7_ebx, uint32_t leaf7_ecx, uint32_t leaf7_1_eax,
                         uint64_t xcr0) {
  const uint32_t ssse3 = BIT(9), fma = BIT(12), sse41 = BIT(19), avx = BIT(28), f16c = BIT(29);
  const uint32_t avx2 = BIT(5), bmi2 = BIT(8), avx512 = BIT(16) | BIT(17) | BIT(30) | BIT(31);
  const uint32_t vbmi = BIT(1), vnni = BIT(11), avx_vnni = BIT(4), bf16 = BIT(5);
  const uint64_t ymm_saved = 0x06, zmm_saved = 0xE6;

  if (!has(leaf1_ecx, ssse3 | sse41)) return 0;
  uint32_t found = UK_CPU_SSE41;
  if (!has(leaf1_ecx, avx | fma | f16c) || !has(leaf7_ebx, avx2 | bmi2) || !has(xcr0, ymm_saved))
    return found;
  found |= UK_CPU_AVX2;
  if (has(leaf7_1_eax, avx_vnni)) found |= UK_CPU_AVXVNNI;
  if (!has(leaf7_ebx, avx512) || !has(xcr0, zmm_saved)) return found;
  found |= UK_CPU_AVX512;
  if (has(leaf7_ecx, vnni)) found |= UK_CPU_AVX512VNNI;
  if (has(leaf7_ecx, vbmi)) found |= UK_CPU_AVX512VBMI;
  if (has(leaf7_1_eax, bf16)) found |= UK_CPU_AVX512BF16;
  return found;
}

#ifdef __APPLE__
int64_t uk_system_number(const char *name) {
  int64_t value = 0; // some are 32 bits wide, and fill its low half
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, NULL, 0) ? 0 : value;
}

void uk_system_text(const char *name, char *text, size_t size) {
  if (sysctlbyname(name, text, &size, NULL, 0)) text[0] = 0;
}
#else
int64_t uk_system_number(const char *name) { return (void)name, 0; }
void uk_system_text(const char *name, char *text, size_t size) { (void)name, (void)size, text[0] = 0; }
#endif

uint32_t uk_cpu_features(void) {
#if defined(ASKS_GLIBC)
#define ACTIVE(leaf, index) __x86_get_cpuid_feature_leaf(CPUID_INDEX_##leaf)->active_array[cpuid_register_index_##index]
  return uk_x86_features(ACTIVE(1, ecx), ACTIVE(7, ebx), ACTIVE(7, ecx), ACTIVE(7_ECX_1, eax), UINT64_MAX);
#elif defined(__x86_64__)
  uint32_t a, d, unused, subleaves = 0, leaf1_ecx = 0, leaf7_ebx = 0, leaf7_ecx = 0, leaf7_1_eax = 0, xcr0 = 0;
  __get_cpuid(1, &a, &unused, &leaf1_ecx, &d);
  __get_cpuid_count(7, 0, &subleaves, &leaf7_ebx, &leaf7_ecx, &d);
  if (subleaves >= 1) __get_cpuid_count(7, 1, &leaf7_1_eax, &unused, &a, &d);
  if (leaf1_ecx & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(xcr0), "=d"(d) : "c"(0));
  // macOS sets a thread's AVX-512 bits in XCR0 only at its first such instruction.
  if (uk_system_number("hw.optional.avx512f")) xcr0 |= 0xE0;
  return uk_x86_features(leaf1_ecx, leaf7_ebx, leaf7_ecx, leaf7_1_eax, xcr0);
#elif defined(__aarch64__)
#ifdef __linux__
  // The bits of ASIMDDP and I8MM, which older C libraries do not name.
  const int dot = has(getauxval(AT_HWCAP), BIT(20)), i8mm = has(getauxval(AT_HWCAP2), BIT(13));
#else
  const int dot = uk_system_number("hw.optional.arm.FEAT_DotProd") != 0;
  const int i8mm = uk_system_number("hw.optional.arm.FEAT_I8MM") != 0;
#endif
  return UK_CPU_NEON | (dot ? UK_CPU_NEONDOT : 0) | (dot && i8mm ? UK_CPU_NEONI8MM : 0);
#elif defined(__wasm__)
  return UK_CPU_SIMD128; // an engine without it refuses the whole module
#else
  return 0;
#endif
}
