/* Calling the public API from inside a scope. */
#ifndef TKS_DEBUG_PUBLIC_CALLS_H
#define TKS_DEBUG_PUBLIC_CALLS_H

#include "base/text.h"
#include <toksieve/debug.h>

/* As tks_check, but a refusal is false. */
static inline bool tks_accepted(tks_scope *scope, tks_status status) {
    if (status != TKS_ERROR_REFUSED && status != TKS_ERROR_BUDGET)
        tks_check(scope, status);
    return !status;
}

static inline bool tks_takes_text(tks_scope *scope, tks_matcher *matcher, tks_bytes text) {
    return tks_accepted(scope,
                        tks_matcher_accept_text(matcher, text.data, text.length, scope->error));
}

static inline tks_text_list tks_list_of(tks_bytes_vec list) {
    return (tks_text_list){list.items, list.count};
}

#endif
