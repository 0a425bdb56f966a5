/* Raising the exceptions of toksieve/_errors.py. Each function that raises returns NULL. */
#ifndef TKS_PYTHON_ERRORS_H
#define TKS_PYTHON_ERRORS_H

#include "module.h"

/* The exception for an error, as a value. */
PyObject *tks_py_exception(const tks_error *error, bool compiling);

/* The exception that goes with the error's status. */
PyObject *tks_py_raise(const tks_error *error);

/* GrammarError, for a failed compilation. */
PyObject *tks_py_raise_grammar(const tks_error *error);

/* ArgumentError. `format` is PyUnicode_FromFormat's. */
PyObject *tks_py_raise_argument(const char *format, ...);

/* BusyError, for an object that another thread is using. */
PyObject *tks_py_raise_busy(PyObject *self);

/* TypeError. `wanted` reads as in "an integer". */
PyObject *tks_py_raise_type(const char *name, const char *wanted, PyObject *value);

/* None if `status` is TKS_OK. Otherwise raises `error`. */
PyObject *tks_py_none_or_raise(tks_status status, const tks_error *error);

/* Text of the library as a str. A character that was cut short becomes U+FFFD. */
PyObject *tks_py_string(const char *text);

#endif
