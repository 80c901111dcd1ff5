#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/ndarraytypes.h>

#include "ndarray.h"

uintptr_t uk_array_address(uintptr_t array) { return (uintptr_t)PyArray_DATA((PyArrayObject *)array); }

int uk_check_arrays(size_t count, const uk_extent *extents, const uintptr_t *arrays) {
  const size_t out = count - 1;
  if (!(PyArray_FLAGS((PyArrayObject *)arrays[out]) & NPY_ARRAY_WRITEABLE)) return UK_READ_ONLY;
  for (size_t i = 0; i < out; i++) {
    const intptr_t apart = (intptr_t)(uk_array_address(arrays[i]) - uk_array_address(arrays[out]));
    const int meet = apart + extents[i].low < extents[out].high && extents[out].low < apart + extents[i].high;
    if (meet && (apart || !extents[i].in_place)) return UK_OVERLAP;
  }
  return UK_OK;
}
