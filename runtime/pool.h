// A small pthread pool. It spins briefly, then sleeps; it survives fork; and its workers may run
// wherever the process may, whichever thread started them.
#ifndef UK_POOL_H
#define UK_POOL_H

#include <stddef.h>

enum { UK_MAX_THREADS = 256 };

// `thread` is below the count given to uk_pool_run, and 0 on the caller.
typedef void uk_work_fn(void *context, size_t thread, size_t first, size_t last);

// Takes the pool for one caller and returns how many threads it may use, itself included.
// That is fewer than `wanted` if threads cannot be started, and 1 if the pool is busy.
// With `within_cpus`, it is also no more than the process has CPUs.
size_t uk_pool_acquire(size_t wanted, int within_cpus);
// Must follow an acquire that returned more than 1.
void uk_pool_release(void);

// Runs tasks [0, tasks) and returns when all are done.
void uk_pool_run(uk_work_fn *work, void *context, size_t tasks, size_t threads);

#endif
