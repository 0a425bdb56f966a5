/* Binds the arguments of a call to the fields of a signature. */
#include "arguments.h"

typedef struct binding {
    const tks_py_signature *signature;
    void *out;
    tks_py_keeper *keeper;
    uint64_t given; /* one bit a field */
} binding;

static bool bind_field(binding *call, size_t index, PyObject *value) {
    const tks_py_field *field = &call->signature->fields[index];
    if (call->given >> index & 1) {
        PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument '%s'",
                     call->signature->function, field->name);
        return false;
    }
    call->given |= UINT64_C(1) << index;
    if (value == Py_None && index >= call->signature->required)
        return true;
    return field->read(field, value, call->out, call->keeper);
}

static bool bind_position(binding *call, Py_ssize_t index, PyObject *value) {
    if ((size_t)index < call->signature->positional)
        return bind_field(call, (size_t)index, value);
    PyErr_Format(PyExc_TypeError, "%s() takes at most %zu positional arguments",
                 call->signature->function, call->signature->positional);
    return false;
}

static bool bind_keyword(binding *call, PyObject *name, PyObject *value) {
    const tks_py_field *fields = call->signature->fields;
    for (size_t i = 0; fields[i].name && PyUnicode_Check(name); i++)
        if (PyUnicode_CompareWithASCIIString(name, fields[i].name) == 0)
            return bind_field(call, i, value);
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R",
                 call->signature->function, name);
    return false;
}

static bool has_required(const binding *call) {
    for (size_t i = 0; i < call->signature->required; i++) {
        if (!(call->given >> i & 1)) {
            PyErr_Format(PyExc_TypeError, "%s() is missing the argument '%s'",
                         call->signature->function, call->signature->fields[i].name);
            return false;
        }
    }
    return true;
}

bool tks_py_parse(const tks_py_signature *signature, TKS_PY_ARGUMENTS, void *out,
                  tks_py_keeper *keeper) {
    binding call = {signature, out, keeper, 0};
    for (Py_ssize_t i = 0; i < count; i++)
        if (!bind_position(&call, i, args[i]))
            return false;
    Py_ssize_t named = names ? PyTuple_Size(names) : 0;
    for (Py_ssize_t i = 0; i < named; i++)
        if (!bind_keyword(&call, PyTuple_GetItem(names, i), args[count + i]))
            return false;
    return has_required(&call);
}

bool tks_py_parse_tuple(const tks_py_signature *signature, PyObject *args, PyObject *keywords,
                        void *out, tks_py_keeper *keeper) {
    binding call = {signature, out, keeper, 0};
    Py_ssize_t count = PyTuple_Size(args);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!bind_position(&call, i, PyTuple_GetItem(args, i)))
            return false;
    PyObject *name, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);)
        if (!bind_keyword(&call, name, value))
            return false;
    return has_required(&call);
}
