// How an operation picks its variant and its blocks. The library's planners have filled the tables
// in ukern_variants.c, with one choice for each class of shapes.
#ifndef UKERN_CHOICE_H
#define UKERN_CHOICE_H

#include "ukern_kernels.h"

// Without a table, or where the caller names a variant.
typedef enum { UKERN_UNABLE, UKERN_ABLE, UKERN_SUITED } ukern_fit;
typedef ukern_fit ukern_fit_fn(const ukern_variant *variant, const void *call);

// `given` if it is able. If that is NULL, the first suited variant, or else the first able one.
const ukern_variant *ukern_choose(const ukern_variant *given, ukern_fit_fn *fit, const void *call);

// Whether this CPU has all these UK_CPU_ bits.
int ukern_has(uint32_t features);

// Lengths below 32 are listed one by one, and longer ones by their four leading bits.
enum { UKERN_LISTED = 32 + 8 * 16 };
typedef struct {
  const uint8_t *of; // the class of each that is listed. The last stands for all longer ones too
  size_t count;
} ukern_classes;

static inline size_t ukern_class(ukern_classes classes, size_t length) {
  const int shift = length < 32 ? 0 : 60 - __builtin_clzll(length);
  const size_t place = shift ? 8 * (size_t)(shift + 1) + (length >> shift) : length;
  return classes.of[place < UKERN_LISTED ? place : UKERN_LISTED - 1];
}

// It has one of the three kernels. The job's rows are the input's, or if it is turned, the output's.
typedef struct {
  uk_transpose_fn *transpose;
  uk_copy_fn *copy;
  uk_shuffle_fn *shuffle; // if the rows along the short side adjoin
  const uk_shuffle_params *params;
  size_t elements;
  int turned;
  size_t rows, columns; // of a block; 0 for all
} ukern_transpose_choice;

// Classes of the output's stride. A matrix that a shuffle cannot take counts as gapped, and one whose
// input alone is crowded or skewed as badly read.
enum { UKERN_ALIGNED, UKERN_RAGGED, UKERN_CROWDED, UKERN_SKEWED, UKERN_GAPPED, UKERN_BADLY_READ, UKERN_STRIDES };

typedef struct {
  uint32_t features;
  size_t element_size;
  ukern_classes sides;
  size_t period;          // a power of two
  const uint8_t *strides; // the class of each stride below two periods, of which the second repeats
  const ukern_transpose_choice *choices;
  const uint16_t *index; // [height][stride][width]
} ukern_transpose_table;

// The kernel of whole panels, and those of the narrower ones after them. A dot product stands alone, for rows.
typedef struct {
  const ukern_variant *variants[3];
} ukern_panels;

// Fields of a uk_product_job and its part. For panels there are only the blocks.
typedef struct {
  size_t m_block, n_block, k_block, strip;
  uk_gemm_fn *kernel;
  int swapped;           // the weights are the kernel's A
  const void *a, *b, *c; // uk_staging, or NULL
  ptrdiff_t b_stride, b_panel, tile, tile_stride, tile_row;
} ukern_product_choice;

typedef struct {
  uint32_t features;
  int type; // a ukern_type; UKERN_S8 serves UKERN_U8 too
  ukern_classes m, k, n;
  size_t period, periods; // after so many periods of columns, the last period's layouts repeat
  const ukern_panels *layouts;
  const uint16_t *layout_index; // [k][columns]
  const ukern_product_choice *choices;
  const uint16_t *index; // [m][k][n], with one more class of n, for a C that is one dense column
} ukern_product_table;

// The best first. Each list ends with NULL.
extern const ukern_transpose_table *const ukern_transpose_tables[];
extern const ukern_product_table *const ukern_product_tables[];

#endif
