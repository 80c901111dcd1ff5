// What a call needs to know of its NumPy arrays. Python objects are given by id(); the caller holds them.
#ifndef UK_NDARRAY_H
#define UK_NDARRAY_H

#include "program.h"

// The bytes that an array spans, from its first element.
typedef struct {
  ptrdiff_t low, high;
  int in_place; // an input that may start exactly where the output does
} uk_extent;

typedef struct {
  uintptr_t dtype;
  int rank;
  const intptr_t *shape;
  size_t bytes;
} uk_result;

// A program, with all that is left to do around it. Its arrays are the inputs, then the results.
typedef struct {
  const uk_program *program;
  size_t input_count, result_count;
  const uk_result *results;
  const uk_extent *extents; // one for each array if the caller gives the one result, else NULL
  // Unless `bound` is 0, the values of this int32 input must be in [-bound, bound).
  size_t bounded;
  int64_t bound;
  uintptr_t wrap; // unless 0, makes the call's value from a list of the new results
  int scalar;     // a new result of rank 0 becomes a NumPy scalar
  int brief;      // it keeps the GIL, since getting that back can take far longer than the run
} uk_call;

enum { UK_OUT_OF_BOUND = 16 }; // a status, beside those of uk_run

uintptr_t uk_array_address(uintptr_t array);

// If this is an unused DLPack capsule of bfloat16, relabels it as uint16, which NumPy reads, and returns 1.
int uk_relabel_bfloat16(uintptr_t capsule);

#ifndef UK_CDEF
// UK_READ_ONLY or UK_OUT_OF_BOUND: what can become true of arrays that stay where they are.
int uk_check_contents(const uk_call *call, PyObject *const *arrays);

// The same, and UK_OVERLAP if the result that the caller gave may share bytes with an input.
int uk_check_arrays(const uk_call *call, PyObject *const *arrays);

PyObject *uk_new_result(const uk_result *result);
#endif

#endif
