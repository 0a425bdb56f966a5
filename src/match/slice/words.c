/* The words of a slice. They are grouped by the state that their first code point leads to. A
 * search from that state finds the letters that are taken *freely*, and those that are never taken.
 * The postings of those letters decide most of the group, and the rest are read one by one. */
#include "match/slice/slicer.h"

#include <string.h>

enum {
    FEWEST_WORDS = 64, /* in a group that is worth the masks */
    MOST_STATES = 256, /* that a search meets */
    MOST_ROUTES = 128
};

#define NO_CLASS UINT32_MAX

enum { NEVER, SOMETIMES, FREELY };

typedef struct letter_class {
    /* The words that have it first, and later; and the same for its code points past ASCII. */
    uint32_t first, later, wide_first, wide_later;
    bool open;   /* the words that begin with it are still to be decided by masks */
    bool chosen; /* they are in the group at hand */
    uint8_t use; /* how that group's later letters take it */
} letter_class;

typedef struct visit {
    uint32_t state;
    uint32_t length; /* of the shortest word that leads here */
    uint32_t rarest; /* class in that word after its first code point, or NO_CLASS */
} visit;

typedef struct word_slicer {
    tks_slicer *slicer;
    const tks_dfa *dfa;
    letter_class *classes;
    uint32_t *excluded, *undecided; /* masks */

    /* The search. Its queue begins with the states that the chosen classes lead to. */
    uint32_t *letters; /* the classes that it follows */
    visit *queue;
    uint32_t letter_count, count, start_count;
    uint16_t *places; /* for each state, 1 more than its place in the queue, or 0 */
    uint32_t horizon; /* the queue has every state that words of up to this length reach */
    bool layered;     /* all the words that lead to one state have one length */
} word_slicer;

/* A word of the group fits if it is at most `sure_length` long and goes on only with free letters.
 * It does not if it is longer than `most_length` or goes on with a letter that is never taken. */
typedef struct group_rule {
    uint32_t sure_length, most_length;
    bool exact; /* every word is one or the other */
} group_rule;

/* ---- Finding a group's rule ---- */

static void enqueue(word_slicer *w, visit next) {
    w->queue[w->count++] = next;
    w->places[next.state] = (uint16_t)w->count;
}

static void shorten_queue(word_slicer *w, uint32_t count) {
    while (w->count > count)
        w->places[w->queue[--w->count].state] = 0;
}

/* Follows the letters breadth first, and marks those that some state takes as free. */
static void explore(word_slicer *w) {
    shorten_queue(w, w->start_count);
    w->layered = true;
    const visit *at = w->queue;
    for (; at < w->queue + w->count && at->length < TKS_LONGEST_WORD && w->count <= MOST_STATES;
         at++) {
        const uint32_t *row = tks_dfa_row(w->dfa, at->state);
        for (uint32_t i = 0; i < w->letter_count; i++) {
            uint32_t letter = w->letters[i];
            uint32_t next = row[letter];
            if (!next)
                continue;
            w->classes[letter].use = FREELY;
            if (w->places[next]) {
                w->layered &= w->queue[w->places[next] - 1].length > at->length;
            } else {
                bool rarer = at->rarest == NO_CLASS ||
                             w->classes[letter].later < w->classes[at->rarest].later;
                enqueue(w, (visit){next, at->length + 1, rarer ? letter : at->rarest});
            }
        }
    }
    w->horizon = at < w->queue + w->count ? at->length : TKS_LONGEST_WORD;
    w->slicer->work += 4 * (uint64_t)w->count * (w->letter_count + 1);
}

static void keep_free_letters(word_slicer *w) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < w->letter_count; i++)
        if (w->classes[w->letters[i]].use == FREELY)
            w->letters[kept++] = w->letters[i];
    w->letter_count = kept;
}

/* Avoids the first state that refuses a letter, in the way that leaves the fewest words
 * undecided: by keeping to words that end there, by giving up the letters that it refuses, or by
 * giving up one that leads to it. Says whether it gave up letters. */
static bool avoid_refusal(word_slicer *w, group_rule *rule) {
    for (const visit *at = w->queue; at < w->queue + w->count && at->length < rule->sure_length;
         at++) {
        const uint32_t *row = tks_dfa_row(w->dfa, at->state);
        uint64_t refused = 0;
        for (uint32_t i = 0; i < w->letter_count; i++)
            refused += row[w->letters[i]] ? 0 : w->classes[w->letters[i]].later;
        if (!refused)
            continue;
        uint64_t leading = at->rarest == NO_CLASS ? UINT64_MAX : w->classes[at->rarest].later;
        uint64_t longer = w->slicer->index->longer_than[at->length];
        if (longer <= refused && longer <= leading) {
            rule->sure_length = at->length;
            return false;
        }
        for (uint32_t i = 0; i < w->letter_count; i++)
            if (leading < refused ? w->letters[i] == at->rarest : !row[w->letters[i]])
                w->classes[w->letters[i]].use = SOMETIMES;
        return true;
    }
    return false;
}

/* The longest that a word in this state can be, as the window sees it. */
static uint32_t room_in(const word_slicer *w, uint32_t state) {
    uint32_t most = w->slicer->key.window.most;
    uint32_t shortest = w->slicer->shortest[state];
    return most > shortest ? most - shortest : 0;
}

static uint32_t find_most_length(const word_slicer *w) {
    uint32_t most = w->layered ? w->queue[w->count - 1].length : TKS_LONGEST_WORD;
    uint32_t room = 0;
    for (uint32_t i = 0; i < w->count && room < most; i++)
        room = (uint32_t)tks_max64(room, room_in(w, w->queue[i].state));
    return room < most ? room : most;
}

static void fit_window(const word_slicer *w, group_rule *rule) {
    const visit *end = w->queue + w->count;
    for (const visit *at = w->queue; at < end && at->length <= rule->sure_length; at++) {
        bool fits = tks_note_if_fits(w->slicer, at->state, at->length);
        uint32_t most = fits ? room_in(w, at->state) : at->length - 1;
        rule->sure_length = most < rule->sure_length ? most : rule->sure_length;
    }
    for (const visit *at = w->queue; !w->layered && at < end && at->length <= rule->sure_length;
         at++)
        tks_note_bounds(&w->slicer->lengths, w->slicer->shortest[at->state],
                        w->slicer->longest[at->state], at->length, rule->sure_length);
}

/* Also sets each class's `use`. */
static group_rule find_rule(word_slicer *w) {
    w->letter_count = 0;
    for (uint32_t i = 0; i < w->dfa->class_count; i++) {
        w->classes[i].use = NEVER;
        if (w->classes[i].later)
            w->letters[w->letter_count++] = i;
    }
    explore(w);
    bool complete = w->horizon == TKS_LONGEST_WORD;
    for (uint32_t i = 0; !complete && i < w->letter_count; i++)
        w->classes[w->letters[i]].use = FREELY;
    group_rule rule = {0, complete ? find_most_length(w) : TKS_LONGEST_WORD, true};
    keep_free_letters(w);
    for (;;) {
        rule.sure_length = w->horizon < rule.most_length ? w->horizon : rule.most_length;
        if (!avoid_refusal(w, &rule))
            break;
        rule.exact = false;
        keep_free_letters(w);
        explore(w);
    }
    fit_window(w, &rule);
    rule.exact &= rule.sure_length == rule.most_length;
    return rule;
}

/* ---- Applying it ---- */

static bool is_chosen(const void *classes, uint32_t class_id) {
    return ((const letter_class *)classes)[class_id].chosen;
}

static bool is_unchosen(const void *classes, uint32_t class_id) {
    return !is_chosen(classes, class_id);
}

static bool is_never_taken(const void *classes, uint32_t class_id) {
    return ((const letter_class *)classes)[class_id].use == NEVER;
}

static bool is_sometimes_taken(const void *classes, uint32_t class_id) {
    return ((const letter_class *)classes)[class_id].use == SOMETIMES;
}

static void exclude(word_slicer *w, const tks_postings *postings, tks_class_test *test) {
    w->slicer->work +=
        tks_add_postings(w->slicer->index, postings, w->dfa, test, w->classes, w->excluded);
}

/* Excludes all but the words that begin with a chosen class, from whichever side is shorter. */
static void exclude_unchosen(word_slicer *w) {
    const tks_slice_index *index = w->slicer->index;
    const uint32_t *not_words = index->not_words[w->slicer->key.quoted];
    size_t words = index->mask_words;
    int64_t surplus = 0;
    for (const letter_class *c = w->classes; c < w->classes + w->dfa->class_count; c++)
        surplus += c->chosen ? c->wide_first : -(int64_t)c->wide_first;
    if (surplus > 0) {
        memcpy(w->excluded, not_words, words * sizeof *not_words);
        exclude(w, &index->by_first, is_unchosen);
        return;
    }
    memset(w->excluded, 0, words * sizeof *not_words);
    exclude(w, &index->by_first, is_chosen);
    for (size_t word = 0; word < words; word++)
        w->excluded[word] = ~w->excluded[word] | not_words[word];
}

/* Adds the words that are not excluded to a mask, up to a length. */
static void add_rest(word_slicer *w, uint32_t length, uint32_t *restrict mask) {
    const uint32_t *within = w->slicer->vocab->index->within[length];
    for (size_t word = 0, words = w->slicer->vocab->words; word < words; word++)
        mask[word] |= within[word] & ~w->excluded[word];
    w->slicer->work += w->slicer->vocab->words;
}

/* A way from the group's start to a state, and the classes that it goes on with. */
typedef struct route {
    uint32_t state;
    uint64_t classes;
} route;

/* Lists the routes that need the fewest classes, also to state 0. Returns 0 if they are too many.
 */
static uint32_t find_routes(word_slicer *w, route *routes) {
    uint32_t count = 0;
    for (; count < w->start_count; count++)
        routes[count] = (route){w->queue[count].state, 0};
    for (const route *at = routes; at < routes + count && count < MOST_ROUTES; at++) {
        for (uint32_t i = 0; at->state && i < w->dfa->class_count && count < MOST_ROUTES; i++) {
            if (w->classes[i].use == NEVER)
                continue;
            route next = {tks_dfa_row(w->dfa, at->state)[i], at->classes | (uint64_t)1 << i};
            const route *known = routes;
            while (known < routes + count && ((known->state && known->state != next.state) ||
                                              (known->classes & ~next.classes)))
                known++;
            w->slicer->work += (uint64_t)(known - routes) + 1;
            if (known == routes + count)
                routes[count++] = next;
        }
    }
    return count < MOST_ROUTES ? count : 0;
}

static bool is_class(const void *wanted, uint32_t class_id) {
    return class_id == *(const uint32_t *)wanted;
}

/* Where a pattern forbids a few sequences, most words have one of their letters, but few have all
 * the letters of any. Excludes those few. False if that would not pay. */
static bool exclude_refused_routes(word_slicer *w) {
    tks_slicer *slicer = w->slicer;
    size_t words = slicer->vocab->words;
    uint64_t doubtful = 0;
    for (const letter_class *c = w->classes; c < w->classes + w->dfa->class_count; c++)
        doubtful += c->use == SOMETIMES ? c->later : 0;
    route routes[MOST_ROUTES];
    uint32_t count = doubtful > words && w->dfa->class_count <= 64 ? find_routes(w, routes) : 0;
    uint32_t *with_all = tks_reserve(slicer->scope, count ? 2 * words : 0, sizeof *with_all);
    for (const route *at = routes; at < routes + count; at++) {
        if (at->state) {
            tks_note_bounds(&slicer->lengths, slicer->shortest[at->state],
                            slicer->longest[at->state], 1, TKS_LONGEST_WORD);
            continue;
        }
        memset(with_all, 0xFF, words * sizeof *with_all);
        for (uint64_t left = at->classes; left; left &= left - 1) {
            uint32_t *with_one = memset(with_all + words, 0, words * sizeof *with_all);
            slicer->work +=
                words / 2 + tks_add_postings(slicer->index, &slicer->index->by_later, w->dfa,
                                             is_class, &(uint32_t){tks_ctz64(left)}, with_one);
            for (size_t word = 0; word < words; word++)
                with_all[word] &= with_one[word];
        }
        for (size_t word = 0; word < words; word++)
            w->excluded[word] |= with_all[word];
    }
    return count;
}

static void apply_rule(word_slicer *w, group_rule rule) {
    tks_slicer *slicer = w->slicer;
    if (!w->excluded)
        w->excluded = tks_reserve(slicer->scope, slicer->vocab->words, sizeof *w->excluded);
    if (!rule.exact && !w->undecided)
        w->undecided = TKS_NEW(slicer->scope, uint32_t, slicer->vocab->words);
    exclude_unchosen(w);
    exclude(w, &slicer->index->by_later, is_never_taken);
    add_rest(w, rule.most_length, rule.exact ? slicer->mask : w->undecided);
    if (rule.exact)
        return;
    if (rule.sure_length < TKS_LONGEST_WORD || !tks_is_any_length(slicer->key.window) ||
        !exclude_refused_routes(w))
        exclude(w, &slicer->index->by_later, is_sometimes_taken);
    add_rest(w, rule.sure_length, slicer->mask);
}

/* ---- Grouping the words ---- */

static void weigh_classes(word_slicer *w) {
    const tks_slice_index *index = w->slicer->index;
    const uint32_t *by_first = index->by_first.starts;
    const uint32_t *by_later = index->by_later.starts;
    for (uint32_t i = 0; i < 0x80 + w->dfa->range_count; i++, w->slicer->work += 6) {
        tks_segment segment = tks_segment_of(index, w->dfa, i);
        letter_class *own = &w->classes[segment.class_id];
        uint32_t first = by_first[segment.end] - by_first[segment.first];
        uint32_t later = by_later[segment.end] - by_later[segment.first];
        own->first += first;
        own->later += later;
        own->wide_first += i < 0x80 ? 0 : first;
        own->wide_later += i < 0x80 ? 0 : later;
    }
}

static bool takes_many_letters(const word_slicer *w, uint32_t state) {
    const uint32_t *row = tks_dfa_row(w->dfa, state);
    uint32_t lower = 0;
    uint32_t upper = 0;
    uint64_t wide = 0;
    for (uint32_t letter = 0; letter < 26; letter++) {
        lower += row[w->dfa->ascii_class['a' + letter]] != 0;
        upper += row[w->dfa->ascii_class['A' + letter]] != 0;
    }
    for (uint32_t i = 0; i < w->dfa->class_count; i++)
        wide += row[i] ? w->classes[i].wide_later : 0;
    w->slicer->work += 52 + w->dfa->class_count;
    return lower >= TKS_MANY_LETTERS || upper >= TKS_MANY_LETTERS ||
           wide >= w->slicer->vocab->words;
}

static bool take_same_letters(const word_slicer *w, uint32_t a, uint32_t b) {
    w->slicer->work += w->dfa->class_count;
    for (uint32_t i = 0; i < w->dfa->class_count; i++)
        if (w->classes[i].later && !tks_dfa_row(w->dfa, a)[i] != !tks_dfa_row(w->dfa, b)[i])
            return false;
    return true;
}

/* Chooses the open classes of `row` that lead to `state`, or also to states that take the same
 * letters. Returns how many words begin with them. */
static uint32_t choose(word_slicer *w, const uint32_t *row, uint32_t state, bool with_alike) {
    uint32_t words = 0;
    if (!w->places) {
        w->places = TKS_NEW(w->slicer->scope, uint16_t, w->dfa->state_count);
        w->slicer->work += w->dfa->state_count / 16;
    }
    shorten_queue(w, 0);
    for (uint32_t i = 0; i < w->dfa->class_count; i++, w->slicer->work++) {
        letter_class *own = &w->classes[i];
        own->chosen = own->open && (row[i] == state || w->places[row[i]] ||
                                    (with_alike && take_same_letters(w, row[i], state)));
        if (own->chosen && !w->places[row[i]])
            enqueue(w, (visit){row[i], 1, NO_CLASS});
        words += own->chosen ? own->first : 0;
    }
    w->start_count = w->count;
    return words;
}

/* Takes the classes that it decides out of `row`. */
static void decide_groups(word_slicer *w, uint32_t *row) {
    bool with_alike = true; /* until they turn out to allow different lengths */
    for (uint32_t next = 0; next < w->dfa->class_count; next++) {
        while (w->classes[next].open) {
            uint32_t words = choose(w, row, row[next], with_alike);
            bool is_large = words >= FEWEST_WORDS || words >= w->slicer->vocab->words;
            group_rule rule = is_large ? find_rule(w) : (group_rule){0};
            if (rule.sure_length < rule.most_length && w->start_count > 1) {
                with_alike = false;
                continue;
            }
            if (is_large)
                apply_rule(w, rule);
            for (uint32_t i = 0; i < w->dfa->class_count; i++) {
                w->classes[i].open &= !w->classes[i].chosen;
                row[i] = w->classes[i].chosen && is_large ? 0 : row[i];
            }
        }
    }
}

const uint32_t *tks_slice_words(tks_slicer *slicer) {
    tks_scope *scope = slicer->scope;
    uint32_t count = slicer->dfa->class_count;
    uint32_t *row =
        tks_clone(scope, tks_dfa_row(slicer->dfa, slicer->key.state), count, sizeof *row);
    word_slicer w = {.slicer = slicer,
                     .dfa = slicer->dfa,
                     .classes = TKS_NEW(scope, letter_class, count),
                     .letters = TKS_NEW(scope, uint32_t, count),
                     .queue = tks_reserve(scope, MOST_STATES + count, sizeof(visit))};
    weigh_classes(&w);
    for (uint32_t i = 0; i < count; i++) {
        row[i] = w.classes[i].first && tks_note_if_fits(slicer, row[i], 1) ? row[i] : 0;
        w.classes[i].open = row[i] && takes_many_letters(&w, row[i]);
    }
    decide_groups(&w, row);
    if (w.undecided)
        tks_slice_read_words(slicer, w.undecided);
    while (count && !row[count - 1])
        count--;
    return count ? row : NULL;
}
