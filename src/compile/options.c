/* A grammar's options: their defaults, their first checks, and their copy in a compiler's key. */
#include "base/memory.h"
#include "compile/compile.h"

static const tks_grammar_options defaults = {.size = sizeof defaults,
                                             .max_whitespace = 64,
                                             .max_source_bytes = TKS_DEFAULT_MAX_SOURCE_BYTES,
                                             .max_work = TKS_DEFAULT_MAX_WORK,
                                             .max_memory = TKS_DEFAULT_MAX_MEMORY,
                                             .max_nesting = TKS_DEFAULT_MAX_NESTING,
                                             .max_ref_depth = TKS_DEFAULT_MAX_REF_DEPTH,
                                             .max_alternatives = TKS_DEFAULT_MAX_ALTERNATIVES,
                                             .max_states = TKS_DEFAULT_MAX_STATES,
                                             .max_stacks = TKS_DEFAULT_MAX_STACKS,
                                             .max_earley_items = TKS_DEFAULT_MAX_EARLEY_ITEMS,
                                             .max_step_work = TKS_DEFAULT_MAX_STEP_WORK,
                                             .max_matcher_memory = TKS_DEFAULT_MAX_MATCHER_MEMORY,
                                             .max_ignored = UINT32_MAX};

void tks_grammar_options_init(tks_grammar_options *options, size_t size) {
    tks_options_write(options, size, &defaults, sizeof defaults);
}

static bool is_missing(tks_bytes bytes) {
    return bytes.length && !bytes.data;
}

tks_status tks_grammar_options_read(tks_grammar_options *own, const tks_grammar_options *given,
                                    tks_bytes source, tks_error *error) {
    *own = defaults;
    tks_status status = tks_options_read(own, sizeof *own, given, error);
    if (status)
        return status;
    if (is_missing(source))
        return tks_report(error, TKS_ERROR_ARGUMENT, "source is NULL");
    size_t bytes = source.length;
    const tks_document *documents = own->documents;
    for (size_t i = 0; i < own->document_count; i++) {
        if (!documents || is_missing(documents[i].uri) || is_missing(documents[i].text))
            return tks_report(error, TKS_ERROR_ARGUMENT, "documents[%zu] is NULL", i);
        bytes += documents[i].uri.length + documents[i].text.length;
    }
    if (bytes > own->max_source_bytes)
        return tks_report(error, TKS_ERROR_LIMIT,
                          "the source %s %zu bytes, past the limit max_source_bytes (%zu)",
                          own->document_count ? "and its documents have" : "has", bytes,
                          own->max_source_bytes);
    /* Places in a source are counted in 32 bits. */
    if (bytes > INT32_MAX)
        return tks_report(error, TKS_ERROR_LIMIT, "the source is past the limit of 2 GiB");
    return TKS_OK;
}

void tks_grammar_options_apply(tks_scope *scope, const tks_grammar_options *options) {
    tks_scope_set_limits(scope,
                         (tks_limits){options->max_work, options->max_memory, options->max_nesting,
                                      options->max_states, "max_nesting"});
    tks_scope_set_interrupt(scope, options->interrupt);
}

static tks_bytes put_bytes(tks_region *out, tks_bytes bytes) {
    tks_place(out, &bytes.length, sizeof bytes.length);
    return (tks_bytes){tks_place(out, bytes.data, bytes.length), bytes.length};
}

static const char *put_string(tks_region *out, const char *text) {
    const char *copy = put_bytes(out, (tks_bytes){text, text ? strlen(text) + 1 : 0}).data;
    return text ? copy : NULL;
}

/* Writes a request, and points `copy` and its `documents`, unless NULL, at what was written. */
static void put_request(tks_region *out, const tks_compiler_key *given, tks_compiler_key *copy,
                        tks_document *documents) {
    const tks_grammar_options *o = &given->options;
    /* Every field is listed in order, so that a new one draws a warning until it is in the key. */
    tks_grammar_options options = {
        o->size,          o->key_order,        o->max_whitespace,     o->item_separator,
        o->key_separator, documents,           o->document_count,     o->closed,
        o->lenient,       o->max_source_bytes, o->max_work,           o->max_memory,
        o->max_nesting,   o->max_ref_depth,    o->max_alternatives,   o->max_states,
        o->max_stacks,    o->max_earley_items, o->max_step_work,      o->max_matcher_memory,
        o->max_ignored,   {NULL, NULL},        o->closed_unless_bare, o->allow_control_tokens};
    uint64_t numbers[] = {
        given->kind,         o->key_order,          o->max_whitespace, o->document_count,
        o->closed,           o->closed_unless_bare, o->lenient,        o->max_source_bytes,
        o->max_work,         o->max_memory,         o->max_nesting,    o->max_ref_depth,
        o->max_alternatives, o->max_states,         o->max_stacks,     o->max_earley_items,
        o->max_step_work,    o->max_matcher_memory, o->max_ignored,    o->allow_control_tokens};
    tks_place(out, numbers, sizeof numbers);
    options.item_separator = put_string(out, o->item_separator);
    options.key_separator = put_string(out, o->key_separator);
    for (size_t i = 0; i < o->document_count; i++) {
        tks_bytes uri = put_bytes(out, o->documents[i].uri);
        tks_bytes text = put_bytes(out, o->documents[i].text);
        if (documents)
            documents[i] = (tks_document){uri, text};
    }
    copy->kind = given->kind;
    copy->source = put_bytes(out, given->source);
    copy->options = options;
    copy->bytes = (tks_bytes){out->data, out->length};
}

tks_compiler_key *tks_compiler_key_new(tks_grammar_kind kind, tks_bytes source,
                                       const tks_grammar_options *options) {
    tks_compiler_key given = {.kind = kind, .source = source, .options = *options};
    tks_compiler_key measured;
    put_request(&(tks_region){0}, &given, &measured, NULL);
    size_t head = sizeof given + options->document_count * sizeof(tks_document);
    tks_compiler_key *key = tks_malloc(head + measured.bytes.length);
    if (key)
        put_request(&(tks_region){(char *)key + head, 0}, &given, key, key->documents);
    return key;
}
