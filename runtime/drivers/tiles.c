#include "tiles.h"

#include "float_mode.h"

void uk_drive_tiles(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_tiles_job *j = job;
  const uint64_t mode = uk_get_mode();
  char *slots[UK_SLOT_ARRAYS + UK_MAX_BINDINGS];
  slots[UK_SLOT_ABSOLUTE] = NULL, slots[UK_SLOT_ARENA] = frame->scratch;
  for (size_t task = first; task < last; task++) {
    size_t image = task, rest = uk_split(&image, j->tasks_per_image);
    const uk_region *r = j->regions;
    while (rest >= r->tasks) rest -= r++->tasks;
    const size_t block = uk_split(&rest, r->deep), column = uk_split(&rest, r->across);
    const size_t place[4] = {image, rest, column, block};
    for (size_t i = 0; i < r->binding_count; i++) {
      uk_ref ref = r->bindings[i].ref;
      for (int axis = 0; axis < 4; axis++)
        ref.offset += (ptrdiff_t)place[axis] * r->bindings[i].stride[axis];
      slots[UK_SLOT_ARRAYS + i] = uk_at(frame, ref);
    }
    const uk_frame inner = {.slots = slots,
                            .scratch =
                                r->arena_bytes ? frame->scratch + r->arena_bytes : frame->scratch};
    for (const uk_tile_step *step = r->steps; step < r->steps + r->step_count; step++) {
      uk_enter_mode(step->multiplies ? mode : UK_MODE_STANDARD);
      step->driver(step->job, &inner, 0, step->tasks);
      uk_lap(frame, step->phase);
    }
  }
  uk_enter_mode(mode);
}
