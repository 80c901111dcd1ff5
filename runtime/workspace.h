// Each calling thread keeps one workspace, so that repeated calls allocate nothing.
#ifndef UK_WORKSPACE_H
#define UK_WORKSPACE_H

#include <stddef.h>

// Aligned to a cache line; NULL if memory has run out.
char *uk_workspace_take(size_t bytes);
// Frees the workspace if it is too large to keep.
void uk_workspace_trim(void);

#endif
