/* One keyword for each field of tks_sampler_options. The library checks the values. */
#include "sampler_options.h"

static bool read_seed(const tks_py_field *field, PyObject *value, void *out,
                      tks_py_keeper *keeper) {
    ((tks_sampler_options *)out)->has_seed = true;
    return tks_py_read_uint64(field, value, out, keeper);
}

static bool read_logit_bias(const tks_py_field *field, PyObject *value, void *out,
                            tks_py_keeper *keeper) {
    PyObject *pairs = tks_py_pairs(value, field->name, keeper);
    size_t count = pairs ? (size_t)PyTuple_Size(pairs) : 0;
    tks_logit_bias *biases = pairs ? tks_py_keep_array(keeper, count, sizeof *biases) : NULL;
    if (!biases)
        return false;
    for (size_t i = 0; i < count; i++) {
        PyObject *pair = PyTuple_GetItem(pairs, (Py_ssize_t)i);
        if (!tks_py_to_int32(PyTuple_GetItem(pair, 0), "a key of logit_bias", &biases[i].token) ||
            !tks_py_to_float(PyTuple_GetItem(pair, 1), "a value of logit_bias", &biases[i].bias))
            return false;
    }
    tks_py_store_list(field, out, biases, count);
    return true;
}

static const char *const logprobs_modes[] = {"none", "raw", "filtered", NULL};

#define OPTION(name, read) TKS_PY_FIELD(#name, read, tks_sampler_options, name)
#define LIST(name, read, count) TKS_PY_LIST(#name, read, tks_sampler_options, name, count)

static const tks_py_field fields[] = {
    OPTION(temperature, tks_py_read_float),
    OPTION(top_k, tks_py_read_int32),
    OPTION(top_p, tks_py_read_float),
    OPTION(min_p, tks_py_read_float),
    OPTION(seed, read_seed),
    OPTION(backend, tks_py_read_string),
    OPTION(temperature_last, tks_py_read_bool),
    OPTION(typical_p, tks_py_read_float),
    OPTION(top_n_sigma, tks_py_read_float),
    LIST(logit_bias, read_logit_bias, logit_bias_count),
    LIST(banned_ids, tks_py_read_int32s, banned_count),
    LIST(eos_ids, tks_py_read_int32s, eos_count),
    OPTION(min_tokens, tks_py_read_uint32),
    OPTION(penalty_window, tks_py_read_uint32),
    OPTION(repetition_penalty, tks_py_read_float),
    OPTION(frequency_penalty, tks_py_read_float),
    OPTION(presence_penalty, tks_py_read_float),
    OPTION(count_prompt, tks_py_read_bool),
    OPTION(dry_multiplier, tks_py_read_float),
    OPTION(dry_base, tks_py_read_float),
    OPTION(dry_allowed_length, tks_py_read_uint32),
    OPTION(dry_window, tks_py_read_uint32),
    LIST(dry_breaker_ids, tks_py_read_int32s, dry_breaker_count),
    OPTION(xtc_probability, tks_py_read_float),
    OPTION(xtc_threshold, tks_py_read_float),
    OPTION(mirostat_tau, tks_py_read_float),
    OPTION(mirostat_eta, tks_py_read_float),
    TKS_PY_ENUM("logprobs", logprobs_modes, tks_sampler_options, logprobs),
    OPTION(top_logprobs, tks_py_read_uint32),
    {0},
};

const tks_py_signature tks_py_sampler_signature = {"Sampler", fields, 0, 6};
