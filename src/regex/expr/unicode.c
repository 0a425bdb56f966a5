/* Unicode properties and simple case folding, from the tables of tools/unicode_tables.py. */
#include "regex/expr/charset.h"

#include "base/bytes.h"
#include "base/utf8.h"

/* Every `stride`th code point from `first` to `last` folds to itself plus `shift`. */
typedef struct case_run {
    uint32_t first, last, stride;
    int32_t shift;
} case_run;

#include "regex/expr/unicode_tables.inc"

/* As the tables spell a name: in lower case, without separators, and between spaces. */
static const char *loosen(tks_scope *scope, const char *name, const char *end) {
    char *loose = TKS_NEW(scope, char, (size_t)(end - name) + 3);
    size_t length = 1;
    for (; name < end; name++)
        if (*name != '_' && *name != ' ' && *name != '-')
            loose[length++] = (char)(*name >= 'A' && *name <= 'Z' ? *name + ('a' - 'A') : *name);
    loose[0] = loose[length] = ' ';
    return loose;
}

/* A table lists each set's names, and then an underscore and its offset in range_data. Returns
 * where that offset is written, or NULL. */
static const char *find_property(tks_scope *scope, tks_bytes name, bool *extends) {
    if (memchr(name.data, '\0', name.length))
        return NULL;
    const char *equals = memchr(name.data, '=', name.length);
    const char *kind = loosen(scope, name.data, equals ? equals : name.data);
    const char *value = loosen(scope, equals ? equals + 1 : name.data, name.data + name.length);
    bool any_kind = !strcmp(kind, "  ");
    *extends = strstr(" scx scriptextensions ", kind);
    const char *found = NULL;
    if (any_kind || strstr(" gc generalcategory ", kind))
        found = strstr(categories, value);
    if (!found && any_kind)
        found = strstr(binary_properties, value);
    if (!found && (any_kind || *extends || strstr(" sc script ", kind)))
        found = strstr(scripts, value);
    return found ? strchr(found, '_') + 1 : NULL;
}

/* A number is written in base 26, most significant digit first, and its last is a capital. */
static uint32_t read_number(const char **at) {
    uint32_t number = 0;
    for (; **at >= 'a'; ++*at)
        number = number * 26 + (uint32_t)(**at - 'a');
    return number * 26 + (uint32_t)(*(*at)++ - 'A');
}

/* A set is stored as its *edges*, the code points where it starts or stops: their count, and the
 * gap before each. Then come the count and the offsets of its bases, which are other sets whose
 * edges count too. Equal edges cancel, so a set holds only how it differs from its bases. */
static const char *read_edges(tks_scope *scope, const char *at, tks_words *edges) {
    uint32_t count = read_number(&at);
    TKS_ROOM(scope, *edges, count);
    for (uint32_t edge = 0; count; count--)
        edges->items[edges->count++] = edge += read_number(&at);
    for (count = read_number(&at); count; count--)
        read_edges(scope, range_data + read_number(&at), edges);
    return at;
}

bool tks_unicode_add_property(tks_scope *scope, tks_charset *set, tks_bytes name, bool outside) {
    bool extends;
    const char *offset = find_property(scope, name, &extends);
    if (!offset)
        return false;
    tks_words edges = {0};
    const char *next = read_edges(scope, range_data + read_number(&offset), &edges);
    if (extends) /* how they differ from the script comes right after it */
        read_edges(scope, next, &edges);
    tks_sort_words(scope, edges.items, edges.count);
    TKS_ROOM(scope, *set, edges.count / 2 + 1);
    for (uint32_t i = !outside; i <= edges.count; i += 2) {
        uint32_t first = i ? edges.items[i - 1] : 0;
        uint32_t end = i < edges.count ? edges.items[i] : TKS_LAST_CODE_POINT + 1;
        if (first < end)
            tks_charset_add(scope, set, first, end - 1);
    }
    return true;
}

/* Adds the partner of each of the run's code points that lies in `range`: its folded form, or
 * with `unfold` the code point that folds to it. */
static void add_partners(tks_scope *scope, tks_charset *set, tks_span range, case_run run,
                         bool unfold) {
    uint32_t shift = (uint32_t)run.shift;
    uint32_t first = run.first + (unfold ? shift : 0);
    uint32_t last = run.last + (unfold ? shift : 0);
    if (range.last < first || range.first > last)
        return;
    if (first < range.first)
        first += (range.first - first + run.stride - 1) / run.stride * run.stride;
    for (uint32_t at = first; at <= last && at <= range.last; at += run.stride) {
        uint32_t partner = unfold ? at - shift : at + shift;
        if (partner < range.first || partner > range.last)
            tks_charset_add(scope, set, partner, partner);
    }
}

void tks_unicode_add_cases(tks_scope *scope, tks_charset *set) {
    for (int unfold = 0; unfold < 2; unfold++) {
        tks_charset_tidy(scope, set);
        for (uint32_t i = 0, count = set->count; i < count; i++) {
            tks_span range = set->items[i];
            size_t run_count = range.last < 0x80 ? ASCII_CASE_RUNS : TKS_COUNT_OF(case_runs);
            tks_spend(scope, run_count);
            for (size_t run = 0; run < run_count; run++)
                add_partners(scope, set, range, case_runs[run], unfold);
        }
    }
}
