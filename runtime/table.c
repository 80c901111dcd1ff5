#include "table.h"

#include <string.h>

#include "cpu.h"
#include "signatures.h"

// The build defines UK_BUILT_<isa> as 0 or 1.
#define ADDRESS_0(symbol) NULL
#define ADDRESS_1(symbol) (void (*)(void)) symbol
#define PASTE(a, b) a##b
#define ADDRESS(built, symbol) PASTE(ADDRESS_, built)(symbol)

#define UK_ISA(...)
#define UK_KERNEL(isa, features, symbol, family, type, strategy, signature, ...) \
  uk_##signature##_fn symbol;
#include "kernels.h"
#undef UK_KERNEL

const uk_kernel uk_kernels[] = {
#define UK_KERNEL(isa, features, symbol, family, type, strategy, signature, ...) \
  {ADDRESS(UK_BUILT_##isa, symbol), features,                                    \
   #symbol "," #family "," #type "," #strategy "," #isa "," #signature "," #__VA_ARGS__},
#include "kernels.h"
#undef UK_KERNEL
#undef UK_ISA
};
const size_t uk_kernel_count = sizeof uk_kernels / sizeof uk_kernels[0];

const uk_isa uk_isas[] = {
#define UK_KERNEL(...)
#define UK_ISA(name, features, bytes, ...) {#name, __VA_ARGS__, features, bytes, UK_BUILT_##name},
#include "kernels.h"
};
const size_t uk_isa_count = sizeof uk_isas / sizeof uk_isas[0];

const char *const uk_formats[] = {
#define UK_FORMAT(...) #__VA_ARGS__,
#include "formats.h"
};
const size_t uk_format_count = sizeof uk_formats / sizeof uk_formats[0];

size_t uk_find_family(const char *family, size_t *first) {
  const size_t length = strlen(family);
  size_t count = 0;
  for (size_t i = uk_kernel_count; i--;) {
    const char *field = strchr(uk_kernels[i].row, ',') + 1;
    if (!strncmp(field, family, length) && field[length] == ',') *first = i, count++;
  }
  return count;
}
