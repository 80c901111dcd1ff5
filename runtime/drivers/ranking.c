#include "ranking.h"

#include <string.h>

typedef struct {
  uint64_t key;
  int64_t position;
} entry;

// An unsigned number that orders as the element does.
static inline uint64_t key_of(const uk_ranking_job *j, const char *at) {
  const uint64_t sign = UINT64_C(1) << 63;
  union { uint8_t u8; uint16_t u16; uint32_t u32; uint64_t u64; } x;
  const uint64_t bits = j->size == 4   ? (memcpy(&x, at, 4), (uint64_t)x.u32 << 32)
                        : j->size == 8 ? (memcpy(&x, at, 8), x.u64)
                        : j->size == 2 ? (memcpy(&x, at, 2), (uint64_t)x.u16 << 48)
                                       : (memcpy(&x, at, 1), (uint64_t)x.u8 << 56);
  if (!j->is_float) return j->is_signed ? bits ^ sign : bits;
  const uint64_t magnitude = bits & ~sign, infinity = (uint64_t)(j->size == 4 ? 0x7F8 : 0x7FF) << 52;
  return magnitude > infinity ? UINT64_MAX : bits & sign ? sign - magnitude : sign + magnitude;
}

static inline int after(entry a, entry b) { return a.key < b.key || (a.key == b.key && a.position > b.position); }

// The heap's root is the entry that comes last.
static void sink(entry *heap, size_t count, size_t at, entry e) {
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && after(heap[child + 1], heap[child]);
    if (!after(heap[child], e)) break;
    heap[at] = heap[child];
  }
  heap[at] = e;
}

void uk_drive_ranking(const void *job, const uk_frame *frame, size_t first, size_t last) {
  const uk_ranking_job *j = job;
  const uint64_t flip = j->least ? UINT64_MAX : 0;
  const size_t wanted = j->wanted;
  entry *heap = (entry *)(void *)frame->scratch;
  for (size_t task = first; task < last; task++) {
    char *out = uk_at(frame, j->output);
    const char *in = uk_at(frame, j->input);
    for (size_t d = 0, rest = task; d < j->depth; d++) {
      const ptrdiff_t i = (ptrdiff_t)uk_split(&rest, j->loops[d].count);
      out += i * j->loops[d].stride[0], in += i * j->loops[d].stride[1];
    }
    for (size_t i = wanted; i--;)
      sink(heap, wanted, i, (entry){key_of(j, in + (ptrdiff_t)i * j->line.stride[1]) ^ flip, (int64_t)i});
    for (size_t i = wanted; i < j->line.count; i++) {
      const uint64_t key = key_of(j, in + (ptrdiff_t)i * j->line.stride[1]) ^ flip;
      if (key > heap->key) sink(heap, wanted, 0, (entry){key, (int64_t)i});
    }
    for (size_t left = wanted; left--;) {
      memcpy(out + (ptrdiff_t)left * j->line.stride[0], &heap->position, sizeof heap->position);
      sink(heap, left, 0, heap[left]);
    }
  }
}
