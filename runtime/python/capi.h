// The headers of Python and NumPy, as every file of the binding includes them.
#ifndef UK_CAPI_H
#define UK_CAPI_H

#include <pyconfig.h>
#ifndef Py_GIL_DISABLED // free-threaded builds have no stable ABI
#define Py_LIMITED_API 0x030B0000
#endif
#include <Python.h>
#include <string.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL uk_numpy_api
#ifndef UK_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#endif
