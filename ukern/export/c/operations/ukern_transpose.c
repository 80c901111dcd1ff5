// A whole transpose, cut into blocks for the caches.
#include <string.h>

#include "blocks.h"
#include "ukern_choice.h"

enum { RUN_BYTES = 4096 }; // of a block along each side, for a variant that no table chose

typedef struct {
  size_t size, width, height;
  ptrdiff_t input_stride, output_stride;
} matrix;

static ukern_fit fit(const ukern_variant *v, const void *call) {
  const matrix *m = call;
  if (v->element_size != m->size || strcmp(v->family, "transpose")) return UKERN_UNABLE;
  return v->rows <= m->height && v->columns <= m->width ? UKERN_SUITED : UKERN_ABLE;
}

static int can_shuffle(const ukern_transpose_choice *c, const matrix *m) {
  const size_t run = c->turned ? m->height : m->width, group = c->turned ? m->width : m->height;
  return run >= c->elements && (c->turned ? m->input_stride : m->output_stride) == (ptrdiff_t)(group * m->size);
}

static size_t stride_class(const ukern_transpose_table *t, ptrdiff_t stride) {
  const size_t bytes = (size_t)(stride < 0 ? -stride : stride);
  return t->strides[bytes < t->period ? bytes : t->period + (bytes & (t->period - 1))];
}

static const ukern_transpose_choice *from_table(const matrix *m) {
  const ukern_transpose_table *const *found = ukern_transpose_tables, *t;
  while ((t = *found++) && !(t->element_size == m->size && ukern_has(t->features))) {}
  if (!t) return NULL;
  size_t kind = stride_class(t, m->output_stride), count = t->sides.count;
  if (kind < UKERN_CROWDED && stride_class(t, m->input_stride) >= UKERN_CROWDED) kind = UKERN_BADLY_READ;
  const uint16_t *index = t->index + ukern_class(t->sides, m->height) * UKERN_STRIDES * count + ukern_class(t->sides, m->width);
  const ukern_transpose_choice *choice = &t->choices[index[kind * count]];
  return choice->shuffle && !can_shuffle(choice, m) ? &t->choices[index[UKERN_GAPPED * count]] : choice;
}

static uk_side side(size_t extent, size_t block, ptrdiff_t output, ptrdiff_t input) {
  if (!block || extent < block) block = extent;
  return (uk_side){extent, block, extent < 2 * block ? 1 : extent / block, {output, input, 0}};
}

static void run(const ukern_transpose_choice *c, const matrix *m, const void *input, void *output) {
  const ptrdiff_t size = (ptrdiff_t)m->size;
  const uk_side down = side(m->height, c->turned ? c->columns : c->rows, size, m->input_stride);
  const uk_side across = side(m->width, c->turned ? c->rows : c->columns, m->output_stride, size);
  const size_t tasks = down.blocks * across.blocks;
  if (c->transpose && tasks == 1) {
    c->transpose(input, output, m->input_stride, m->output_stride, m->width, m->height);
    return;
  }
  union {
    uk_blocks blocks;
    uk_transpose_job transpose;
    uk_copy_job copy;
    uk_shuffle_job shuffle;
  } job;
  job.blocks.operands[0] = (uk_ref){0, 0}, job.blocks.operands[1] = job.blocks.operands[2] = (uk_ref){1, 0};
  job.blocks.rows = c->turned ? across : down, job.blocks.columns = c->turned ? down : across, job.blocks.depth = 0;
  char *const slots[] = {output, (char *)input};
  const uk_frame frame = {.slots = slots};
  if (c->transpose) {
    job.transpose.kernel = c->transpose;
    uk_drive_transpose(&job, &frame, 0, tasks);
  } else if (c->copy) {
    job.copy.kernel = c->copy, job.copy.size = m->size, job.copy.layers = (uk_loop){.count = 1};
    uk_drive_copy(&job, &frame, 0, tasks);
  } else {
    job.shuffle.kernel = c->shuffle, job.shuffle.params = *c->params, job.shuffle.elements = c->elements;
    if (c->turned) job.shuffle.params.output_stride = m->output_stride;
    else job.shuffle.params.input_stride = m->input_stride;
    job.blocks.rows = side(1, 1, 0, 0); // the kernel takes the short side whole
    uk_drive_shuffle(&job, &frame, 0, job.blocks.columns.blocks);
  }
}

ukern_status ukern_transpose(const ukern_variant *variant, size_t element_size, const void *input,
                             void *output, ptrdiff_t input_stride, ptrdiff_t output_stride,
                             size_t width, size_t height) {
  const matrix m = {element_size, width, height, input_stride, output_stride};
  const ukern_transpose_choice *choice = variant ? NULL : from_table(&m);
  ukern_transpose_choice plain;
  if (!choice) {
    const ukern_variant *v = ukern_choose(variant, fit, &m);
    if (!v) return UKERN_NO_VARIANT;
    plain = (ukern_transpose_choice){.transpose = (uk_transpose_fn *)v->function}, choice = &plain;
    plain.rows = (RUN_BYTES / element_size + v->rows - 1) / v->rows * v->rows;
    plain.columns = (RUN_BYTES / element_size + v->columns - 1) / v->columns * v->columns;
  }
  if (!width || !height) return UKERN_OK;
  const int is_run = (width == 1 && input_stride == (ptrdiff_t)element_size) || (height == 1 && output_stride == (ptrdiff_t)element_size);
  if (is_run && !variant) memcpy(output, input, width * height * element_size);
  else run(choice, &m, input, output);
  return UKERN_OK;
}
