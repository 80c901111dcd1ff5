#include "timing.h"

#include <string.h>

#include "clock.h"

static double since(uint64_t start) { return (double)(uk_nanoseconds() - start) * 1e-9; }

double uk_time_plan(uk_plan *plan, size_t iterations) {
  const uint64_t start = uk_nanoseconds();
  while (iterations--) {
    const int status = uk_run(plan->program, plan->arrays, NULL, NULL);
    if (status != UK_OK) return -status;
  }
  return since(start);
}

double uk_time_probe(uk_probe_fn *probe, size_t count, void *data, size_t iterations) {
  char sink[64];
  const uint64_t start = uk_nanoseconds();
  while (iterations--) probe(count, data, sink);
  return since(start);
}

double uk_time_memcpy(void *to, const void *from, size_t bytes, size_t iterations) {
  const uint64_t start = uk_nanoseconds();
  while (iterations--) {
    memcpy(to, from, bytes);
    __asm__ volatile("" : : "r"(to) : "memory");
  }
  return since(start);
}

double uk_time_chain(size_t iterations) {
  // The addend is in a register: some cores fold additions of constants away.
  uint64_t sum = 0, addend = 1;
  __asm__ volatile("" : "+r"(addend));
  const uint64_t start = uk_nanoseconds();
  while (iterations--) {
#pragma GCC unroll 64
    for (int i = 0; i < UK_CHAIN_CYCLES; i++) {
      sum += addend;
      __asm__ volatile("" : "+r"(sum));
    }
  }
  return since(start);
}
