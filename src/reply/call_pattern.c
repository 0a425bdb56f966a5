/* Matching the patterns of a call's start and end, such as `<function={name}>`, with any whitespace
 * in them. A match has a bounded length, so trying it again after each piece stays linear. */
#include "reply/input.h"

/* Returns where the placeholder's text ends, which is past `most` if it is too long. */
static size_t placeholder_end(const tks_input *in, size_t at, size_t most, tks_placeholder kind,
                              const char *rest) {
    for (; at < in->end && at <= most; at++) {
        char byte = in->text[at];
        if (kind == TKS_PLACEHOLDER_NAME ? tks_ends_name(rest, byte) : !tks_is_alphanumeric(byte))
            return at;
        at += byte == '\\' && at + 1 < in->end;
    }
    return at;
}

static tks_match match_from(const tks_input *in, const char *pattern, size_t longest_name,
                            tks_pattern_match *match) {
    while (*(pattern += strspn(pattern, " \t\r\n"))) {
        size_t start = match->end = tks_after_blanks(in, match->end);
        tks_placeholder kind = tks_take_placeholder(&pattern);
        size_t most = start + TKS_MAX_RUN + longest_name;
        if (kind && (match->end = placeholder_end(in, start, most, kind, pattern)) > most)
            return TKS_NO;
        if (match->end == in->end)
            return TKS_UNDECIDED;
        if (!kind) {
            if (in->text[match->end++] != *pattern++)
                return TKS_NO;
            continue;
        }
        tks_bytes text = tks_trim_end((tks_bytes){in->text + start, match->end - start});
        if (!text.length)
            return TKS_NO;
        match->placeholders[kind] = text;
    }
    return TKS_YES;
}

tks_match tks_match_pattern(const tks_input *in, const char *pattern, size_t longest_name,
                            tks_pattern_match *match) {
    tks_pattern_match attempt = *match;
    tks_match found = match_from(in, pattern, longest_name, &attempt);
    tks_spend(in->scope, 1 + attempt.end - match->end);
    if (found == TKS_YES)
        *match = attempt;
    return found;
}

tks_match tks_match_any_pattern(const tks_input *in, const char *const *patterns,
                                size_t longest_name, tks_pattern_match *match) {
    tks_match found = TKS_NO;
    while (*patterns && found == TKS_NO)
        found = tks_match_pattern(in, *patterns++, longest_name, match);
    return found;
}
