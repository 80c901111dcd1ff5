// As much of string.h as the kernels use. Each becomes an instruction.
#include <stddef.h>

#define memcpy __builtin_memcpy
#define memset __builtin_memset
