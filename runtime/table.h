// The kernel table: the expansion of the generated lists.
#ifndef UK_TABLE_H
#define UK_TABLE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  const char *name, *flags, *capabilities, *arch, *model;
  uint32_t features;
  size_t vector_bytes;
  int built;
} uk_isa;

typedef struct {
  void (*function)(void); // NULL where this build skipped the ISA
  uint32_t features;
  const char *row; // symbol,family,type,strategy,isa,signature,element size,tile rows,tile columns,default
} uk_kernel;

extern const uk_isa uk_isas[];
extern const size_t uk_isa_count;
// A row is name, left, right, accumulator, values of K in a group, bits, scale block.
extern const char *const uk_formats[];
extern const size_t uk_format_count;
extern const uk_kernel uk_kernels[];
extern const size_t uk_kernel_count;

// The rows of one family are adjacent. Returns how many there are, and the first in *first.
size_t uk_find_family(const char *family, size_t *first);

#endif
