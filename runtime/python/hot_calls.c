// Only ukern's own Python calls most of these, so they trust the types of their arguments.
#define UK_IMPORTS_NUMPY
#include "arguments.h"

#include "general.h"
#include "hot_calls.h"
#include "ndarray.h"

#define FUNCTION(f) ((PyCFunction)(void (*)(void))(f))

static void *pointer(PyObject *tuple, Py_ssize_t i) { return PyLong_AsVoidPtr(PyTuple_GetItem(tuple, i)); }

static char *data_of(PyObject *array) { return PyArray_BYTES((PyArrayObject *)array); }

static void unpack(PyObject *tuple, PyObject **items) {
  for (Py_ssize_t i = 0; i < Py_SIZE(tuple); i++) items[i] = PyTuple_GetItem(tuple, i);
}

static PyObject *tuple_of(PyObject *const *items, size_t count) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; tuple && i < count; i++) PyTuple_SetItem(tuple, (Py_ssize_t)i, Py_NewRef(items[i]));
  return tuple;
}

// Through `plan`, if there is one.
static int run(const uk_call *call, PyObject *const *arrays, uk_plan *plan) {
  char *data[UK_MAX_ARRAYS];
  for (size_t i = 0; i < call->input_count + call->result_count; i++) data[i] = data_of(arrays[i]);
  PyThreadState *thread = call->brief ? NULL : PyEval_SaveThread();
  const int status = plan ? uk_run_plan(plan, data) : uk_run(call->program, data, NULL, NULL);
  if (thread) PyEval_RestoreThread(thread);
  return status;
}

static PyObject *value_of(const uk_call *call, PyObject *const *results) {
  if (!call->wrap) {
    PyObject *result = Py_NewRef(results[0]);
    return call->scalar ? PyArray_Return((PyArrayObject *)result) : result;
  }
  PyObject *all = tuple_of(results, call->result_count);
  PyObject *value = all ? PyObject_CallFunctionObjArgs((PyObject *)call->wrap, all, NULL) : NULL;
  Py_XDECREF(all);
  return value;
}

// The call's value. NULL comes with an exception, or else with the reason in `status`.
// `arrays` has room for the results.
static PyObject *serve(const uk_call *call, PyObject **arrays, int may_overlap, int *status) {
  PyObject **results = arrays + call->input_count, *value = NULL;
  const size_t wanted = call->extents ? 0 : call->result_count;
  size_t made = 0;
  while (made < wanted && (results[made] = uk_new_result(&call->results[made]))) made++;
  *status = UK_OK;
  if (made == wanted) {
    *status = may_overlap ? uk_check_contents(call, arrays) : uk_check_arrays(call, arrays);
    if (*status == UK_OK && (*status = run(call, arrays, NULL)) == UK_OK)
      value = wanted ? value_of(call, results) : Py_NewRef(results[0]);
  }
  while (made) Py_DECREF(results[--made]);
  return value;
}

static PyObject *run_call(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t Py_UNUSED(count)) {
  PyObject *arrays[UK_MAX_ARRAYS];
  unpack(args[1], arrays);
  int status;
  PyObject *value = serve(PyLong_AsVoidPtr(args[0]), arrays, args[2] == Py_True, &status);
  return status == UK_OK ? value : PyLong_FromLong(status);
}

static PyObject *check_call(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t Py_UNUSED(count)) {
  PyObject *arrays[UK_MAX_ARRAYS];
  unpack(args[1], arrays);
  return PyLong_FromLong(uk_check_arrays(PyLong_AsVoidPtr(args[0]), arrays));
}

static PyObject *new_result(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t Py_UNUSED(count)) {
  const uk_call *call = PyLong_AsVoidPtr(args[0]);
  return uk_new_result(&call->results[PyLong_AsSize_t(args[1])]);
}

// The address of a new uk_call and its owner, or None.
static PyObject *instantiate(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t Py_UNUSED(count)) {
  PyObject *arrays[UK_MAX_ARRAYS];
  unpack(args[1], arrays);
  PyObject *call = uk_instantiate(PyLong_AsVoidPtr(args[0]), arrays);
  if (!call) return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
  return Py_BuildValue("NN", PyLong_FromVoidPtr(PyBytes_AsString(call)), call);
}

static PyObject *layouts(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t Py_UNUSED(count)) {
  PyObject *arrays = args[0], *keys = PyTuple_New(Py_SIZE(arrays));
  for (Py_ssize_t i = 0; keys && i < Py_SIZE(arrays); i++) {
    uk_key key;
    uk_start_key(&key);
    key.any_sizes = args[1] == Py_True;
    uk_describe(&key, PyTuple_GetItem(arrays, i)); // one array always fits
    PyObject *frozen = uk_freeze_key(&key);
    if (frozen) PyTuple_SetItem(keys, i, frozen);
    else Py_CLEAR(keys);
  }
  return keys;
}

// ---- Plans

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *values) {
  uk_key key;
  uk_start_key(&key);
  if (!uk_describe_each(&key, values)) Py_RETURN_NONE;
  return Py_BuildValue("NN", uk_freeze_key(&key), tuple_of(key.arrays, key.array_count));
}

static PyObject *take_turn(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t Py_UNUSED(count)) {
  PyObject *arrays[UK_MAX_ARRAYS];
  unpack(args[2], arrays);
  return PyLong_FromLong(run(PyLong_AsVoidPtr(args[1]), arrays, PyLong_AsVoidPtr(args[0])));
}

enum { PLAN, CALL, ARRAYS, WATCHED, WATCHED_KEY, VALUE, OTHERWISE };

static PyObject *run_plan(PyObject *Py_UNUSED(module), PyObject *bound) {
  uk_plan *plan = pointer(bound, PLAN);
  const uk_call *call = pointer(bound, CALL);
  PyObject *arrays[UK_MAX_ARRAYS];
  unpack(PyTuple_GetItem(bound, ARRAYS), arrays);
  uk_key key;
  uk_start_key(&key);
  int same = uk_describe_each(&key, PyTuple_GetItem(bound, WATCHED)) && uk_is_key(&key, PyTuple_GetItem(bound, WATCHED_KEY));
  for (size_t i = 0; i < call->input_count + call->result_count; i++) same &= data_of(arrays[i]) == plan->arrays[i];
  if (same && uk_check_contents(call, arrays) == UK_OK && run(call, arrays, plan) == UK_OK)
    return Py_NewRef(PyTuple_GetItem(bound, VALUE));
  return PyObject_CallNoArgs(PyTuple_GetItem(bound, OTHERWISE));
}

// ---- Repeated calls

// The state of a module that serves as one function's `self`, so that it pickles and prints as a function.
typedef struct {
  PyMethodDef definition;
  uint64_t serial; // tells apart the functions that share `known`
  PyObject *texts, *known, *learn, *operand_type;
  long met[64], passing; // hashes of calls that classes have served: some recent ones, and one not to keep
} repeater;

// An entry of `known`. For a key of any sizes, the call is a tuple of uk_general.
enum { KNOWN_KEY, KNOWN_CALL, KNOWN_ORDER };
enum { KEPT_INSTANCE_BYTES = 4096 }; // beside a larger one's run, making it again costs little

typedef struct {
  PyObject *const *values;
  Py_ssize_t count; // of the positional ones
  PyObject *names;
} arguments;

static inline int describe_call(const repeater *r, arguments args, uk_key *key, int any_sizes) {
  uk_start_key(key);
  key->any_sizes = any_sizes, key->operand_type = r->operand_type, key->words[key->word_count++] = r->serial;
  int described = !args.names || uk_describe(key, args.names);
  for (Py_ssize_t i = 0; described && i < args.count + (args.names ? Py_SIZE(args.names) : 0); i++)
    described = uk_describe(key, args.values[i]);
  return described;
}

static inline long short_hash(const uk_key *key) { return (long)(uk_hash_key(key) & 0x3FFFFFFF); }
static inline PyObject *hash_of(const uk_key *key) { return PyLong_FromLong(short_hash(key)); }

static inline PyObject *look_up(PyObject *known, const uk_key *key) {
  PyObject *hash = hash_of(key), *entry = NULL;
#ifdef Py_GIL_DISABLED
  if (hash) PyDict_GetItemRef(known, hash, &entry);
#else
  if (hash) entry = Py_XNewRef(PyDict_GetItemWithError(known, hash));
#endif
  Py_XDECREF(hash);
  if (entry && !uk_is_key(key, PyTuple_GetItem(entry, KNOWN_KEY))) Py_CLEAR(entry);
  return entry;
}

static inline void arrange(PyObject *entry, const uk_key *key, PyObject **arrays) {
  PyObject *order = PyTuple_GetItem(entry, KNOWN_ORDER);
  for (Py_ssize_t i = 0; i < Py_SIZE(order); i++) {
    PyObject *source = PyTuple_GetItem(order, i);
    arrays[i] = PyLong_CheckExact(source) ? key->arrays[PyLong_AsSsize_t(source)] : source;
  }
}

// Keeps the entry until the next one comes, or for good if it is small and has been met before.
static int remember(repeater *r, const uk_key *key, PyObject *entry, Py_ssize_t bytes) {
  const long hash = short_hash(key);
  const int stays = __atomic_exchange_n(&r->met[hash % 64], hash, __ATOMIC_RELAXED) == hash && bytes <= KEPT_INSTANCE_BYTES;
  PyObject *passed = PyLong_FromLong(__atomic_exchange_n(&r->passing, stays ? -1 : hash, __ATOMIC_RELAXED));
  if (!passed || PyDict_DelItem(r->known, passed)) PyErr_Clear();
  Py_XDECREF(passed);
  if (PyDict_Size(r->known) >= UK_MAX_REPEATS) PyDict_Clear(r->known);
  PyObject *name = PyLong_FromLong(hash);
  const int failed = !name || PyDict_SetItem(r->known, name, entry);
  Py_XDECREF(name);
  return failed;
}

// An entry for this very call, if one of the series' classes holds it.
static PyObject *of_a_class(repeater *r, const uk_key *key, const uk_key *any) {
  PyObject *series = look_up(r->known, any), *arrays[UK_MAX_ARRAYS], *call = NULL, *entry = NULL;
  if (!series) return NULL;
  PyObject *classes = PyTuple_GetItem(series, KNOWN_CALL);
  arrange(series, key, arrays);
  for (Py_ssize_t i = 0; !call && i < Py_SIZE(classes) && !PyErr_Occurred(); i++)
    call = uk_instantiate(pointer(classes, i), arrays);
  if (call)
    entry = Py_BuildValue("NNOOO", uk_freeze_key(key), PyLong_FromVoidPtr(PyBytes_AsString(call)),
                          PyTuple_GetItem(series, KNOWN_ORDER), call, series);
  if (entry && remember(r, key, entry, Py_SIZE(call))) Py_CLEAR(entry);
  Py_XDECREF(call);
  Py_DECREF(series);
  return entry;
}

// Without keys, Python only serves the call.
static PyObject *learn(const repeater *r, arguments args, const uk_key *key, const uk_key *any) {
  PyObject *keywords = PyErr_Occurred() ? NULL : PyDict_New();
  for (Py_ssize_t i = 0; keywords && args.names && i < Py_SIZE(args.names); i++)
    if (PyDict_SetItem(keywords, PyTuple_GetItem(args.names, i), args.values[args.count + i])) Py_CLEAR(keywords);
  if (!keywords) return NULL;
  PyObject *sighting = key ? Py_BuildValue("N(NN)(NN)", tuple_of(key->arrays, key->array_count), hash_of(key),
                                           uk_freeze_key(key), hash_of(any), uk_freeze_key(any))
                           : Py_NewRef(Py_None);
  return PyObject_CallFunction(r->learn, "NNN", sighting, tuple_of(args.values, (size_t)args.count), keywords);
}

static PyObject *repeat(PyObject *self, PyObject *const *values, Py_ssize_t count, PyObject *names) {
  repeater *r = PyModule_GetState(self);
  const arguments args = {values, count, names};
  uk_key key, any;
  if (!describe_call(r, args, &key, 0)) return learn(r, args, NULL, NULL);
  PyObject *entry = look_up(r->known, &key), *arrays[UK_MAX_ARRAYS];
  if (!entry) {
    if (!describe_call(r, args, &any, 1)) return learn(r, args, NULL, NULL);
    if (!(entry = of_a_class(r, &key, &any))) return learn(r, args, &key, &any);
  }
  arrange(entry, &key, arrays);
  int status;
  PyObject *value = serve(pointer(entry, KNOWN_CALL), arrays, 0, &status);
  Py_DECREF(entry);
  return status == UK_OK ? value : learn(r, args, NULL, NULL); // Python copes with an overlap, and words an error
}

static int visit_repeater(PyObject *module, visitproc visit, void *arg) {
  const repeater *r = PyModule_GetState(module);
  Py_VISIT(r->known);
  Py_VISIT(r->learn);
  Py_VISIT(r->operand_type);
  return 0;
}

static void free_repeater(void *module) {
  repeater *r = PyModule_GetState(module);
  Py_CLEAR(r->texts);
  Py_CLEAR(r->known);
  Py_CLEAR(r->learn);
  Py_CLEAR(r->operand_type);
}

static PyObject *new_repeater(PyObject *Py_UNUSED(module), PyObject *args) {
  static PyModuleDef holder = {PyModuleDef_HEAD_INIT, .m_name = "ukern._native", .m_size = sizeof(repeater),
                               .m_traverse = visit_repeater, .m_free = free_repeater};
  static uint64_t serials;
  const char *name, *doc;
  PyObject *home, *known, *learn, *operand_type;
  if (!PyArg_ParseTuple(args, "ssOOOO", &name, &doc, &home, &known, &learn, &operand_type)) return NULL;
  PyObject *self = PyModule_Create(&holder);
  if (!self) return NULL;
  repeater *r = PyModule_GetState(self);
  *r = (repeater){{name, FUNCTION(repeat), METH_FASTCALL | METH_KEYWORDS, doc},
                  __atomic_add_fetch(&serials, 1, __ATOMIC_RELAXED),
                  PyTuple_GetSlice(args, 0, 2), Py_NewRef(known), Py_NewRef(learn), Py_NewRef(operand_type), {0}, -1};
  PyObject *function = r->texts ? PyCFunction_NewEx(&r->definition, self, home) : NULL;
  Py_DECREF(self);
  return function;
}

int uk_add_hot_calls(uintptr_t module) {
  static PyMethodDef functions[] = {
      {"run_call", FUNCTION(run_call), METH_FASTCALL, NULL},
      {"check_call", FUNCTION(check_call), METH_FASTCALL, NULL},
      {"new_result", FUNCTION(new_result), METH_FASTCALL, NULL},
      {"instantiate", FUNCTION(instantiate), METH_FASTCALL, NULL},
      {"layouts", FUNCTION(layouts), METH_FASTCALL, NULL},
      {"describe", describe, METH_O, NULL},
      {"take_turn", FUNCTION(take_turn), METH_FASTCALL, NULL},
      {"run_plan", run_plan, METH_O, NULL},
      {"repeater", new_repeater, METH_VARARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  const PyGILState_STATE state = PyGILState_Ensure();
  const int failed = _import_array() || uk_prepare_keys() || PyModule_AddFunctions((PyObject *)module, functions);
  if (failed) PyErr_Print();
  PyGILState_Release(state);
  return failed;
}
