#include "base/error.h"

#include "base/bytes.h"
#include "base/utf8.h"
#include <stdio.h>
#include <string.h>

const char *tks_version(void) {
    return TKS_VERSION;
}

const char *tks_status_name(tks_status status) {
    static const char names[][16] = {"ok",        "argument", "memory",      "io",
                                     "tokenizer", "syntax",   "unsupported", "unsatisfiable",
                                     "limit",     "refused",  "dead_end",    "no_choice",
                                     "backend",   "budget",   "interrupted"};
    return (size_t)status < TKS_COUNT_OF(names) ? names[status] : "unknown";
}

tks_status tks_report_list(tks_error *error, tks_status status, const char *format, va_list list) {
    if (error) {
        error->status = status;
        error->line = error->column = error->offset = 0;
        error->pointer[0] = '\0';
        (void)vsnprintf(error->message, sizeof error->message, format, list);
        tks_utf8_scrub(error->message);
    }
    return status;
}

tks_status tks_report(tks_error *error, tks_status status, const char *format, ...) {
    va_list list;
    va_start(list, format);
    tks_report_list(error, status, format, list);
    va_end(list);
    return status;
}

tks_status tks_report_null(tks_error *error) {
    return tks_report(error, TKS_ERROR_ARGUMENT, "a pointer that the call needs is NULL");
}

tks_status tks_report_no_memory(tks_error *error) {
    return tks_report(error, TKS_ERROR_MEMORY, "out of memory");
}

void tks_error_locate(tks_error *error, tks_bytes source, size_t offset) {
    if (!error)
        return;
    error->line = error->column = 1;
    error->offset = (uint32_t)offset;
    for (size_t at = tks_utf8_bom_length(source); at < offset && at < source.length; at++) {
        if (source.data[at] == '\n') {
            error->line++;
            error->column = 1;
        } else if (!tks_utf8_continues((uint8_t)source.data[at])) {
            error->column++;
        }
    }
    size_t used = strlen(error->message);
    (void)snprintf(error->message + used, sizeof error->message - used, " (line %u, column %u)",
                   error->line, error->column);
}

void tks_error_wrap(tks_error *error, const char *format, ...) {
    if (!error)
        return;
    tks_error inner = *error;
    tks_error context;
    va_list list;
    va_start(list, format);
    tks_report_list(&context, inner.status, format, list);
    va_end(list);
    tks_report(error, inner.status, "%s: %s", context.message, inner.message);
}

void tks_options_write(void *options, size_t size, const void *defaults, size_t own_size) {
    if (!options || size < sizeof size)
        return;
    memset(options, 0, size);
    memcpy(options, defaults, size < own_size ? size : own_size);
    memcpy(options, &size, sizeof size);
}

tks_status tks_options_read(void *own, size_t own_size, const void *given, tks_error *error) {
    if (!given)
        return TKS_OK;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > own_size)
        return tks_report(error, TKS_ERROR_ARGUMENT,
                          "options of size %zu were not made by their _init function, or come from "
                          "a header newer than this library",
                          size);
    memcpy(own, given, size);
    memcpy(own, &own_size, sizeof own_size);
    return TKS_OK;
}
