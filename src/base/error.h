/* Filling in a tks_error, and reading options structs of any release's size. */
#ifndef TKS_BASE_ERROR_H
#define TKS_BASE_ERROR_H

#include "base/builtins.h"
#include <stdarg.h>
#include <toksieve/toksieve.h>

/* Describes a fault that has no place in a source, and returns `status`. `error` may be NULL. */
TKS_PRINTF(3) tks_status tks_report(tks_error *error, tks_status status, const char *format, ...);
tks_status tks_report_list(tks_error *error, tks_status status, const char *format, va_list list);
tks_status tks_report_no_memory(tks_error *error);
tks_status tks_report_null(tks_error *error);

/* Gives a reported fault its place in `source`, and appends that to the message. */
void tks_error_locate(tks_error *error, tks_bytes source, size_t offset);

/* Puts context before a reported fault's message, and forgets its place in an inner source. */
TKS_PRINTF(2) void tks_error_wrap(tks_error *error, const char *format, ...);

/* For an options _init function: writes the first `size` bytes of `defaults`, and the size. */
void tks_options_write(void *options, size_t size, const void *defaults, size_t own_size);

/* Copies the caller's options, which may be NULL or from an older header, over `own`'s defaults. */
tks_status tks_options_read(void *own, size_t own_size, const void *given, tks_error *error);

#endif
