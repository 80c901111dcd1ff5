// Runs a short program on each tile of an image, so that what passes between its steps stays in cache.
#ifndef UK_TILES_H
#define UK_TILES_H

#include "driver.h"

enum { UK_MAX_BINDINGS = 64 };

// Where one of the program's arrays lies for the first tile, and how it moves from tile to tile:
// with the image, down, across, and with the channels.
typedef struct {
  uk_ref ref;
  ptrdiff_t stride[4];
} uk_binding;

typedef struct {
  uk_driver_fn *driver;
  const void *job;
  size_t tasks;
  size_t phase; // that profiling charges its time to
  int multiplies; // a product or a convolution: no other step flushes subnormals
} uk_tile_step;

// A box of tiles that differ only in their place. Edges, with their padding, are regions of their own.
typedef struct {
  size_t tasks, across, deep; // tiles in all, in a row, and along the channels
  const uk_binding *bindings;
  size_t binding_count;
  const uk_tile_step *steps;
  size_t step_count;
  size_t arena_bytes; // at the start of the thread's scratch; the steps' own scratch follows
} uk_region;

// A task is one tile.
typedef struct {
  const uk_region *regions;
  size_t tasks_per_image;
} uk_tiles_job;

void uk_drive_tiles(const void *job, const uk_frame *frame, size_t first, size_t last);

#endif
