/* Deciding all the words of a kind (vocab/index/word_index.h) at once, from a state. */
#include "match/lazy_dfa/mask.h"

#include "base/bits.h"
#include "machine/reach.h"

/* A search that meets more states at one length, or in one automaton, gives up. */
enum { WIDEST_FRONTIER = 32, LARGEST_SEARCH = 2048 };

typedef struct class_list {
    uint32_t count, items[];
} class_list;

static const class_list *list_at(const tks_lazy *lazy, uint32_t offset) {
    return (const class_list *)(lazy->classes.lists + offset);
}

static void allow(tks_word_summary *summary, tks_word_lengths lengths, uint32_t cost) {
    if (lengths & ~summary->all)
        summary->most_cost = tks_max(summary->most_cost, cost);
    summary->all |= lengths;
}

/* ---- Following words inside one lexeme, which needs no parsing ---- */

typedef struct visit {
    uint32_t state, length; /* of the shortest word that leads to it */
} visit;

typedef struct lexeme_search {
    const visit *visits; /* in the scratch words, by rising length; the first is the start */
    uint32_t count;
    uint32_t horizon; /* no word up to this length meets what it sought */
} lexeme_search;

typedef enum search_goal { REFUSAL, NEEDED_CLASS } search_goal;

static bool takes_any(const tks_lazy *lazy, const tks_dfa *dfa, uint32_t state,
                      const class_list *classes) {
    for (uint32_t i = 0; i < classes->count; i++)
        if (tks_dfa_next(dfa, state, lazy->classes.examples[classes->items[i]]))
            return true;
    return false;
}

/* Breadth first, until a word meets the goal. */
static lexeme_search search_lexeme(tks_lazy *lazy, const tks_dfa *dfa, uint32_t state,
                                   tks_word_alphabet alphabet, search_goal goal) {
    size_t seen_words = dfa->state_count / 32 + 1;
    uint32_t *seen = tks_lazy_word_room(lazy, seen_words + dfa->state_count * sizeof(visit) / 4);
    visit *visits = (visit *)(seen + seen_words);
    uint32_t found = 1;
    memset(seen, 0, seen_words * sizeof *seen);
    visits[0] = (visit){state, 0};
    for (uint32_t at = 0; at < found && visits[at].length < TKS_WORD_LENGTHS; at++) {
        visit from = visits[at];
        const class_list *classes = list_at(lazy, at ? alphabet.rest : alphabet.first);
        bool stops = found > LARGEST_SEARCH ||
                     (goal == NEEDED_CLASS &&
                      takes_any(lazy, dfa, from.state, list_at(lazy, alphabet.needed)));
        for (uint32_t i = 0; i < classes->count && !stops; i++, lazy->work++) {
            uint32_t next =
                tks_dfa_next(dfa, from.state, lazy->classes.examples[classes->items[i]]);
            stops = !next && goal == REFUSAL;
            if (next && !tks_bit_test(seen, next)) {
                tks_bit_set(seen, next);
                visits[found++] = (visit){next, from.length + 1};
            }
        }
        if (stops)
            return (lexeme_search){visits, found, from.length};
    }
    return (lexeme_search){visits, found, TKS_WORD_LENGTHS};
}

/* Allows the lengths up to which the config takes every word. A lexeme's cost never rises with its
 * length, so the shortest word that leads to a state bounds them all. */
static void allow_inside(tks_lazy *lazy, tks_config config, tks_word_alphabet alphabet,
                         uint32_t limit, tks_word_summary *summary) {
    if (!config.record || summary->all == TKS_ALL_LENGTHS)
        return;
    const tks_lexeme_record *lexeme = tks_lazy_lexeme(lazy, config.record);
    const tks_dfa *dfa = tks_lazy_automaton(lazy, config.record);
    lexeme_search s = search_lexeme(lazy, dfa, config.state, alphabet, REFUSAL);
    uint32_t sure = s.horizon;
    uint32_t most_cost = 0;
    for (const visit *at = s.visits + 1; at < s.visits + s.count && at->length <= sure; at++) {
        uint32_t length = config.length + at->length;
        uint32_t cost = tks_lazy_config_cost(
            lazy, (tks_config){config.record, at->state, 0, length, 0, config.continuation});
        if (cost > limit || !tks_lexeme_is_live(lexeme, dfa, at->state, length)) {
            sure = at->length - 1;
            break;
        }
        most_cost = tks_max(most_cost, cost);
        sure = tks_min(sure, lexeme->max_length - config.length - tks_dfa_shortest(dfa, at->state));
    }
    allow(summary, (tks_word_lengths)(((uint64_t)1 << sure) - 1), most_cost);
}

static bool search_for_needed(tks_lazy *lazy, uint32_t record, uint32_t state,
                              tks_word_alphabet alphabet) {
    const tks_dfa *dfa = tks_lazy_automaton(lazy, record);
    return search_lexeme(lazy, dfa, state, alphabet, NEEDED_CLASS).horizon < TKS_WORD_LENGTHS;
}

/* A terminal may start at a word's first code point, or at a later one. */
static bool any_start_reaches_needed(tks_lazy *lazy, tks_word_alphabet alphabet) {
    tks_word_alphabet later = {alphabet.rest, alphabet.rest, alphabet.needed};
    const class_list *needed = list_at(lazy, alphabet.needed);
    bool reaches = false;
    for (uint32_t i = 0; i < lazy->cfg.tables->terminal_count && !reaches; i++) {
        uint32_t record = lazy->cfg.terminals[i];
        if (tks_is_plain_lexeme(lazy->program, record)) {
            uint32_t start = tks_lazy_automaton(lazy, record)->start;
            reaches =
                search_for_needed(lazy, record, start, alphabet) ||
                (later.first != alphabet.first && search_for_needed(lazy, record, start, later));
        } else { /* without a quote, JSON is all ASCII */
            reaches = needed->count && lazy->classes.examples[needed->items[0]] < 0x80;
        }
    }
    return reaches;
}

/* Whether a lexeme can go from `state` through a word, and take a needed code point. The record 0
 * stands for the start of any terminal. */
static bool reaches_needed(tks_lazy *lazy, uint32_t record, uint32_t state,
                           tks_word_alphabet alphabet) {
    uint32_t key[] = {TKS_LAZY_REACHES_NEEDED, record,        state,
                      alphabet.first,          alphabet.rest, alphabet.needed};
    uint32_t offset = tks_flat_map_find(&lazy->records, key, TKS_WORDS_OF(key));
    if (!offset) {
        bool reaches = record ? search_for_needed(lazy, record, state, alphabet)
                              : any_start_reaches_needed(lazy, alphabet);
        offset = tks_lazy_add(lazy, &lazy->records, key, TKS_WORDS_OF(key), 1);
        lazy->records.words[offset] = reaches;
    }
    return lazy->records.words[offset];
}

/* If not, every word is refused. */
static bool may_take_needed(tks_lazy *lazy, tks_lazy_state state, tks_word_alphabet alphabet) {
    bool may = (state & TKS_STATE_UNKNOWN) || reaches_needed(lazy, 0, 0, alphabet);
    for (uint32_t i = 0; !may && i < tks_lazy_configs(lazy, state).count; i++) {
        tks_config config = tks_lazy_configs(lazy, state).items[i];
        may = config.record && reaches_needed(lazy, config.record, config.state, alphabet);
    }
    return may;
}

static tks_word_summary summarize_by_lexemes(tks_lazy *lazy, tks_lazy_state state,
                                             tks_word_alphabet alphabet, uint32_t limit) {
    if (!may_take_needed(lazy, state, alphabet))
        return (tks_word_summary){.none = TKS_ALL_LENGTHS};
    tks_word_summary summary = {0};
    tks_config_list predicted = tks_lazy_predicted(lazy, state);
    tks_config_list own = tks_lazy_configs(lazy, state);
    for (uint32_t i = 0; i < own.count; i++)
        allow_inside(lazy, own.items[i], alphabet, limit, &summary);
    for (uint32_t i = 0; i < predicted.count; i++)
        allow_inside(lazy, predicted.items[i], alphabet, limit, &summary);
    return summary;
}

/* ---- Following every word through the lazy DFA, a length at a time ---- */

/* The live states that the words of one length lead to, but for those that allow all endings. */
typedef struct frontier {
    tks_lazy_state states[WIDEST_FRONTIER];
    uint32_t count;
    /* After a word of this length or a shorter one: */
    bool some_dead, some_allowed, unknown;
    uint32_t most_cost; /* of the states left out, and of their endings */
} frontier;

bool tks_allows_all_endings(tks_lazy *lazy, tks_lazy_state state, uint32_t rest, uint32_t limit,
                            uint32_t *most_cost) {
    uint32_t cost = tks_lazy_cost(lazy, state);
    if (cost > limit)
        return false;
    tks_word_summary endings =
        tks_summarize_words(lazy, state, (tks_word_alphabet){rest, rest, rest}, limit, false);
    if (endings.all == TKS_ALL_LENGTHS)
        *most_cost = tks_max(*most_cost, tks_max(cost, endings.most_cost));
    return endings.all == TKS_ALL_LENGTHS;
}

static bool contains(const frontier *f, tks_lazy_state state) {
    uint32_t count = f->count;
    while (count && f->states[count - 1] != state)
        count--;
    return count != 0;
}

/* False if the lengths from here on are sure to be neither all allowed nor all refused, or if the
 * states are too many. */
static bool advance(tks_lazy *lazy, const frontier *from, const class_list *classes, uint32_t rest,
                    uint32_t limit, frontier *next) {
    *next = *from;
    next->count = 0;
    tks_lazy_spend(lazy, (uint64_t)2 * from->count * classes->count);
    for (uint32_t i = 0; i < from->count; i++) {
        for (uint32_t j = 0; j < classes->count; j++) {
            tks_lazy_state state = tks_lazy_next(lazy, from->states[i], classes->items[j]);
            next->unknown |= state & TKS_STATE_UNKNOWN;
            if (!(state & TKS_STATE_LIVE))
                next->some_dead = true;
            else if (contains(next, state))
                continue;
            else if (tks_allows_all_endings(lazy, state, rest, limit, &next->most_cost))
                next->some_allowed = true;
            else if (next->count == WIDEST_FRONTIER)
                return false;
            else
                next->states[next->count++] = state;
            if (next->some_dead && (next->some_allowed || (next->count && limit == TKS_NO_LIMIT)))
                return false;
        }
    }
    return true;
}

static void follow_words(tks_lazy *lazy, tks_lazy_state state, tks_word_alphabet alphabet,
                         uint32_t limit, tks_word_summary *summary) {
    frontier at = {.states = {state}, .count = 1}, next;
    for (tks_word_lengths length = 1, done = 0; length & ~done; length <<= 1, at = next) {
        const class_list *classes = list_at(lazy, length == 1 ? alphabet.first : alphabet.rest);
        if (!advance(lazy, &at, classes, alphabet.rest, limit, &next))
            return;
        uint32_t allowed = 0;
        uint32_t most_cost = next.most_cost;
        bool repeats = next.count == at.count && length > 1;
        for (uint32_t i = 0; i < next.count; i++) {
            uint32_t cost = tks_lazy_cost(lazy, next.states[i]);
            allowed += cost <= limit;
            most_cost = tks_max(most_cost, cost);
            repeats = repeats && contains(&at, next.states[i]);
        }
        done = repeats || !next.count ? ~(length - 1) : length;
        allow(summary, !next.some_dead && allowed == next.count ? done : 0, most_cost);
        summary->none |= !allowed && !next.some_allowed ? done : 0;
        summary->unknown |= next.unknown ? done : 0;
    }
}

tks_word_summary tks_summarize_words(tks_lazy *lazy, tks_lazy_state state,
                                     tks_word_alphabet alphabet, uint32_t limit, bool thorough) {
    uint32_t key[] = {TKS_LAZY_WORD_SUMMARY, thorough,      state,          limit,
                      alphabet.first,        alphabet.rest, alphabet.needed};
    uint32_t offset = tks_flat_map_find(&lazy->records, key, TKS_WORDS_OF(key));
    if (offset)
        return *TKS_LAZY_RECORD(tks_word_summary, lazy, offset);
    tks_word_summary summary = thorough ? tks_summarize_words(lazy, state, alphabet, limit, false)
                                        : summarize_by_lexemes(lazy, state, alphabet, limit);
    if (thorough && (summary.all | summary.none) != TKS_ALL_LENGTHS)
        follow_words(lazy, state, alphabet, limit, &summary);
    offset = tks_lazy_add(lazy, &lazy->records, key, TKS_WORDS_OF(key), TKS_WORDS_OF(summary));
    return *TKS_LAZY_RECORD(tks_word_summary, lazy, offset) = summary;
}
