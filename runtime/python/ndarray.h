// Calls on NumPy arrays, passed by id(): reading an address in Python costs more than a small kernel.
// The caller holds the arrays for the length of the call.
#ifndef UK_NDARRAY_H
#define UK_NDARRAY_H

#include "program.h"

// The bytes that an array spans, from its first element.
typedef struct {
  ptrdiff_t low, high;
  int in_place; // an input that may start exactly where the output does
} uk_extent;

uintptr_t uk_array_address(uintptr_t array);

// UK_READ_ONLY or UK_OVERLAP if the last array cannot be the output of the others.
int uk_check_arrays(size_t count, const uk_extent *extents, const uintptr_t *arrays);

#endif
