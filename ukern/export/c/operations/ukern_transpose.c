// A whole transpose, cut into blocks for the caches.
#include <string.h>

#include "blocks.h"
#include "ukern_choice.h"

enum { RUN_BYTES = 4096 }; // of a block, along each side

typedef struct {
  size_t element_size, width, height;
} matrix;

static ukern_fit fit(const ukern_variant *v, const void *call) {
  const matrix *m = call;
  if (v->element_size != m->element_size || strcmp(v->family, "transpose")) return UKERN_UNABLE;
  return v->rows <= m->height && v->columns <= m->width ? UKERN_SUITED : UKERN_ABLE;
}

static uk_side side(size_t extent, size_t size, size_t tile, ptrdiff_t output, ptrdiff_t input) {
  const size_t block = (RUN_BYTES / size + tile - 1) / tile * tile;
  return (uk_side){extent, block, extent < block ? 1 : extent / block, {output, input, 0}};
}

ukern_status ukern_transpose(const ukern_variant *variant, size_t element_size, const void *input,
                             void *output, ptrdiff_t input_stride, ptrdiff_t output_stride,
                             size_t width, size_t height) {
  const ukern_variant *v = ukern_choose(variant, fit, &(matrix){element_size, width, height});
  if (!v) return UKERN_NO_VARIANT;
  if (!width || !height) return UKERN_OK;
  const ptrdiff_t size = (ptrdiff_t)element_size;
  const uk_transpose_job job = {
      .blocks = {.operands = {{0, 0}, {1, 0}, {1, 0}},
                 .rows = side(height, element_size, v->rows, size, input_stride),
                 .columns = side(width, element_size, v->columns, output_stride, size)},
      .kernel = (uk_transpose_fn *)v->function};
  char *const slots[] = {output, (char *)input};
  const size_t tasks = job.blocks.rows.blocks * job.blocks.columns.blocks;
  uk_drive_transpose(&job, &(uk_frame){.slots = slots}, 0, tasks);
  return UKERN_OK;
}
