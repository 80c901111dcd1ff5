// Several callers share the pool, their programs and one plan. Built with ThreadSanitizer.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "program.h"

enum { CALLERS = 3, ROUNDS = 600, LENGTH = 97, MOST_THREADS = 5 };

// Each step reads what other threads wrote in the one before, so a missing barrier is a race.
static void mirror_into_arena(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const int *values = (int *)frame->slots[UK_SLOT_ARRAYS];
  int *arena = (int *)frame->slots[UK_SLOT_ARENA], *scratch = (int *)frame->scratch;
  for (size_t i = first; i < last; i++) {
    *scratch = values[LENGTH - 1 - i] + *(const int *)job;
    arena[i] = *scratch;
  }
  uk_lap(frame, 0);
}

static void mirror_back(const void *job, const uk_frame *frame, size_t first, size_t last) {
  int *values = (int *)frame->slots[UK_SLOT_ARRAYS];
  const int *arena = (int *)frame->slots[UK_SLOT_ARENA];
  for (size_t i = first; i < last; i++) values[i] = arena[LENGTH - 1 - i] + *(const int *)job;
}

static const int one = 1;
static uk_step steps[MOST_THREADS][2];
static uk_program programs[MOST_THREADS];
static int shared[LENGTH];
static uk_plan plan = {.program = &programs[2], .arrays = (char *[]){(char *)shared}};

static void expect(const int *values, int wanted) {
  for (int i = 0; i < LENGTH; i++) {
    if (values[i] == wanted) continue;
    fprintf(stderr, "element %d is %d, not %d\n", i, values[i], wanted);
    exit(1);
  }
}

static void *caller(void *seed) {
  unsigned state = (unsigned)(size_t)seed;
  int own[LENGTH] = {0};
  uk_step_time times[2] = {0};
  for (int round = 1; round <= ROUNDS; round++) {
    const uk_program *program = &programs[rand_r(&state) % MOST_THREADS];
    uk_run(program, (char *[]){(char *)own}, NULL, round % 2 ? times : NULL);
    expect(own, 2 * round);
    uk_run_plan(&plan, plan.arrays);
    uk_set_thread_limit(rand_r(&state) % MOST_THREADS);
    // Long enough for the workers to fall asleep.
    if (round % 50 == 0) nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
  }
  return NULL;
}

int main(void) {
  for (size_t i = 0; i < MOST_THREADS; i++) {
    steps[i][0] = (uk_step){mirror_into_arena, &one, LENGTH, i + 1, 1};
    steps[i][1] = (uk_step){mirror_back, &one, LENGTH, i / 2 + 1, 0};
    programs[i] = (uk_program){.steps = steps[i], .step_count = 2, .arena_bytes = 512,
                               .scratch_bytes = 64, .threads = i + 1, .caps = UK_CAP_LIMIT,
                               .flush_subnormals = i % 2, .array_count = 1};
  }
  pthread_t callers[CALLERS];
  for (size_t i = 0; i < CALLERS; i++)
    if (pthread_create(&callers[i], NULL, caller, (void *)i)) return 1;
  for (size_t i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
  expect(shared, 2 * ROUNDS * CALLERS);
  return 0;
}
