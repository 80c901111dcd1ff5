// Only ukern's own Python calls these, so they trust the types of their arguments.
#define Py_LIMITED_API 0x030B0000
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <numpy/ndarraytypes.h>

#include "hot_calls.h"
#include "ndarray.h"

static void *pointer(PyObject *tuple, Py_ssize_t i) { return PyLong_AsVoidPtr(PyTuple_GetItem(tuple, i)); }

// A brief run keeps the GIL: getting it back can take far longer than the run.
static PyThreadState *leave_python(PyObject *brief) { return brief == Py_True ? NULL : PyEval_SaveThread(); }

static void return_to_python(PyThreadState *thread) {
  if (thread) PyEval_RestoreThread(thread);
}

static PyObject *layouts(PyObject *Py_UNUSED(module), PyObject *arrays) {
  const Py_ssize_t count = PyTuple_Size(arrays);
  PyObject *key = PyTuple_New(2 * count);
  for (Py_ssize_t i = 0; key && i < count; i++) {
    PyArrayObject *array = (PyArrayObject *)PyTuple_GetItem(arrays, i);
    npy_intp axes[NPY_MAXDIMS][2];
    const int rank = PyArray_NDIM(array);
    for (int d = 0; d < rank; d++) axes[d][0] = PyArray_DIM(array, d), axes[d][1] = PyArray_STRIDE(array, d);
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)axes, rank * (Py_ssize_t)sizeof axes[0]);
    PyTuple_SetItem(key, 2 * i, bytes);
    PyTuple_SetItem(key, 2 * i + 1, Py_NewRef((PyObject *)PyArray_DESCR(array)));
    if (!bytes) Py_CLEAR(key);
  }
  return key;
}

static PyObject *run_program(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t Py_UNUSED(count)) {
  const uk_program *program = pointer(args[0], 0);
  uintptr_t arrays[UK_MAX_ARRAYS];
  char *data[UK_MAX_ARRAYS];
  for (size_t i = 0; i < program->array_count; i++) {
    arrays[i] = (uintptr_t)PyTuple_GetItem(args[1], (Py_ssize_t)i);
    data[i] = PyArray_DATA((PyArrayObject *)arrays[i]);
  }
  int status = args[2] == Py_True ? uk_check_arrays(program->array_count, pointer(args[0], 1), arrays) : UK_OK;
  if (status == UK_OK) {
    PyThreadState *thread = leave_python(PyTuple_GetItem(args[0], 2));
    status = uk_run(program, data, NULL, NULL);
    return_to_python(thread);
  }
  return PyLong_FromLong(status);
}

static PyObject *run_plan(PyObject *Py_UNUSED(module), PyObject *bound) {
  uk_plan *plan = pointer(bound, 0);
  PyThreadState *thread = leave_python(PyTuple_GetItem(bound, 1));
  const int status = uk_run_plan(plan);
  return_to_python(thread);
  if (status == UK_OK) return Py_NewRef(PyTuple_GetItem(bound, 2));
  return PyErr_Format(PyExc_MemoryError, "ukern could not allocate the workspace for this call");
}

int uk_add_hot_calls(uintptr_t module) {
  static PyMethodDef functions[] = {
      {"layouts", layouts, METH_O, NULL},
      {"run_program", (PyCFunction)(void (*)(void))run_program, METH_FASTCALL, NULL},
      {"run_plan", run_plan, METH_O, NULL},
      {NULL, NULL, 0, NULL},
  };
  const PyGILState_STATE state = PyGILState_Ensure();
  const int status = PyModule_AddFunctions((PyObject *)module, functions);
  PyErr_Clear();
  PyGILState_Release(state);
  return status;
}
