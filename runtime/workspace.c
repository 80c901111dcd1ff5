#include "workspace.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { LARGEST_KEPT = 64 << 20, HUGE_PAGE = 2 << 20 };

static _Thread_local struct {
  void *memory;
  size_t bytes;
} own;

static pthread_key_t freed_at_exit;

__attribute__((constructor)) static void make_key(void) { pthread_key_create(&freed_at_exit, free); }

static void resize(size_t bytes) {
  free(own.memory);
  // On huge pages a tile that is sized for L2 spreads evenly over its sets, and misses no TLB.
  const size_t unit = bytes >= HUGE_PAGE / 4 ? HUGE_PAGE : 64;
  bytes = (bytes + unit - 1) / unit * unit;
  if (!bytes || posix_memalign(&own.memory, unit, bytes)) own.memory = NULL;
#ifdef MADV_HUGEPAGE
  if (own.memory && unit == HUGE_PAGE) madvise(own.memory, bytes, MADV_HUGEPAGE);
#endif
  own.bytes = own.memory ? bytes : 0;
  pthread_setspecific(freed_at_exit, own.memory);
}

char *uk_workspace_take(size_t bytes) {
  if (bytes > own.bytes) resize(bytes);
  return own.memory;
}

void uk_workspace_trim(void) {
  if (own.bytes > LARGEST_KEPT) resize(0);
}
