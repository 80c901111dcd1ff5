#include "capi.h"

#include "general.h"

static inline double floor_of(double x) {
  const double whole = (double)(int64_t)x;
  return whole - (whole > x);
}

static int evaluate(const uk_general *g, PyObject *const *arrays, double *r) {
  for (size_t i = 0; i < g->tape_length; i++) {
    const uint32_t a = g->tape[i].a, b = g->tape[i].b;
    switch (g->tape[i].op) {
    case UK_NUMBER: r[i] = g->tape[i].number; break;
    case UK_LENGTH: r[i] = (double)PyArray_DIM((PyArrayObject *)arrays[a], (int)b); break;
    case UK_STRIDE: r[i] = (double)PyArray_STRIDE((PyArrayObject *)arrays[a], (int)b); break;
    case UK_PLUS: r[i] = r[a] + r[b]; break;
    case UK_TIMES: r[i] = r[a] * r[b]; break;
    case UK_OVER: r[i] = r[a] / r[b]; break;
    case UK_FLOOR_OVER: r[i] = floor_of(r[a] / r[b]); break;
    case UK_MODULO: r[i] = r[a] - r[b] * floor_of(r[a] / r[b]); break;
    case UK_SMALLER: r[i] = r[a] < r[b] ? r[a] : r[b]; break;
    case UK_LESS: if (!(r[a] < r[b])) return 0; break;
    case UK_AT_MOST: if (!(r[a] <= r[b])) return 0; break;
    case UK_EQUAL: if (r[a] != r[b]) return 0; break;
    case UK_UNEQUAL: if (r[a] == r[b]) return 0; break;
    }
  }
  return 1;
}

PyObject *uk_instantiate(uk_general *g, PyObject *const *arrays) {
  double few[512], *registers = g->tape_length <= 512 ? few : PyMem_Malloc(g->tape_length * sizeof *few);
  if (!registers) return PyErr_NoMemory();
  PyObject *call = NULL;
  if (evaluate(g, arrays, registers) && (call = PyBytes_FromStringAndSize((const char *)g->image, 8 * (Py_ssize_t)g->words))) {
    char *const start = PyBytes_AsString(call);
    for (size_t i = 0; i < g->pointer_count; i++) {
      const char *pointer = start + g->image[g->pointers[i]];
      memcpy(start + 8 * (size_t)g->pointers[i], &pointer, 8);
    }
    for (const uint32_t *patch = g->patches; patch < g->patches + 2 * g->patch_count; patch += 2) {
      const int64_t value = (int64_t)registers[patch[1]];
      memcpy(start + 8 * (size_t)patch[0], &value, 8);
    }
    __atomic_fetch_add(&g->uses, 1, __ATOMIC_RELAXED);
  }
  if (registers != few) PyMem_Free(registers);
  return call;
}
