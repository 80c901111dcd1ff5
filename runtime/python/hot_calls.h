// The functions on the path of every call. Through cffi, each would cost more than a small kernel.
#ifndef UK_HOT_CALLS_H
#define UK_HOT_CALLS_H

#include <stdint.h>

enum { UK_MAX_REPEATS = 1024 }; // the calls that C knows, for each cache of programs

// Adds them to the module with this id(); ukern/_native.pyi describes them. Returns 0 on success.
int uk_add_hot_calls(uintptr_t module);

#endif
