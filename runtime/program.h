// Runs programs: immutable lists of steps that hold no caller's pointers and no scratch.
#ifndef UK_PROGRAM_H
#define UK_PROGRAM_H

#include "driver.h"
#include "float_mode.h"

typedef struct {
  uk_driver_fn *driver;
  const void *job;
  size_t tasks, threads;
  int multiplies; // it is, or holds, a product or a convolution
} uk_step;

typedef struct {
  const uk_step *steps;
  size_t step_count;
  size_t arena_bytes;   // shared by the steps
  size_t scratch_bytes; // for each thread
  size_t threads;       // the most that any step uses
  int caps;             // UK_CAP_* bits: what may lower that count at run time
  int flush_subnormals; // in the steps that multiply
  size_t array_count;
} uk_program;

// Where profiling adds up nanoseconds, one record for each step.
typedef struct {
  uint64_t elapsed;
  uint64_t phases[UK_PHASES]; // summed over threads
} uk_step_time;

enum { UK_OK, UK_NO_MEMORY, UK_OVERLAP, UK_READ_ONLY };
// Statuses from here on are a program's own, for data that a step refuses. The outputs are then unfinished.
enum { UK_FIRST_FAULT = 32 };
enum { UK_MAX_ARRAYS = 256 };
enum { UK_CAP_LIMIT = 1, UK_CAP_AFFINITY = 2 };

// `workspace` is NULL for the calling thread's own, or aligned to 64 and as long as the arena and
// every thread's scratch together. `times` is NULL unless profiling.
int uk_run(const uk_program *program, char *const *arrays, char *workspace, uk_step_time *times);

// A program bound to arrays. Calls on one plan take turns.
typedef struct {
  const uk_program *program;
  char *const *arrays;
  uint32_t turn;
} uk_plan;

// `arrays` are the plan's own, unless those have moved.
int uk_run_plan(uk_plan *plan, char *const *arrays);

// The cap on programs with UK_CAP_LIMIT. 0 means none.
void uk_set_thread_limit(int limit);
int uk_get_thread_limit(void);

#ifndef UK_CDEF
static inline void uk_fill_slots(char **slots, const uk_program *program, char *const *arrays, char *workspace) {
  slots[UK_SLOT_ABSOLUTE] = NULL, slots[UK_SLOT_ARENA] = workspace;
  for (size_t i = 0; i < program->array_count; i++) slots[UK_SLOT_ARRAYS + i] = arrays[i];
}

// For a step of a program that flushes subnormals.
static inline uint64_t uk_flushing_mode(const uk_step *step) {
  return UK_MODE_STANDARD | (step->multiplies ? UK_MODE_FLUSH : 0);
}
#endif

#endif
