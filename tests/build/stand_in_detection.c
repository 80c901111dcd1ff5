// With the linker's --wrap, makes the library find the features STOOD_IN wherever their stand-in can run.
#include "cpu.h"

uint32_t __real_uk_cpu_features(void);
uint32_t __wrap_uk_cpu_features(void) {
  const uint32_t found = __real_uk_cpu_features();
  return found & UK_CPU_AVX2 ? found | (STOOD_IN) : found;
}
