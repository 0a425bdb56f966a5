/* Reads the arguments of a call into a C struct, by a table of fields. Every error names its
 * argument. An optional argument that is None keeps the value that the struct had. */
#ifndef TKS_PYTHON_ARGUMENTS_H
#define TKS_PYTHON_ARGUMENTS_H

#include "errors.h"

#include <stddef.h>

/* Owns the memory that converted arguments point into. Start from {0}, and drop it after use. */
typedef struct tks_py_keeper {
    PyObject *objects;
} tks_py_keeper;

typedef struct tks_py_field tks_py_field;

/* Converts `value` into the struct at `out`. False with an exception. */
typedef bool tks_py_reader(const tks_py_field *field, PyObject *value, void *out,
                           tks_py_keeper *keeper);

struct tks_py_field {
    const char *name;
    tks_py_reader *read;
    size_t offset;
    size_t count_offset;        /* for a list: where its length goes */
    const char *const *choices; /* for an enum: its names in order, then NULL */
};

/* A field, and one that is a list, for the members of `type`. */
#define TKS_PY_FIELD(name, read, type, member)                                                     \
    { name, read, offsetof(type, member), 0, NULL }
#define TKS_PY_LIST(name, read, type, member, count)                                               \
    { name, read, offsetof(type, member), offsetof(type, count), NULL }
#define TKS_PY_ENUM(name, choices, type, member)                                                   \
    { name, tks_py_read_enum, offsetof(type, member), 0, choices }

typedef struct tks_py_signature {
    const char *function;
    const tks_py_field *fields; /* at most 64, then one with no name */
    size_t required;            /* how many of the first fields must be given */
    size_t positional;          /* how many of the first fields may come without their names */
} tks_py_signature;

/* For METH_FASTCALL | METH_KEYWORDS. `keeper` may be NULL if no field needs it. */
bool tks_py_parse(const tks_py_signature *signature, TKS_PY_ARGUMENTS, void *out,
                  tks_py_keeper *keeper);

/* For Py_tp_new. */
bool tks_py_parse_tuple(const tks_py_signature *signature, PyObject *args, PyObject *keywords,
                        void *out, tks_py_keeper *keeper);

tks_py_reader tks_py_read_object; /* PyObject *, borrowed */
tks_py_reader tks_py_read_bool;
tks_py_reader tks_py_read_int32;
tks_py_reader tks_py_read_uint32;
tks_py_reader tks_py_read_uint64;
tks_py_reader tks_py_read_size;
tks_py_reader tks_py_read_float;
tks_py_reader tks_py_read_enum;
tks_py_reader tks_py_read_string; /* const char * */
tks_py_reader tks_py_read_int32s; /* const int32_t * and size_t, from any iterable */

bool tks_py_to_int32(PyObject *value, const char *name, int32_t *out);
bool tks_py_to_unsigned(PyObject *value, const char *name, uint64_t most, uint64_t *out);
bool tks_py_to_float(PyObject *value, const char *name, float *out);
bool tks_py_to_string(PyObject *value, const char *name, const char **out);

/* The bytes of a str, as UTF-8, or of any bytes-like object. They never change. */
bool tks_py_to_bytes(PyObject *value, const char *name, tks_bytes *out, tks_py_keeper *keeper);

/* The items of an iterable, or the pairs of a mapping, as a tuple that `keeper` owns. */
PyObject *tks_py_items(PyObject *value, const char *name, tks_py_keeper *keeper);
PyObject *tks_py_pairs(PyObject *value, const char *name, tks_py_keeper *keeper);

/* Takes over `object`, which may be NULL from a failed call, and returns it borrowed. */
PyObject *tks_py_keep(tks_py_keeper *keeper, PyObject *object);

/* Room for `count` items of `size` bytes. */
void *tks_py_keep_array(tks_py_keeper *keeper, size_t count, size_t size);

/* Stores a list's items and their number where `field` says. */
void tks_py_store_list(const tks_py_field *field, void *out, const void *items, size_t count);

static inline void tks_py_keeper_drop(tks_py_keeper *keeper) {
    Py_CLEAR(keeper->objects);
}

#endif
