// The layout of packed weights.
#ifndef UKERN_WEIGHTS_H
#define UKERN_WEIGHTS_H

#include "ukern_choice.h"

// The fixed buffers allow for a gemm's tile this wide, far past what any registers hold, and for a
// packing routine that rounds its sums up to this many rows.
enum { UKERN_MOST_COLUMNS = 512, UKERN_MOST_SUMMED_ROWS = 16 };

// A gemm reads panels of its tile's columns, and a dot whole columns. The int32 sums of 8-bit
// columns follow the values.
typedef struct {
  int dot, integer;
  int to_signed;       // the XOR that makes B's bytes int8
  size_t size;         // of a value of B
  size_t columns;      // with those that fill the last panel
  size_t column_bytes; // of the values of one column
  // The runs of panels of one width: the kernel of each, and the column after its last.
  const ukern_variant *variants[3];
  size_t ends[3], runs;
  const ukern_product_table *table; // NULL if the variant is not the one that a table chooses
} ukern_layout;

ukern_layout ukern_layout_of(const ukern_weights *b);

// A packing routine or output stage whose vectors divide `bytes`, or NULL.
const ukern_variant *ukern_helper(const char *family, const char *type, const char *strategy,
                                  size_t bytes);

#endif
