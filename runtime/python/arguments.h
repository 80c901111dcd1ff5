// Describes a call's arguments as a key: two calls with one key differ only in what their arrays hold.
#ifndef UK_ARGUMENTS_H
#define UK_ARGUMENTS_H

#include "capi.h"

// A call that passes these is still served, by way of Python.
enum { UK_KEY_WORDS = 160, UK_KEY_OBJECTS = 32, UK_KEY_ARRAYS = 16 };

// It borrows the objects and the arrays from the arguments.
typedef struct {
  size_t word_count, object_count, array_count;
  int any_sizes; // it leaves out the arrays' shapes and strides
  PyObject *operand_type; // unless NULL, its instances go by their `_ukern_operand`, which may hold arrays
  uint64_t words[UK_KEY_WORDS];
  PyObject *objects[UK_KEY_OBJECTS]; // compared by ==; also what must outlive an address in `words`
  PyObject *arrays[UK_KEY_ARRAYS];   // as they were met
} uk_key;

int uk_prepare_keys(void);

static inline void uk_start_key(uk_key *key) {
  key->word_count = key->object_count = key->array_count = 0, key->any_sizes = 0, key->operand_type = NULL;
}

// Adds a value. Returns 0, with no exception, unless it is an exact ndarray, None, a bool, int, float,
// str or bytes, a tuple or list without arrays, or an immutable object that stores a tuple of such values
// as `_ukern_key`.
int uk_describe(uk_key *key, PyObject *value);
int uk_describe_each(uk_key *key, PyObject *tuple);

uint64_t uk_hash_key(const uk_key *key);

// The key as a Python object that owns its parts, and whether such an object is this key.
PyObject *uk_freeze_key(const uk_key *key);
int uk_is_key(const uk_key *key, PyObject *frozen);

#endif
