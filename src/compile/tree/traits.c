/* Estimating the traits of regular nodes. */
#include "compile/tree/node.h"

#include "base/utf8.h"

/* Estimates stop growing here, so that sums and products cannot wrap. */
#define HUGE_COUNT (1U << 30)

/* Length bounds up to this cost few states when they have to become part of an automaton. */
enum { SHORT_LENGTH = 16 };

/* A place that takes all of these is taken to take almost any letter. */
static const char sample_letters[] = "ekqx";
static const char sample_capitals[] = "EKQX";

static uint32_t capped(uint64_t count) {
    return count < HUGE_COUNT ? (uint32_t)count : HUGE_COUNT;
}

static bool is_blank(uint32_t code_point) {
    return code_point == ' ' || (code_point >= '\t' && code_point <= '\r');
}

tks_node_traits tks_traits_of_text(tks_bytes text) {
    tks_node_traits traits = {.size = capped(tks_utf8_count(text)), .blank = true};
    for (size_t at = 0; at < text.length; at++)
        traits.blank = traits.blank && is_blank((uint8_t)text.data[at]);
    traits.ends_blank = traits.blank;
    traits.starts_line = text.data[0] == '\n' || text.data[0] == '\r';
    return traits;
}

static bool in_ranges(const tks_span *ranges, size_t count, uint32_t code_point) {
    for (size_t i = 0; i < count; i++)
        if (ranges[i].first <= code_point && code_point <= ranges[i].last)
            return true;
    return false;
}

static bool has_all(const tks_span *ranges, size_t count, bool outside, const char *letters) {
    while (*letters && in_ranges(ranges, count, (uint32_t)*letters) != outside)
        letters++;
    return !*letters;
}

tks_node_traits tks_traits_of_chars(const tks_span *ranges, size_t count, bool outside) {
    tks_node_traits traits = {.size = 1,
                              .starts_word = has_all(ranges, count, outside, sample_letters),
                              .blank = !outside};
    traits.starts_name = traits.ends_name =
        (traits.starts_word || has_all(ranges, count, outside, sample_capitals)) &&
        !has_all(ranges, count, outside, " ");
    for (size_t i = 0; i < count; i++)
        traits.blank &= is_blank(ranges[i].first) && is_blank(ranges[i].last) &&
                        ranges[i].last - ranges[i].first <= '\r' - '\t';
    traits.ends_blank = traits.blank;
    traits.starts_line = in_ranges(ranges, count, '\n') != outside;
    return traits;
}

static bool takes_all(const tks_dfa *dfa, uint32_t state, const char *letters) {
    while (*letters && tks_dfa_next(dfa, state, (uint32_t)*letters))
        letters++;
    return !*letters;
}

static bool takes_words(const tks_dfa *dfa, uint32_t state) {
    return takes_all(dfa, state, sample_letters);
}

static bool takes_names(const tks_dfa *dfa, uint32_t state) {
    return (takes_words(dfa, state) || takes_all(dfa, state, sample_capitals)) &&
           !takes_all(dfa, state, " ");
}

static bool takes_only_blanks(const tks_dfa *dfa) {
    for (uint32_t state = 1; state < dfa->state_count; state++)
        for (uint32_t code_point = '!'; code_point <= 0x80; code_point++)
            if (tks_dfa_next(dfa, state, code_point))
                return false;
    return true;
}

tks_node_traits tks_traits_of_language(const tks_language *language) {
    const tks_dfa *dfa = language->dfa;
    bool bounded = language->max_length != TKS_UNBOUNDED;
    uint32_t length = bounded ? language->max_length : language->min_length;
    tks_node_traits traits = {
        .size = dfa->state_count > 3 ? dfa->state_count - 2 : 1,
        .starts_word = takes_words(dfa, dfa->start),
        .starts_name = takes_names(dfa, dfa->start),
        .starts_line = tks_dfa_next(dfa, dfa->start, '\n') || tks_dfa_next(dfa, dfa->start, '\r'),
        .blank = tks_dfa_next(dfa, dfa->start, ' ') && takes_only_blanks(dfa)};
    traits.ends_blank = traits.blank;
    traits.size = length > traits.size ? capped(length) : traits.size;
    for (uint32_t state = 1; state < dfa->state_count && !traits.loops; state++)
        traits.loops = takes_words(dfa, state) && tks_dfa_longest(dfa, state) > 2;
    for (uint32_t state = 1; state < dfa->state_count && !traits.ends_name; state++)
        traits.ends_name = tks_dfa_accepts(dfa, state) && takes_names(dfa, state);
    traits.alone = length > SHORT_LENGTH && traits.loops;
    return traits;
}

static tks_node_traits traits_of_repeat(const tks_node *node) {
    tks_node_traits traits = node->children[0]->traits;
    bool endless = node->max == TKS_UNBOUNDED;
    uint64_t copies = endless ? node->min + (node->min == 0) : node->max;
    traits.size = capped(traits.size * copies);
    if (traits.starts_word && !traits.loops) {
        traits.loops = capped(copies / 4 + endless);
        traits.ends_blank &= node->max == 1; /* blanks among letters are no gap between words */
    } else {
        traits.loops = capped(traits.loops * copies);
    }
    traits.depth++;
    return traits;
}

tks_node_traits tks_traits_of_parent(const tks_node *node) {
    if (node->kind == TKS_NODE_REPEAT)
        return traits_of_repeat(node);
    bool choice = node->kind == TKS_NODE_CHOICE;
    bool at_start = true;
    bool single = choice;
    tks_node_traits traits = {.blank = true};
    for (uint32_t i = 0; i < node->count; i++) {
        const tks_node_traits *part = &node->children[i]->traits;
        bool skippable = choice || node->children[i]->is[TKS_NULLABLE];
        traits.size = capped((uint64_t)traits.size + part->size);
        traits.loops = capped((uint64_t)traits.loops + part->loops);
        traits.depth = part->depth >= traits.depth ? part->depth + 1 : traits.depth;
        traits.starts_word |= at_start && part->starts_word;
        traits.starts_line |= at_start && part->starts_line;
        traits.ends_blank = part->ends_blank || (skippable && traits.ends_blank);
        traits.blank &= part->blank;
        traits.alone |= part->alone;
        traits.needs_context |= part->needs_context;
        traits.has_tokens |= part->has_tokens;
        single &= part->size <= 1 && !part->ends_blank;
        at_start &= skippable;
    }
    if (traits.has_tokens)
        return (tks_node_traits){.size = traits.size, .depth = traits.depth, .has_tokens = true};
    traits.size = single ? 1 : traits.size;
    return traits;
}
