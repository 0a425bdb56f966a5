/* Converts Python values to C values, for the readers of arguments.h. */
#include "arguments.h"

#include <string.h>

PyObject *tks_py_keep(tks_py_keeper *keeper, PyObject *object) {
    if (!object)
        return NULL;
    if (!keeper->objects)
        keeper->objects = PyList_New(0);
    bool kept = keeper->objects && PyList_Append(keeper->objects, object) == 0;
    Py_DECREF(object);
    return kept ? object : NULL;
}

void *tks_py_keep_array(tks_py_keeper *keeper, size_t count, size_t size) {
    /* The spare byte keeps an empty array off CPython's shared, unaligned empty buffer. */
    PyObject *room = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * size + 1));
    return tks_py_keep(keeper, room) ? PyByteArray_AsString(room) : NULL;
}

/* Names the argument in the TypeError that a conversion raised. Other exceptions pass. */
static bool failed_conversion(const char *name, const char *wanted, PyObject *value) {
    if (PyErr_ExceptionMatches(PyExc_TypeError))
        tks_py_raise_type(name, wanted, value);
    return false;
}

bool tks_py_to_int32(PyObject *value, const char *name, int32_t *out) {
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (number == -1 && PyErr_Occurred())
        return failed_conversion(name, "an integer", value);
    if (overflow || number < INT32_MIN || number > INT32_MAX)
        return tks_py_raise_argument("%s: %S is out of range for 32 bits", name, value);
    *out = (int32_t)number;
    return true;
}

bool tks_py_to_unsigned(PyObject *value, const char *name, uint64_t most, uint64_t *out) {
    PyObject *index = PyNumber_Index(value);
    if (!index)
        return failed_conversion(name, "an integer", value);
    *out = PyLong_AsUnsignedLongLong(index);
    Py_DECREF(index);
    if (*out <= most && !(*out == UINT64_MAX && PyErr_Occurred()))
        return true;
    PyErr_Clear();
    return tks_py_raise_argument("%s must be from 0 to %llu, not %S", name,
                                 (unsigned long long)most, value);
}

bool tks_py_to_float(PyObject *value, const char *name, float *out) {
    double number = PyFloat_AsDouble(value);
    if (number == -1 && PyErr_Occurred())
        return failed_conversion(name, "a number", value);
    *out = (float)number;
    return true;
}

bool tks_py_to_string(PyObject *value, const char *name, const char **out) {
    if (!PyUnicode_Check(value))
        return tks_py_raise_type(name, "a str", value);
    Py_ssize_t length;
    *out = PyUnicode_AsUTF8AndSize(value, &length);
    if (*out && strlen(*out) != (size_t)length)
        return tks_py_raise_argument("%s must not hold a NUL character", name);
    return *out != NULL;
}

bool tks_py_to_bytes(PyObject *value, const char *name, tks_bytes *out, tks_py_keeper *keeper) {
    if (PyUnicode_Check(value)) {
        Py_ssize_t length;
        out->data = PyUnicode_AsUTF8AndSize(value, &length);
        out->length = (size_t)length;
        if (out->data)
            return true;
        /* A lone surrogate goes through as bad UTF-8, so that the library says where it is. */
        PyErr_Clear();
        value = tks_py_keep(keeper, PyUnicode_AsEncodedString(value, "utf-8", "surrogatepass"));
    } else if (!PyObject_CheckBuffer(value)) {
        return tks_py_raise_type(name, "a str or bytes", value);
    } else if (!PyBytes_Check(value)) {
        value = tks_py_keep(keeper, PyBytes_FromObject(value));
    }
    if (value)
        *out = (tks_bytes){PyBytes_AsString(value), (size_t)PyBytes_Size(value)};
    return value != NULL;
}

PyObject *tks_py_items(PyObject *value, const char *name, tks_py_keeper *keeper) {
    if (PyUnicode_Check(value) || PyBytes_Check(value))
        return tks_py_raise_type(name, "a list", value);
    PyObject *iterator = tks_py_keep(keeper, PyObject_GetIter(value));
    if (!iterator) {
        failed_conversion(name, "a list", value);
        return NULL;
    }
    return tks_py_keep(keeper, PySequence_Tuple(iterator));
}

PyObject *tks_py_pairs(PyObject *value, const char *name, tks_py_keeper *keeper) {
    if (!PyObject_HasAttrString(value, "keys"))
        return tks_py_raise_type(name, "a mapping", value);
    PyObject *copy = tks_py_keep(keeper, PyDict_New());
    if (!copy || PyDict_Update(copy, value) < 0)
        return NULL;
    PyObject *pairs = tks_py_keep(keeper, PyDict_Items(copy));
    return pairs ? tks_py_items(pairs, name, keeper) : NULL;
}

static void *member(const tks_py_field *field, void *out) {
    return (char *)out + field->offset;
}

void tks_py_store_list(const tks_py_field *field, void *out, const void *items, size_t count) {
    memcpy(member(field, out), &items, sizeof items);
    memcpy((char *)out + field->count_offset, &count, sizeof count);
}

bool tks_py_read_object(const tks_py_field *field, PyObject *value, void *out,
                        tks_py_keeper *Py_UNUSED(keeper)) {
    *(PyObject **)member(field, out) = value;
    return true;
}

bool tks_py_read_bool(const tks_py_field *field, PyObject *value, void *out,
                      tks_py_keeper *Py_UNUSED(keeper)) {
    if (PyUnicode_Check(value)) /* "false" would be true */
        return tks_py_raise_type(field->name, "a bool", value);
    int truth = PyObject_IsTrue(value);
    *(bool *)member(field, out) = truth > 0;
    return truth >= 0;
}

bool tks_py_read_int32(const tks_py_field *field, PyObject *value, void *out,
                       tks_py_keeper *Py_UNUSED(keeper)) {
    return tks_py_to_int32(value, field->name, member(field, out));
}

bool tks_py_read_uint32(const tks_py_field *field, PyObject *value, void *out,
                        tks_py_keeper *Py_UNUSED(keeper)) {
    uint64_t number = 0;
    bool ok = tks_py_to_unsigned(value, field->name, UINT32_MAX, &number);
    *(uint32_t *)member(field, out) = (uint32_t)number;
    return ok;
}

bool tks_py_read_uint64(const tks_py_field *field, PyObject *value, void *out,
                        tks_py_keeper *Py_UNUSED(keeper)) {
    return tks_py_to_unsigned(value, field->name, UINT64_MAX, member(field, out));
}

bool tks_py_read_size(const tks_py_field *field, PyObject *value, void *out,
                      tks_py_keeper *Py_UNUSED(keeper)) {
    uint64_t number = 0;
    bool ok = tks_py_to_unsigned(value, field->name, PY_SSIZE_T_MAX, &number);
    *(size_t *)member(field, out) = (size_t)number;
    return ok;
}

bool tks_py_read_float(const tks_py_field *field, PyObject *value, void *out,
                       tks_py_keeper *Py_UNUSED(keeper)) {
    return tks_py_to_float(value, field->name, member(field, out));
}

bool tks_py_read_string(const tks_py_field *field, PyObject *value, void *out,
                        tks_py_keeper *Py_UNUSED(keeper)) {
    return tks_py_to_string(value, field->name, member(field, out));
}

static PyObject *choice_name(const void *choices, size_t index) {
    return PyUnicode_FromString(((const char *const *)choices)[index]);
}

bool tks_py_read_enum(const tks_py_field *field, PyObject *value, void *out,
                      tks_py_keeper *keeper) {
    if (!PyUnicode_Check(value))
        return tks_py_raise_type(field->name, "a str", value);
    unsigned index = 0;
    for (; field->choices[index]; index++) {
        if (PyUnicode_CompareWithASCIIString(value, field->choices[index]) == 0) {
            memcpy(member(field, out), &index, sizeof index);
            return true;
        }
    }
    PyObject *names = tks_py_keep(keeper, tks_py_tuple(index, choice_name, field->choices));
    if (names)
        tks_py_raise_argument("%s must be one of %R, not %R", field->name, names, value);
    return false;
}

bool tks_py_read_int32s(const tks_py_field *field, PyObject *value, void *out,
                        tks_py_keeper *keeper) {
    PyObject *items = tks_py_items(value, field->name, keeper);
    size_t count = items ? (size_t)PyTuple_Size(items) : 0;
    int32_t *numbers = items ? tks_py_keep_array(keeper, count, sizeof *numbers) : NULL;
    if (!numbers)
        return false;
    char name[64];
    PyOS_snprintf(name, sizeof name, "each of %s", field->name);
    for (size_t i = 0; i < count; i++)
        if (!tks_py_to_int32(PyTuple_GetItem(items, (Py_ssize_t)i), name, &numbers[i]))
            return false;
    tks_py_store_list(field, out, numbers, count);
    return true;
}
