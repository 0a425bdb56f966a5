/* Turns a tks_error into a Python exception. The classes are written in Python. */
#include "errors.h"

#include <stdarg.h>
#include <string.h>

#define ERRORS_MODULE "toksieve._errors"

/* Takes over `exception`, which is NULL if making it raised another. */
static PyObject *raise_instance(PyObject *exception) {
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

PyObject *tks_py_string(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *tks_py_exception(const tks_error *error, bool compiling) {
    return tks_py_call(ERRORS_MODULE, "from_library", "(sNIIINi)", tks_status_name(error->status),
                       tks_py_string(error->message), error->line, error->column, error->offset,
                       tks_py_string(error->pointer), compiling);
}

PyObject *tks_py_raise(const tks_error *error) {
    return raise_instance(tks_py_exception(error, false));
}

PyObject *tks_py_raise_grammar(const tks_error *error) {
    return raise_instance(tks_py_exception(error, true));
}

PyObject *tks_py_raise_argument(const char *format, ...) {
    va_list list;
    va_start(list, format);
    PyObject *message = PyUnicode_FromFormatV(format, list);
    va_end(list);
    return raise_instance(tks_py_call(ERRORS_MODULE, "ArgumentError", "(N)", message));
}

PyObject *tks_py_raise_busy(PyObject *self) {
    PyObject *message = PyUnicode_FromFormat(
        "this %R is in use by another thread; give each thread its own copy", Py_TYPE(self));
    return raise_instance(tks_py_call(ERRORS_MODULE, "BusyError", "(N)", message));
}

PyObject *tks_py_raise_type(const char *name, const char *wanted, PyObject *value) {
    PyErr_Clear();
    return PyErr_Format(PyExc_TypeError, "%s must be %s, not %R", name, wanted, Py_TYPE(value));
}

PyObject *tks_py_none_or_raise(tks_status status, const tks_error *error) {
    return status ? tks_py_raise(error) : Py_NewRef(Py_None);
}
