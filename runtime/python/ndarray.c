#include "capi.h"

#include "ndarray.h"

// Below this, aligning a result costs more than the kernels gain from it.
enum { ALIGN_FROM = 16 << 10, LINE = 64 };

uintptr_t uk_array_address(uintptr_t array) { return (uintptr_t)PyArray_DATA((PyArrayObject *)array); }

// The head of DLPack's DLTensor, which a DLManagedTensor starts with, and of its versioned form.
typedef struct {
  void *data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
  uint16_t lanes;
} dl_tensor;
typedef struct {
  uint32_t major, minor;
  void *manager, (*deleter)(void *);
  uint64_t flags;
  dl_tensor tensor;
} dl_versioned;
enum { DL_UINT = 1, DL_BFLOAT = 4 };

int uk_relabel_bfloat16(uintptr_t object) {
  const PyGILState_STATE state = PyGILState_Ensure(); // cffi has released it
  PyObject *capsule = (PyObject *)object;
  dl_tensor *tensor = NULL;
  if (PyCapsule_IsValid(capsule, "dltensor")) tensor = PyCapsule_GetPointer(capsule, "dltensor");
  if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    dl_versioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->major == 1) tensor = &managed->tensor;
  }
  PyGILState_Release(state);
  if (!tensor || tensor->code != DL_BFLOAT || tensor->bits != 16 || tensor->lanes != 1) return 0;
  tensor->code = DL_UINT;
  return 1;
}

static int within(PyArrayObject *array, int axis, const char *at, int64_t bound) {
  const int rank = PyArray_NDIM(array), swapped = PyArray_ISBYTESWAPPED(array);
  const npy_intp stride = rank ? PyArray_STRIDE(array, axis) : 0;
  const npy_intp length = rank ? PyArray_DIM(array, axis) : 1, count = stride ? length : length != 0;
  int good = 1;
  if (axis + 1 < rank) {
    for (npy_intp i = 0; i < count; i++) good &= within(array, axis + 1, at + i * stride, bound);
    return good;
  }
  for (npy_intp i = 0; i < count; i++) {
    uint32_t bits;
    memcpy(&bits, at + i * stride, sizeof bits);
    const int32_t value = (int32_t)(swapped ? __builtin_bswap32(bits) : bits);
    good &= (uint64_t)(value + bound) < (uint64_t)(2 * bound);
  }
  return good;
}

static int check_bound(const uk_call *call, PyObject *const *arrays) {
  if (!call->bound) return UK_OK;
  PyArrayObject *array = (PyArrayObject *)arrays[call->bounded];
  return within(array, 0, PyArray_BYTES(array), call->bound) ? UK_OK : UK_OUT_OF_BOUND;
}

int uk_check_contents(const uk_call *call, PyObject *const *arrays) {
  for (size_t i = 0; i < call->result_count; i++)
    if (!PyArray_ISWRITEABLE((PyArrayObject *)arrays[call->input_count + i])) return UK_READ_ONLY;
  return check_bound(call, arrays);
}

int uk_check_arrays(const uk_call *call, PyObject *const *arrays) {
  const int status = uk_check_contents(call, arrays);
  const uk_extent *extents = call->extents;
  const size_t out = call->input_count;
  for (size_t i = 0; status == UK_OK && extents && i < out; i++) {
    const intptr_t apart = (intptr_t)(uk_array_address((uintptr_t)arrays[i]) - uk_array_address((uintptr_t)arrays[out]));
    const int meet = apart + extents[i].low < extents[out].high && extents[out].low < apart + extents[i].high;
    if (meet && (apart || !extents[i].in_place)) return UK_OVERLAP;
  }
  return status;
}

static PyObject *new_array(PyArray_Descr *dtype, int rank, const npy_intp *shape, char *data) {
  Py_INCREF((PyObject *)dtype);
  return PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, NULL, data, data ? NPY_ARRAY_WRITEABLE : 0, NULL);
}

// malloc gives blocks this large back to the system, and the next result would then spend more time on fresh
// pages than on its arithmetic. So the last two are kept, and used again once no result refers to them.
static PyObject *new_bytes(npy_intp size) {
#ifndef Py_GIL_DISABLED
  enum { KEPT_FROM = 31 << 20, KEPT_UP_TO = 65 << 20 };
  static PyObject *kept[2];
  static size_t oldest;
  if (size >= KEPT_FROM && size <= KEPT_UP_TO) {
    for (size_t i = 0; i < 2; i++)
      if (kept[i] && Py_REFCNT(kept[i]) == 1 && PyArray_NBYTES((PyArrayObject *)kept[i]) >= size &&
          PyArray_ISWRITEABLE((PyArrayObject *)kept[i]))
        return Py_NewRef(kept[i]);
    PyObject *memory = PyArray_SimpleNew(1, &size, NPY_UINT8), *dropped = kept[oldest ^= 1];
    kept[oldest] = Py_XNewRef(memory);
    Py_XDECREF(dropped);
    return memory;
  }
#endif
  return PyArray_SimpleNew(1, &size, NPY_UINT8);
}

PyObject *uk_new_result(const uk_result *result) {
  PyArray_Descr *dtype = (PyArray_Descr *)result->dtype;
  if (result->bytes < ALIGN_FROM) return new_array(dtype, result->rank, result->shape, NULL);
  PyObject *memory = new_bytes((npy_intp)result->bytes + LINE);
  if (!memory) return NULL;
  char *start = PyArray_BYTES((PyArrayObject *)memory);
  PyObject *array = new_array(dtype, result->rank, result->shape, start + -(uintptr_t)start % LINE);
  if (!array) Py_DECREF(memory);
  else if (PyArray_SetBaseObject((PyArrayObject *)array, memory)) Py_CLEAR(array);
  return array;
}
