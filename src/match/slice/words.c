/* The words of a slice. They are grouped by the state that their first code point leads to. A
 * search from that state finds the letters that are never taken, and the *routes*: which letters a
 * word needs to get to each state. A word that lacks a letter of each route to a refusal fits. So
 * the letters' postings decide most of the group, and the rest are read one by one. */
#include "match/slice/slicer.h"

#include <string.h>

enum {
    FEWEST_WORDS = 64, /* in a group that is worth the masks */
    MOST_ROUTES = 256,
    SHORT_ROUTE = 3
};

typedef struct letter_class {
    /* The words that have it first, and later; and the same for its code points past ASCII. */
    uint32_t first, later, wide_first, wide_later;
    bool open;              /* the words that begin with it are still to be decided by masks */
    bool chosen;            /* they are in the group at hand */
    bool taken;             /* as a later letter of that group, by some state */
    uint32_t refused_after; /* the length of the shortest word whose state does not take it */
    uint32_t *words_with;   /* a mask of those that have it later, once it is needed */
} letter_class;

typedef struct route {
    uint32_t state, length;
    uint64_t letters; /* after the first code point; only the search's first 64 have bits */
    uint16_t earlier; /* the place of the route before it that leads to the same state */
} route;

typedef struct word_slicer {
    tks_slicer *slicer;
    const tks_dfa *dfa;
    letter_class *classes;
    uint32_t *excluded, *undecided, *suspects; /* masks */

    /* The search. Its queue begins with the states that the chosen classes lead to. */
    uint32_t *letters; /* the classes that it follows */
    route *queue;
    uint32_t letter_count, count, start_count;
    uint16_t *places; /* for each state, where its latest route is in the queue, from 1 */
    uint32_t horizon; /* the queue has every state that words of up to this length reach */
    bool layered;     /* all the words that lead to one state have one length */
} word_slicer;

/* A word of the group is refused if it is longer than `most_length`, or goes on with a letter that
 * is never taken. Up to `sure_length`, any other fits, unless it may follow a route to state 0. */
typedef struct group_rule {
    uint32_t sure_length, most_length;
} group_rule;

/* ---- Finding a group's rule ---- */

static void enqueue(word_slicer *w, uint32_t state, uint32_t length, uint64_t letters) {
    w->queue[w->count++] = (route){state, length, letters, w->places[state]};
    w->places[state] = (uint16_t)w->count;
}

static void shorten_queue(word_slicer *w, uint32_t count) {
    for (; w->count > count; w->count--)
        w->places[w->queue[w->count - 1].state] = w->queue[w->count - 1].earlier;
}

/* Whether a known route to the state needs no other letters than these. */
static bool has_route(const word_slicer *w, uint32_t state, uint64_t letters) {
    uint32_t place = w->places[state];
    for (; place && (w->queue[place - 1].letters & ~letters); w->slicer->work++)
        place = w->queue[place - 1].earlier;
    return place;
}

/* Follows the letters breadth first. Unless it `tracks` them, each live state gets one route. */
static void explore(word_slicer *w, bool tracks) {
    shorten_queue(w, w->start_count);
    const route *at = w->queue;
    for (; at < w->queue + w->count && at->length < TKS_LONGEST_WORD && w->count <= MOST_ROUTES;
         at++) {
        const uint32_t *row = tks_dfa_row(w->dfa, at->state);
        for (uint32_t i = 0; at->state && i < w->letter_count; i++) {
            letter_class *own = &w->classes[w->letters[i]];
            uint32_t next = row[w->letters[i]];
            uint64_t letters = at->letters | (tracks && i < 64 ? (uint64_t)1 << i : 0);
            own->taken |= next != 0;
            if (!next && at->length < own->refused_after)
                own->refused_after = at->length;
            if (next && w->places[next])
                w->layered &= w->queue[w->places[next] - 1].length > at->length;
            if ((next || tracks) && !has_route(w, next, letters) && !has_route(w, 0, letters))
                enqueue(w, next, at->length + 1, letters);
        }
    }
    w->horizon = at < w->queue + w->count ? at->length : TKS_LONGEST_WORD;
    w->slicer->work += 4 * (uint64_t)w->count * (w->letter_count + 1);
}

/* The longest that a word in this state can be, as the window sees it. */
static uint32_t room_in(const word_slicer *w, uint32_t state) {
    uint32_t most = w->slicer->key.window.most;
    return most - tks_min(most, w->slicer->shortest[state]);
}

static uint32_t find_most_length(const word_slicer *w) {
    uint32_t most = w->layered ? w->queue[w->count - 1].length : TKS_LONGEST_WORD;
    uint32_t room = 0;
    for (uint32_t i = 0; i < w->count && room < most; i++)
        room = tks_max(room, room_in(w, w->queue[i].state));
    return room < most ? room : most;
}

/* Notes the lengths of the words up to `sure` long, and returns how long one surely fits the
 * window. */
static uint32_t fit_window(const word_slicer *w, uint32_t sure) {
    const route *end = w->queue + w->count;
    for (const route *at = w->queue; at < end && at->length <= sure; at++) {
        bool fits = tks_note_if_fits(w->slicer, at->state, at->length);
        if (at->state)
            sure = tks_min(sure, fits ? room_in(w, at->state) : at->length - 1);
    }
    for (const route *at = w->queue; !w->layered && at < end && at->length <= sure; at++)
        if (at->state)
            tks_note_bounds(&w->slicer->lengths, w->slicer->shortest[at->state],
                            w->slicer->longest[at->state], at->length, sure);
    return sure;
}

/* Whether a start refuses some run of a common letter. Apart from the other starts, it leaves far
 * fewer words to read. */
static bool is_counted(const word_slicer *w) {
    uint32_t most = 0;
    for (uint32_t i = 0; i < w->letter_count; i++)
        most = tks_max(most, w->classes[w->letters[i]].later);
    uint32_t common = tks_min(most, w->slicer->index->longer_than[0] / 2);
    uint32_t state = 1;
    for (const uint32_t *letter = w->letters; letter < w->letters + w->letter_count; letter++) {
        for (uint32_t i = 0; state && w->classes[*letter].later >= common && i < w->start_count;
             i++) {
            state = w->queue[i].state;
            for (uint32_t length = 1; length < TKS_LONGEST_WORD; length++)
                state = tks_dfa_row(w->dfa, state)[*letter];
        }
    }
    return !state;
}

/* Also says which classes are taken, and leaves the routes in the queue. */
static group_rule find_rule(word_slicer *w) {
    w->letter_count = 0;
    w->layered = true;
    for (uint32_t i = 0; i < w->dfa->class_count; i++) {
        w->classes[i].taken = false;
        w->classes[i].refused_after = TKS_LONGEST_WORD;
        if (w->classes[i].later)
            w->letters[w->letter_count++] = i;
    }
    explore(w, false);
    bool complete = w->horizon == TKS_LONGEST_WORD;
    uint32_t most = complete ? find_most_length(w) : TKS_LONGEST_WORD;
    uint32_t unrefused = most; /* no word up to this length meets a refusal */
    uint32_t kept = 0;
    for (uint32_t i = 0; i < w->letter_count; i++) {
        letter_class *own = &w->classes[w->letters[i]];
        own->taken |= !complete;
        if (!own->taken)
            continue;
        unrefused = tks_min(unrefused, own->refused_after);
        w->letters[kept++] = w->letters[i];
    }
    w->letter_count = kept;
    if (unrefused < most && w->slicer->index->longer_than[unrefused] > FEWEST_WORDS &&
        (w->start_count == 1 || !is_counted(w))) {
        explore(w, true);
        if (w->horizon > unrefused)
            unrefused = most;
        else
            explore(w, false);
    }
    return (group_rule){fit_window(w, tks_min(unrefused, w->horizon)), most};
}

/* ---- Applying it ---- */

static bool is_chosen(const void *classes, uint32_t class_id) {
    return ((const letter_class *)classes)[class_id].chosen;
}

static bool is_unchosen(const void *classes, uint32_t class_id) {
    return !is_chosen(classes, class_id);
}

static bool is_never_taken(const void *classes, uint32_t class_id) {
    return !((const letter_class *)classes)[class_id].taken;
}

static bool is_class(const void *wanted, uint32_t class_id) {
    return class_id == *(const uint32_t *)wanted;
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

static const uint32_t *words_with(word_slicer *w, uint32_t class_id) {
    tks_slicer *slicer = w->slicer;
    letter_class *own = &w->classes[class_id];
    if (!own->words_with) {
        own->words_with = TKS_NEW(slicer->scope, uint32_t, slicer->vocab->words);
        slicer->work += tks_add_postings(slicer->index, &slicer->index->by_later, w->dfa, is_class,
                                         &class_id, own->words_with);
    }
    return own->words_with;
}

/* Excludes the words that are long enough for the route, and have all its letters. If one letter
 * alone says nearly as much, it only counts that as not taken, to be excluded with others. */
static void exclude_route(word_slicer *w, const route *way) {
    size_t words = w->slicer->vocab->words;
    for (uint64_t left = way->letters; left; left &= left - 1) {
        letter_class *own = &w->classes[w->letters[tks_ctz64(left)]];
        if (own->later < words / 4 ||
            (way->length <= SHORT_ROUTE && tks_popcount64(way->letters) == 1)) {
            own->taken = false;
            return;
        }
    }
    const uint32_t *shorter = w->slicer->vocab->index->within[way->length - 1];
    uint32_t *suspects = memset(w->suspects, 0xFF, words * sizeof *suspects);
    for (uint64_t left = way->letters; left; left &= left - 1, w->slicer->work += words / 4) {
        const uint32_t *with_letter = words_with(w, w->letters[tks_ctz64(left)]);
        for (size_t word = 0; word < words; word++)
            suspects[word] &= with_letter[word];
    }
    for (size_t word = 0; word < words; word++)
        w->excluded[word] |= suspects[word] & ~shorter[word];
}

static void apply_rule(word_slicer *w, group_rule rule) {
    tks_slicer *slicer = w->slicer;
    if (!w->excluded)
        w->excluded = tks_reserve(slicer->scope, slicer->vocab->words, sizeof *w->excluded);
    exclude_unchosen(w);
    exclude(w, &slicer->index->by_later, is_never_taken);
    if (rule.sure_length < rule.most_length || w->places[0]) {
        if (!w->undecided) {
            w->undecided = TKS_NEW(slicer->scope, uint32_t, slicer->vocab->words);
            w->suspects = tks_reserve(slicer->scope, slicer->vocab->words, sizeof *w->suspects);
        }
        add_rest(w, rule.most_length, w->undecided);
    }
    for (uint32_t place = w->places[0]; place; place = w->queue[place - 1].earlier)
        if (w->queue[place - 1].length <= rule.sure_length)
            exclude_route(w, &w->queue[place - 1]);
    if (w->places[0])
        exclude(w, &slicer->index->by_later, is_never_taken);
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
            enqueue(w, row[i], 1, 0);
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
                     .queue = tks_reserve(scope, MOST_ROUTES + count, sizeof(route))};
    weigh_classes(&w);
    for (uint32_t i = 0; i < count; i++) {
        row[i] = w.classes[i].first && tks_note_if_fits(slicer, row[i], 1) ? row[i] : 0;
        /* A walk is long too if thousands of characters may come first. */
        w.classes[i].open = row[i] && (w.classes[i].wide_first >= slicer->vocab->words ||
                                       takes_many_letters(&w, row[i]));
    }
    decide_groups(&w, row);
    if (w.undecided)
        tks_slice_read_words(slicer, w.undecided);
    while (count && !row[count - 1])
        count--;
    return count ? row : NULL;
}
