// The floating-point control register: rounding, and whether subnormals are flushed.
#ifndef UK_FLOAT_MODE_H
#define UK_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
enum { UK_MODE_STANDARD = 0x1F80, UK_MODE_FLUSH = 0x8040, UK_MODE_STATUS = 0x3F };
static inline uint64_t uk_get_mode(void) { return _mm_getcsr(); }
static inline void uk_set_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { UK_MODE_STANDARD = 0, UK_MODE_FLUSH = 1 << 24, UK_MODE_STATUS = 0 };
static inline uint64_t uk_get_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void uk_set_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { UK_MODE_STANDARD, UK_MODE_FLUSH = 0, UK_MODE_STATUS = 0 };
static inline uint64_t uk_get_mode(void) { return 0; }
static inline void uk_set_mode(uint64_t mode) { (void)mode; }
#endif

// Returns the mode that was in force. Writing the register is slow, so that is done only on change.
// Exception flags are left as they are.
static inline uint64_t uk_enter_mode(uint64_t mode) {
  const uint64_t before = uk_get_mode();
  const uint64_t change = (before ^ mode) & ~(uint64_t)UK_MODE_STATUS;
  if (change) uk_set_mode(before ^ change);
  return before;
}

#endif
