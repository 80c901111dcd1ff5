// A call that was planned for a class of sizes. Each use copies its structs and fills in the true ones.
#ifndef UK_GENERAL_H
#define UK_GENERAL_H

#include <stddef.h>
#include <stdint.h>

// Instruction i sets register i, from registers a and b. Whole numbers are exact, since all are below 2^52.
enum {
  UK_NUMBER,
  UK_LENGTH, UK_STRIDE, // of axis b of array a
  UK_PLUS, UK_TIMES, UK_OVER, UK_FLOOR_OVER, UK_MODULO, UK_SMALLER,
  UK_LESS, UK_AT_MOST, UK_EQUAL, UK_UNEQUAL // guards: a call for which one is false is not in the class
};

typedef struct {
  uint32_t op, a, b;
  double number;
} uk_instruction;

typedef struct {
  const uk_instruction *tape;
  size_t tape_length;
  const int64_t *image; // a uk_call, and all that it points to
  size_t words;
  const uint32_t *pointers; // the words that are offsets into the image
  size_t pointer_count;
  const uint32_t *patches; // pairs: a word, and the register that it takes
  size_t patch_count;
  size_t uses;
} uk_general;

#ifndef UK_CDEF
#include "capi.h"

// A bytes object whose contents are the uk_call for these arrays, which must have the planned ranks and types.
// NULL comes with an exception, or else means that they are not in the class.
PyObject *uk_instantiate(uk_general *general, PyObject *const *arrays);
#endif

#endif
