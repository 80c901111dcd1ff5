// Timing loops, in C so that no Python lies between two repetitions. All return seconds.
#ifndef UK_TIMING_H
#define UK_TIMING_H

#include "program.h"

// If a run fails, its status negated.
double uk_time_plan(uk_plan *plan, size_t iterations);
double uk_time_probe(uk_probe_fn *probe, size_t count, void *data, size_t iterations);
double uk_time_memcpy(void *to, const void *from, size_t bytes, size_t iterations);
// An iteration is a chain of dependent additions, UK_CHAIN_CYCLES long.
double uk_time_chain(size_t iterations);
enum { UK_CHAIN_CYCLES = 64 };

#endif
