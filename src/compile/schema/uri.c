/* Resolving URI references, as in RFC 3986. */
#include "compile/schema/document.h"

/* The first offset from `at` on with one of the marks, or the length. */
static size_t find_mark(tks_bytes text, size_t at, const char *marks) {
    while (at < text.length && !(text.data[at] && strchr(marks, text.data[at])))
        at++;
    return at;
}

tks_bytes tks_uri_take_fragment(tks_scope *scope, tks_bytes *uri) {
    const tks_bytes whole = *uri;
    uri->length = find_mark(whole, 0, "#");
    char *decoded = tks_reserve(scope, whole.length - uri->length, 1);
    size_t length = 0;
    for (size_t at = uri->length + 1; at < whole.length; at++) {
        uint64_t byte;
        bool escape = whole.data[at] == '%' && tks_read_digits(whole, at + 1, 16, 2, &byte) == 2;
        decoded[length++] = (char)(escape ? (char)byte : whole.data[at]);
        at += escape ? 2 : 0;
    }
    return (tks_bytes){decoded, length};
}

/* With its colon; 0 if there is none. */
static size_t scheme_length(tks_bytes uri) {
    size_t at = find_mark(uri, 0, ":/?");
    return at < uri.length && uri.data[at] == ':' ? at + 1 : 0;
}

static bool has_authority(tks_bytes uri, size_t scheme) {
    return uri.length >= scheme + 2 && memcmp(uri.data + scheme, "//", 2) == 0;
}

static size_t path_start(tks_bytes uri) {
    size_t scheme = scheme_length(uri);
    return has_authority(uri, scheme) ? find_mark(uri, scheme + 2, "/?") : scheme;
}

static tks_bytes remove_dot_segments(tks_text text) {
    tks_bytes uri = {text.items, text.count};
    size_t start = path_start(uri);
    size_t end = find_mark(uri, start, "?");
    size_t floor = start + (start < end && uri.data[start] == '/');
    size_t length = floor;
    for (size_t at = floor; at < end;) {
        size_t stop = find_mark((tks_bytes){uri.data, end}, at, "/");
        size_t next = stop < end ? stop + 1 : end;
        tks_bytes segment = {uri.data + at, stop - at};
        if (tks_bytes_is(segment, "..")) {
            length -= length > floor;
            while (length > floor && text.items[length - 1] != '/')
                length--;
        } else if (!tks_bytes_is(segment, ".")) {
            memmove(text.items + length, segment.data, next - at);
            length += next - at;
        }
        at = next;
    }
    memmove(text.items + length, text.items + end, uri.length - end);
    return (tks_bytes){text.items, length + uri.length - end};
}

tks_bytes tks_uri_resolve(tks_scope *scope, tks_bytes base, tks_bytes reference) {
    if (!reference.length)
        return base;
    size_t path = path_start(base);
    size_t kept = find_mark(base, path, "?");
    bool needs_slash = false;
    if (scheme_length(reference)) {
        kept = 0;
    } else if (reference.data[0] == '/') {
        kept = has_authority(reference, 0) ? scheme_length(base) : path;
    } else if (reference.data[0] != '?') {
        while (kept > path && base.data[kept - 1] != '/')
            kept--;
        needs_slash = kept == path && has_authority(base, scheme_length(base));
    }
    tks_text joined = {0};
    tks_text_append(scope, &joined, base.data, kept);
    tks_text_append(scope, &joined, "/", needs_slash);
    tks_text_append(scope, &joined, reference.data, reference.length);
    return remove_dot_segments(joined);
}
