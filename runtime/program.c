#include "program.h"

#include <pthread.h>
#include <string.h>

#include "clock.h"
#include "pool.h"
#include "workspace.h"

typedef struct {
  const uk_step *step;
  char *const *slots;
  char *scratch;
  size_t scratch_bytes;
  uint64_t mode;
  uk_step_time *time;
  int status;
} call;

typedef struct {
  uint64_t since;
  uint64_t phases[UK_PHASES];
} watch;

static int thread_limit;

void uk_set_thread_limit(int limit) { __atomic_store_n(&thread_limit, limit, __ATOMIC_RELAXED); }
int uk_get_thread_limit(void) { return __atomic_load_n(&thread_limit, __ATOMIC_RELAXED); }

static size_t allowed_threads(const uk_program *program) {
  const int limit = program->caps & UK_CAP_LIMIT ? uk_get_thread_limit() : 0;
  return limit > 0 ? uk_min(program->threads, (size_t)limit) : program->threads;
}

static void lap(void *argument, size_t phase) {
  watch *w = argument;
  const uint64_t now = uk_nanoseconds();
  w->phases[phase] += now - w->since;
  w->since = now;
}

static void run_tasks(void *context, size_t thread, size_t first, size_t last) {
  call *c = context;
  uk_frame frame = {.slots = c->slots, .scratch = c->scratch, .status = &c->status};
  if (thread) frame.scratch += thread * c->scratch_bytes, uk_enter_mode(c->mode);
  if (!c->time) {
    c->step->driver(c->step->job, &frame, first, last);
    return;
  }
  watch w = {.since = uk_nanoseconds()};
  frame.lap = lap, frame.watch = &w;
  c->step->driver(c->step->job, &frame, first, last);
  for (size_t p = 0; p < UK_PHASES; p++)
    __atomic_fetch_add(&c->time->phases[p], w.phases[p], __ATOMIC_RELAXED);
}

int uk_run(const uk_program *program, char *const *arrays, char *workspace, uk_step_time *times) {
  const size_t bytes = program->arena_bytes + program->threads * program->scratch_bytes;
  const int borrowed = bytes && !workspace;
  if (borrowed && !(workspace = uk_workspace_take(bytes))) return UK_NO_MEMORY;

  char *slots[UK_SLOT_ARRAYS + UK_MAX_ARRAYS];
  uk_fill_slots(slots, program, arrays, workspace);

  call c = {.slots = slots,
            .scratch = bytes ? workspace + program->arena_bytes : NULL,
            .scratch_bytes = program->scratch_bytes,
            .mode = UK_MODE_STANDARD};
  const uint64_t callers_mode = uk_enter_mode(c.mode);
  const size_t granted =
      program->threads > 1 ? uk_pool_acquire(allowed_threads(program), program->caps & UK_CAP_AFFINITY) : 1;

  for (size_t i = 0; i < program->step_count && c.status == UK_OK; i++) {
    const uint64_t start = times ? uk_nanoseconds() : 0;
    const size_t threads = uk_min(granted, program->steps[i].threads);
    c.step = &program->steps[i];
    c.time = times ? &times[i] : NULL;
    if (program->flush_subnormals) uk_enter_mode(c.mode = uk_flushing_mode(c.step));
    if (threads > 1) uk_pool_run(run_tasks, &c, c.step->tasks, threads);
    else run_tasks(&c, 0, 0, c.step->tasks);
    if (times) times[i].elapsed += uk_nanoseconds() - start;
  }

  if (granted > 1) uk_pool_release();
  uk_enter_mode(callers_mode);
  if (borrowed) uk_workspace_trim();
  return c.status;
}

// A plan's lock holds the process's fork generation, so that a child of fork can tell that the thread
// which held it is gone.
static uint32_t generation = 1;

static void next_generation(void) { generation++; }

__attribute__((constructor)) static void count_forks(void) { pthread_atfork(NULL, NULL, next_generation); }

int uk_run_plan(uk_plan *plan, char *const *arrays) {
  while (__atomic_exchange_n(&plan->turn, generation, __ATOMIC_ACQUIRE) == generation)
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
  const int status = uk_run(plan->program, arrays, NULL, NULL);
  __atomic_store_n(&plan->turn, 0, __ATOMIC_RELEASE);
  return status;
}
