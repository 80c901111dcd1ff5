// As much of string.h as the kernels and drivers use.
#ifndef UK_STRING_H
#define UK_STRING_H

#include <stddef.h>

// Each is an instruction.
#define memcpy __builtin_memcpy
#define memset __builtin_memset

static inline const void *memchr(const void *p, int byte, size_t count) {
  for (const unsigned char *at = p; count--; at++)
    if (*at == byte) return at;
  return NULL;
}

static inline int memcmp(const void *a, const void *b, size_t count) {
  for (const unsigned char *x = a, *y = b; count--; x++, y++)
    if (*x != *y) return *x - *y;
  return 0;
}

#endif
