#include "chunks.h"

void uk_drive_chunks(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_chunks_job *j = job;
  char *arrays[UK_MAX_ARRAYS];
  for (size_t chunk = first; chunk < last; chunk++) {
    const uk_program *program = chunk + 1 < j->count || !j->last ? j->program : j->last;
    for (size_t i = 0; i < program->array_count; i++)
      arrays[i] = uk_at(frame, (uk_ref){UK_SLOT_ARRAYS + i, (ptrdiff_t)chunk * j->strides[i]});
    const int status = uk_run(program, arrays, frame->scratch, NULL);
    if (status != UK_OK) {
      uk_fail(frame, status);
      return;
    }
  }
}
