#include "arguments.h"

enum { DEEPEST = 4 };

static PyObject *key_attribute, *operand_attribute;

int uk_prepare_keys(void) {
  key_attribute = PyUnicode_InternFromString("_ukern_key");
  return key_attribute && (operand_attribute = PyUnicode_InternFromString("_ukern_operand")) ? 0 : -1;
}

static inline int add_word(uk_key *key, uint64_t word) {
  if (key->word_count == UK_KEY_WORDS) return 0;
  key->words[key->word_count++] = word;
  return 1;
}

static inline int add_object(uk_key *key, PyObject *object) {
  if (key->object_count == UK_KEY_OBJECTS) return 0;
  key->objects[key->object_count++] = object;
  return 1;
}

static inline int add_hashed(uk_key *key, PyObject *object) {
  return add_word(key, (uint64_t)PyObject_Hash(object)) && add_object(key, object);
}

// Equal dtypes can differ in their metadata or their fields', which a result inherits.
static inline int add_dtype(uk_key *key, PyArray_Descr *dtype) {
  if (!PyDataType_ISLEGACY(dtype) || PyDataType_METADATA(dtype) || PyDataType_NAMES(dtype))
    return add_word(key, (uintptr_t)dtype) && add_object(key, (PyObject *)dtype);
  return add_word(key, (uint64_t)dtype->type_num << 8 | (uint8_t)dtype->byteorder) &&
         (PyTypeNum_ISNUMBER(dtype->type_num) || add_hashed(key, (PyObject *)dtype));
}

static inline int add_array(uk_key *key, PyArrayObject *array) {
  // A call that passes one array twice has another key, since either place may then stand for both.
  size_t first = 0;
  while (first < key->array_count && key->arrays[first] != (PyObject *)array) first++;
  const size_t rank = (size_t)PyArray_NDIM(array);
  if (key->array_count == UK_KEY_ARRAYS || key->word_count + 1 + 2 * rank > UK_KEY_WORDS) return 0;
  key->arrays[key->array_count++] = (PyObject *)array;
  uint64_t *word = key->words + key->word_count;
  *word++ = first << 9 | (size_t)key->any_sizes << 8 | rank;
  for (size_t d = 0; d < rank && !key->any_sizes; d++)
    *word++ = (uint64_t)PyArray_DIM(array, (int)d), *word++ = (uint64_t)PyArray_STRIDE(array, (int)d);
  key->word_count = (size_t)(word - key->words);
  return add_dtype(key, PyArray_DESCR(array));
}

static int add_value(uk_key *key, PyObject *value, int depth);

static int add_items(uk_key *key, PyObject *tuple, int depth) {
  const Py_ssize_t count = PyTuple_Size(tuple);
  int fits = add_word(key, (uint64_t)count);
  for (Py_ssize_t i = 0; fits && i < count; i++) fits = add_value(key, PyTuple_GetItem(tuple, i), depth + 1);
  return fits;
}

// Another thread may change a list, so the key takes a snapshot, and can borrow nothing from that.
static int add_list(uk_key *key, PyObject *list, int depth) {
  const size_t borrowed = key->object_count;
  PyObject *items = PyList_Size(list) < UK_KEY_WORDS ? PyList_AsTuple(list) : NULL;
  const int fits = items && add_items(key, items, depth);
  Py_XDECREF(items);
  return fits && key->object_count == borrowed;
}

static int add_value(uk_key *key, PyObject *value, int depth) {
  PyTypeObject *type = Py_TYPE(value);
  if (depth > DEEPEST || !add_word(key, (uintptr_t)type)) return 0;
  if (type == &PyArray_Type) return add_array(key, (PyArrayObject *)value);
  if (value == Py_None || type == &PyBool_Type) return add_word(key, value == Py_True);
  if (type == &PyLong_Type) {
    int overflow;
    return add_word(key, (uint64_t)PyLong_AsLongLongAndOverflow(value, &overflow)) && !overflow;
  }
  if (type == &PyFloat_Type) {
    const union { double real; uint64_t bits; } number = {PyFloat_AsDouble(value)};
    return add_word(key, number.bits);
  }
  if (type == &PyUnicode_Type || type == &PyBytes_Type) return add_hashed(key, value);
  if (type == &PyTuple_Type || type == &PyList_Type) {
    const size_t arrays = key->array_count; // rows in a sequence are copied, so they cannot go by layout
    return (type == &PyList_Type ? add_list : add_items)(key, value, depth) && key->array_count == arrays;
  }

  PyObject *own = PyObject_GenericGetAttr(value, (PyObject *)type == key->operand_type ? operand_attribute : key_attribute);
  const int fits = own && PyTuple_CheckExact(own) && add_object(key, (PyObject *)type) && add_items(key, own, depth);
  Py_XDECREF(own);
  return fits;
}

int uk_describe(uk_key *key, PyObject *value) {
  if (add_value(key, value, 0)) return 1;
  PyErr_Clear();
  return 0;
}

int uk_describe_each(uk_key *key, PyObject *tuple) {
  if (add_items(key, tuple, 0)) return 1;
  PyErr_Clear();
  return 0;
}

uint64_t uk_hash_key(const uk_key *key) {
  // The products do not wait for each other, as those of a chained hash would.
  uint64_t sum = 0, factor = 0x9E3779B97F4A7C15;
  for (size_t i = 0; i < key->word_count; i++) {
    const uint64_t product = key->words[i] * factor;
    sum += product ^ product >> 29;
    factor += 0xD1B54A32D192ED02;
  }
  return sum ^ sum >> 32;
}

PyObject *uk_freeze_key(const uk_key *key) {
  PyObject *words = PyBytes_FromStringAndSize((const char *)key->words, (Py_ssize_t)(8 * key->word_count));
  PyObject *frozen = words ? PyTuple_New((Py_ssize_t)key->object_count + 1) : NULL;
  if (!frozen) {
    Py_XDECREF(words);
    return NULL;
  }
  PyTuple_SetItem(frozen, 0, words);
  for (size_t i = 0; i < key->object_count; i++)
    PyTuple_SetItem(frozen, (Py_ssize_t)i + 1, Py_NewRef(key->objects[i]));
  return frozen;
}

int uk_is_key(const uk_key *key, PyObject *frozen) {
  PyObject *words = PyTuple_GetItem(frozen, 0);
  const size_t bytes = 8 * key->word_count;
  if ((size_t)Py_SIZE(words) != bytes || memcmp(PyBytes_AsString(words), key->words, bytes)) return 0;
  // With equal words, the objects are as many and of the same types, so comparing them cannot fail.
  for (size_t i = 0; i < key->object_count; i++)
    if (PyObject_RichCompareBool(key->objects[i], PyTuple_GetItem(frozen, (Py_ssize_t)i + 1), Py_EQ) != 1) return 0;
  return 1;
}
