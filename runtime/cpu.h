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
};

uint32_t uk_cpu_features(void);

// The features that CPUID leaves 1 and 7 report, less those whose registers XCR0 leaves unsaved.
uint32_t uk_x86_features(uint32_t leaf1_ecx, uint32_t leaf7_ebx, uint32_t leaf7_ecx, uint64_t xcr0);

#endif
