#include "sequences.h"

#include "handle.h"

static PyObject *rows_of(tks_py_sequences *s, PyObject *value, const char *name) {
    PyObject *rows = tks_py_items(value, name, &s->keeper);
    if (rows && (size_t)PyTuple_Size(rows) != s->raw.count)
        return tks_py_raise_argument("%s must have an entry for each of %zu rows, not %zd", name,
                                     s->raw.count, PyTuple_Size(rows));
    return rows;
}

/* Puts the row's number before the message of the exception that is being raised. */
static bool blame_row(size_t row) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *args = Py_BuildValue("(N)", PyUnicode_FromFormat("row %zu: %S", row, value));
    if (args)
        PyObject_SetAttrString(value, "args", args);
    Py_XDECREF(args);
    PyErr_Restore(type, value, traceback);
    return false;
}

static void **read_handles(tks_py_sequences *s, PyObject *rows, PyTypeObject *peer,
                           tks_py_type type, const char *name) {
    void **handles = (void **)tks_py_keep_array(&s->keeper, s->raw.count, sizeof(void *));
    for (size_t row = 0; handles && row < s->raw.count; row++) {
        PyObject *item = PyTuple_GetItem(rows, (Py_ssize_t)row);
        if (item != Py_None && !tks_py_check_type(peer, type, item, name)) {
            blame_row(row);
            return NULL;
        }
        handles[row] = item == Py_None ? NULL : tks_py_shared(item);
    }
    return handles;
}

bool tks_py_sequences_read(tks_py_sequences *s, PyTypeObject *peer) {
    s->raw.size = sizeof s->raw;
    s->matchers = s->matchers == Py_None ? NULL : s->matchers;
    PyObject **first = s->matchers || !s->samplers ? &s->matchers : &s->samplers;
    *first = tks_py_items(*first ? *first : Py_None,
                          first == &s->matchers ? "matchers" : "samplers", &s->keeper);
    if (!*first)
        return false;
    s->raw.count = (size_t)PyTuple_Size(*first);
    if (s->matchers) {
        s->raw.matchers =
            (tks_matcher **)read_handles(s, s->matchers, peer, TKS_PY_MATCHER, "matcher");
        if (!s->raw.matchers)
            return false;
    }
    if (!s->samplers)
        return true;
    s->samplers = rows_of(s, s->samplers, "samplers");
    if (s->samplers)
        s->raw.samplers =
            (tks_sampler **)read_handles(s, s->samplers, peer, TKS_PY_SAMPLER, "sampler");
    return s->raw.samplers != NULL;
}

/* An array's own tolist is far quicker than iterating over it. */
static PyObject *as_lists(tks_py_sequences *s, PyObject *value) {
    if (PyList_Check(value) || PyTuple_Check(value) || PyLong_Check(value) ||
        !PyObject_HasAttrString(value, "tolist"))
        return value;
    return tks_py_keep(&s->keeper, PyObject_CallMethod(value, "tolist", NULL));
}

static PyObject *ids_of_row(tks_py_sequences *s, PyObject *item, const char *name) {
    item = as_lists(s, item);
    if (!item)
        return NULL;
    if (item == Py_None || PyIndex_Check(item))
        return tks_py_keep(&s->keeper, item == Py_None ? PyTuple_New(0) : PyTuple_Pack(1, item));
    return tks_py_items(item, name, &s->keeper);
}

static bool copy_ids(PyObject *items, const char *name, size_t row, tks_py_id_rows *rows) {
    size_t count = (size_t)PyTuple_Size(items);
    int32_t *ids = rows->ids + row * rows->width;
    rows->counts[row] = count < UINT32_MAX ? (uint32_t)count : UINT32_MAX;
    for (size_t i = 0; i < rows->width; i++) {
        ids[i] = -1;
        if (i < count && !tks_py_to_int32(PyTuple_GetItem(items, (Py_ssize_t)i), name, &ids[i]))
            return blame_row(row);
    }
    return true;
}

bool tks_py_sequences_read_ids(tks_py_sequences *s, PyObject *value, const char *name,
                               const size_t *width, tks_py_id_rows *rows) {
    size_t count = s->raw.count;
    PyObject *lists = as_lists(s, value);
    PyObject *given = lists ? rows_of(s, lists, name) : NULL;
    PyObject **items =
        given ? (PyObject **)tks_py_keep_array(&s->keeper, count, sizeof(PyObject *)) : NULL;
    if (!items)
        return false;
    rows->width = width ? *width : 0;
    for (size_t row = 0; row < count; row++) {
        items[row] = ids_of_row(s, PyTuple_GetItem(given, (Py_ssize_t)row), name);
        if (!items[row])
            return blame_row(row);
        if (!width && (size_t)PyTuple_Size(items[row]) > rows->width)
            rows->width = (size_t)PyTuple_Size(items[row]);
    }
    rows->counts = tks_py_keep_array(&s->keeper, count, sizeof *rows->counts);
    rows->ids =
        rows->counts ? tks_py_keep_array(&s->keeper, count, rows->width * sizeof *rows->ids) : NULL;
    for (size_t row = 0; rows->ids && row < count; row++)
        if (!copy_ids(items[row], name, row, rows))
            return false;
    return rows->ids != NULL;
}

static bool read_parents(tks_py_sequences *s) {
    tks_py_id_rows parents;
    if (!tks_py_sequences_read_ids(s, s->parents, "parents", &s->raw.max_drafts, &parents))
        return false;
    for (size_t row = 0; row < s->raw.count; row++)
        if (parents.counts[row] != s->raw.draft_counts[row])
            return tks_py_raise_argument("row %zu: parents has %u entries for %u drafts", row,
                                         parents.counts[row], s->raw.draft_counts[row]);
    s->raw.draft_parents = parents.ids;
    return true;
}

static bool open_probabilities(tks_py_sequences *s, PyObject *item, size_t drafts, size_t width,
                               const float **probabilities) {
    tks_py_array *array = &s->arrays[s->array_count];
    if (!tks_py_array_open(array, item, "draft_probabilities", TKS_PY_LOGITS | TKS_PY_DENSE))
        return false;
    s->array_count++;
    if (array->dtype != TKS_DTYPE_F32)
        return tks_py_raise_argument("draft_probabilities must hold float32");
    if (array->rows < drafts || array->width != width)
        return tks_py_raise_argument("draft_probabilities must be [%zu, %zu], not [%zu, %zu]",
                                     drafts, width, array->rows, array->width);
    *probabilities = array->data;
    return true;
}

static bool read_probabilities(tks_py_sequences *s, size_t width) {
    size_t count = s->raw.count;
    PyObject *rows = rows_of(s, s->probabilities, "draft_probabilities");
    s->arrays = rows ? tks_py_keep_array(&s->keeper, count, sizeof *s->arrays) : NULL;
    const float **all =
        s->arrays ? (const float **)tks_py_keep_array(&s->keeper, count, sizeof(float *)) : NULL;
    for (size_t row = 0; all && row < count; row++) {
        PyObject *item = PyTuple_GetItem(rows, (Py_ssize_t)row);
        all[row] = NULL;
        if (item != Py_None &&
            !open_probabilities(s, item, s->raw.draft_counts[row], width, &all[row]))
            return blame_row(row);
    }
    s->raw.draft_probabilities = all;
    return all != NULL;
}

static bool check_positions(const tks_sequences *raw, size_t rows, const char *name) {
    size_t needed = raw->count * (raw->packed ? 1 : raw->max_drafts + 1);
    for (size_t row = 0; raw->packed && row < raw->count; row++)
        needed += raw->draft_counts[row];
    if (rows == needed)
        return true;
    if (raw->packed)
        return tks_py_raise_argument("%s must have %zu rows when packed, not %zu", name, needed,
                                     rows);
    return tks_py_raise_argument("%s must have the same number of rows for each of %zu sequences, "
                                 "not %zu in all",
                                 name, raw->count, rows);
}

bool tks_py_sequences_read_drafts(tks_py_sequences *s, const tks_py_array *positions,
                                  const char *name) {
    tks_sequences *raw = &s->raw;
    if (!s->drafts) {
        if (s->parents || s->probabilities)
            return tks_py_raise_argument("parents and draft_probabilities need drafts");
        if (positions->rows != raw->count)
            return tks_py_raise_argument("%s must have a row for each of %zu sequences, not %zu",
                                         name, raw->count, positions->rows);
        return true;
    }
    /* Unless it is packed, the array's shape says how many drafts a row has room for. */
    size_t room =
        raw->count && positions->rows >= raw->count ? positions->rows / raw->count - 1 : 0;
    tks_py_id_rows drafts;
    if (!tks_py_sequences_read_ids(s, s->drafts, "drafts", raw->packed ? NULL : &room, &drafts))
        return false;
    raw->max_drafts = drafts.width;
    raw->drafts = drafts.ids;
    raw->draft_counts = drafts.counts;
    return check_positions(raw, positions->rows, name) && (!s->parents || read_parents(s)) &&
           (!s->probabilities || read_probabilities(s, positions->width));
}

static bool are_free(PyObject *handles) {
    for (Py_ssize_t i = 0, count = handles ? PyTuple_Size(handles) : 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(handles, i);
        if (item != Py_None && !tks_py_exclusive(item))
            return false;
    }
    return true;
}

static void set_busy(PyObject *handles, bool busy) {
    for (Py_ssize_t i = 0, count = handles ? PyTuple_Size(handles) : 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(handles, i);
        if (item != Py_None)
            ((tks_py_handle *)item)->busy = busy;
    }
}

bool tks_py_sequences_claim(const tks_py_sequences *s) {
    if (!are_free(s->matchers) || !are_free(s->samplers))
        return false;
    set_busy(s->matchers, true);
    set_busy(s->samplers, true);
    return true;
}

void tks_py_sequences_release(const tks_py_sequences *s) {
    set_busy(s->matchers, false);
    set_busy(s->samplers, false);
}

void tks_py_sequences_close(tks_py_sequences *s) {
    for (size_t i = 0; i < s->array_count; i++)
        tks_py_array_close(&s->arrays[i]);
    tks_py_keeper_drop(&s->keeper);
}
