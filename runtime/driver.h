// What every loop driver receives. Drivers neither allocate nor thread.
#ifndef UK_DRIVER_H
#define UK_DRIVER_H

#include "signatures.h"

// Jobs hold no caller's pointers: they name a slot, which each call fills.
enum { UK_SLOT_ABSOLUTE, UK_SLOT_ARENA, UK_SLOT_ARRAYS };

typedef struct {
  size_t slot;
  ptrdiff_t offset;
} uk_ref;

// A driver that chains kernels reports the time of each as one of this many phases.
enum { UK_PHASES = 12 };

typedef struct {
  char *const *slots;
  char *scratch; // this thread's own, aligned to a cache line
  // NULL unless profiling. Charges the time since the last call to `phase`.
  void (*lap)(void *watch, size_t phase);
  void *watch;
  int *status; // of the run, which all its threads share: see uk_fail
} uk_frame;

// Runs tasks [first, last) of a job.
typedef void uk_driver_fn(const void *job, const uk_frame *frame, size_t first, size_t last);

// One outer loop over up to three operands.
typedef struct {
  size_t count;
  ptrdiff_t stride[3];
} uk_loop;

// A look-up that a driver applies to the bytes that it has just written, while they are in cache.
typedef struct {
  uk_map_fn *kernel; // NULL for none
  uk_map_params params;
} uk_table;

// Where a driver notes the range of the floats that it has just written, while they are in cache.
typedef struct {
  uk_ref bounds; // two floats that start at zero: the greatest value, and minus the least. NaN wins
  uk_lines_fn *greatest, *least; // NULL for no range
} uk_range;

#ifndef UK_CDEF
void uk_widen_range(const uk_range *range, const uk_frame *frame, const char *at, ptrdiff_t stride, size_t rows,
                    size_t columns);

static inline void uk_apply_table(const uk_table *table, char *at, size_t rows, size_t count, ptrdiff_t stride) {
  if (stride == (ptrdiff_t)count) count *= rows, rows = 1;
  table->kernel(rows, count, at, stride, NULL, 0, at, stride, &table->params);
}

static inline char *uk_at(const uk_frame *frame, uk_ref ref) {
  return (char *)((uintptr_t)frame->slots[ref.slot] + (uintptr_t)ref.offset);
}

static inline void uk_lap(const uk_frame *frame, size_t phase) {
  if (frame->lap) frame->lap(frame->watch, phase);
}

// Ends the run after this step, with a status other than 0. The driver should return.
static inline void uk_fail(const uk_frame *frame, int status) {
  __atomic_store_n(frame->status, status, __ATOMIC_RELAXED);
}

static inline size_t uk_min(size_t a, size_t b) { return a < b ? a : b; }

// Returns *index % count, and divides *index by count. Most counts are 1, which needs no slow division.
static inline size_t uk_split(size_t *index, size_t count) {
  const size_t quotient = count == 1 ? *index : *index < count ? 0 : *index / count, rest = *index - quotient * count;
  *index = quotient;
  return rest;
}
#endif

#endif
