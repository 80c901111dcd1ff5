// Runs a program on the calling thread.
#include "program.h"

int uk_run(const uk_program *program, char *const *arrays, char *workspace, uk_step_time *times) {
  (void)times;
  char *slots[UK_SLOT_ARRAYS + UK_MAX_ARRAYS];
  uk_fill_slots(slots, program, arrays, workspace);
  int status = UK_OK;
  const uk_frame frame = {.slots = slots, .scratch = workspace + program->arena_bytes, .status = &status};
  const uint64_t callers_mode = uk_enter_mode(UK_MODE_STANDARD);
  for (size_t i = 0; i < program->step_count && status == UK_OK; i++) {
    const uk_step *step = &program->steps[i];
    if (program->flush_subnormals) uk_enter_mode(uk_flushing_mode(step));
    step->driver(step->job, &frame, 0, step->tasks);
  }
  uk_enter_mode(callers_mode);
  return status;
}
