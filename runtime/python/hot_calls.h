// The functions on the path of every call. Through cffi, each would cost more than a small kernel.
#ifndef UK_HOT_CALLS_H
#define UK_HOT_CALLS_H

#include <stdint.h>

// Adds them to the module with this id(); ukern/_native.pyi describes them. Returns 0 on success.
int uk_add_hot_calls(uintptr_t module);

#endif
