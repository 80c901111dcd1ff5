// What this CPU and operating system can run.
#ifndef UK_CPU_H
#define UK_CPU_H

#include <stddef.h>
#include <stdint.h>

enum {
  UK_CPU_SSE41 = 1,
  UK_CPU_AVX2 = 2,   // with FMA, F16C and BMI2
  UK_CPU_AVX512 = 4, // F, BW, DQ and VL
  UK_CPU_AVX512VNNI = 8,
  UK_CPU_AVX512VBMI = 16,
  UK_CPU_NEON = 32,
  UK_CPU_NEONDOT = 64,
  UK_CPU_AVXVNNI = 128,
  UK_CPU_NEONI8MM = 256,
  UK_CPU_AVX512BF16 = 512,
  UK_CPU_SIMD128 = 1024, // of WebAssembly
};

uint32_t uk_cpu_features(void);

// The features that CPUID leaves 1 and 7 report, less those whose registers XCR0 leaves unsaved.
uint32_t uk_x86_features(uint32_t leaf1_ecx, uint32_t leaf7_ebx, uint32_t leaf7_ecx, uint32_t leaf7_1_eax,
                         uint64_t xcr0);

// What macOS's sysctl has under this name: 0, or an empty text, if it has none or on another system.
int64_t uk_system_number(const char *name);
void uk_system_text(const char *name, char *text, size_t size);

#endif
