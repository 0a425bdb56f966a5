#include "match/lazy_dfa/states.h"

#include "base/memory.h"
#include "machine/reach.h"
#include "match/lazy_dfa/projection.h"

enum { CONFIG_WORDS = TKS_WORDS_OF(tks_config), WORK_PER_CONFIG = 4 };

/* A state's key is its tag, its flags and its configs. */
enum { KEY_HEAD_WORDS = 2 };

static uint32_t flags_of(const tks_lazy *lazy, tks_lazy_state state) {
    return tks_flat_map_key(&lazy->records, state >> TKS_STATE_SHIFT)[1];
}

tks_config_list tks_lazy_configs(const tks_lazy *lazy, tks_lazy_state state) {
    uint32_t offset = state >> TKS_STATE_SHIFT;
    return (tks_config_list){
        (const tks_config *)(tks_flat_map_key(&lazy->records, offset) + KEY_HEAD_WORDS),
        (tks_flat_map_key_words(&lazy->records, offset) - KEY_HEAD_WORDS) / CONFIG_WORDS};
}

static uint32_t least_cost(const tks_lazy *lazy, const tks_config *configs, uint32_t count) {
    uint32_t least = TKS_INFINITE_COST;
    for (uint32_t i = 0; i < count; i++)
        least = tks_min(least, tks_lazy_config_cost(lazy, configs[i]));
    return least;
}

tks_lazy_state tks_lazy_intern(tks_lazy *lazy, uint32_t flags) {
    uint32_t count = lazy->config_count;
    if (!count)
        return TKS_STATE_DEAD | (flags & TKS_STATE_UNKNOWN);
    uint32_t *key = tks_lazy_word_room(lazy, KEY_HEAD_WORDS + (size_t)count * CONFIG_WORDS);
    tks_config *configs = (tks_config *)(key + KEY_HEAD_WORDS);
    uint32_t kept;
    do {
        memcpy(configs, lazy->configs, count * sizeof *configs);
        kept = count > 1 ? tks_merge_configs(lazy->cells, lazy->program, configs, count) : 1;
    } while (count > 1 && tks_lazy_parse_again(lazy));
    lazy->config_count = 0;
    lazy->work += (uint64_t)WORK_PER_CONFIG * count;
    key[0] = TKS_LAZY_STATE;
    key[1] = flags;
    uint32_t key_words = KEY_HEAD_WORDS + kept * CONFIG_WORDS;
    uint32_t offset = tks_flat_map_find(&lazy->records, key, key_words);
    if (!offset) {
        offset = tks_lazy_add(lazy, &lazy->records, key, key_words,
                              TKS_WORDS_OF(tks_state_record) + lazy->columns);
        if (lazy->costs)
            TKS_LAZY_RECORD(tks_state_record, lazy, offset)->cost = least_cost(lazy, configs, kept);
    }
    return offset << TKS_STATE_SHIFT | TKS_STATE_LIVE | (flags & TKS_STATE_UNKNOWN);
}

void tks_lazy_push(tks_lazy *lazy, tks_config config) {
    if (config.record &&
        (!tks_dfa_longest(tks_lazy_automaton(lazy, config.record), config.state) ||
         (!config.tag && config.length == tks_lazy_lexeme(lazy, config.record)->max_length)))
        config = (tks_config){.continuation = config.continuation};
    tks_check_memory(lazy->scope, tks_grow_array(&lazy->configs, &lazy->config_capacity,
                                                 lazy->config_count + (size_t)1, sizeof config));
    lazy->configs[lazy->config_count++] = config;
}

/* ---- Predictions ---- */

/* What can follow a state's configs that end. A new config for each plain lexeme comes after. */
typedef struct prediction_record {
    tks_starts plain, not_plain, unknown;
    uint32_t count;
} prediction_record;

/* The continuation of all the state's configs that may end, or 0. */
static uint32_t ending_continuation(tks_lazy *lazy, tks_lazy_state state) {
    tks_config_list own = tks_lazy_configs(lazy, state);
    uint32_t continuation = 0;
    if (flags_of(lazy, state) & TKS_STATE_MID_CHARACTER)
        return 0;
    for (const tks_config *config = own.items; config < own.items + own.count; config++) {
        if (config->record && !tks_lexeme_accepts(tks_lazy_lexeme(lazy, config->record),
                                                  tks_lazy_automaton(lazy, config->record),
                                                  config->state, config->length))
            continue;
        uint32_t both = config->continuation;
        while (continuation &&
               (both = tks_cells_unite(lazy->cells, continuation, config->continuation),
                tks_lazy_parse_again(lazy))) {
        }
        continuation = both;
    }
    return continuation
               ? tks_cut_continuation(lazy, continuation, flags_of(lazy, state) >> TKS_LEVEL_SHIFT)
               : 0;
}

static uint32_t add_prediction(tks_lazy *lazy, const uint32_t key[2]) {
    tks_prediction next = {0};
    while (key[1] && (next = tks_earley_advance(lazy->earley, &key[1], 1, TKS_START_ANY),
                      tks_lazy_parse_again(lazy))) {
    }
    uint32_t offset =
        tks_lazy_add(lazy, &lazy->records, key, 2,
                     TKS_WORDS_OF(prediction_record) + (size_t)next.count * CONFIG_WORDS);
    prediction_record *made = TKS_LAZY_RECORD(prediction_record, lazy, offset);
    made->unknown = next.unknown;
    for (const tks_expected *e = next.expected; next.count--; e++) {
        const tks_starts *starts = &lazy->cfg.terminal_starts[e->terminal];
        uint32_t record = lazy->cfg.terminals[e->terminal];
        bool plain = !tks_bit_test(starts->bits, TKS_START_NOT_PLAIN);
        tks_starts_add(plain ? &made->plain : &made->not_plain, starts);
        if (plain)
            ((tks_config *)(made + 1))[made->count++] =
                (tks_config){.record = record,
                             .state = tks_lazy_automaton(lazy, record)->start,
                             .continuation = e->continuation};
    }
    return offset;
}

static const prediction_record *prediction_of(tks_lazy *lazy, tks_lazy_state state) {
    uint32_t offset = TKS_LAZY_RECORD(tks_state_record, lazy, state >> TKS_STATE_SHIFT)->prediction;
    if (!offset) {
        uint32_t key[] = {TKS_LAZY_PREDICTION, ending_continuation(lazy, state)};
        offset = tks_flat_map_find(&lazy->records, key, 2);
        offset = offset ? offset : add_prediction(lazy, key);
        TKS_LAZY_RECORD(tks_state_record, lazy, state >> TKS_STATE_SHIFT)->prediction = offset;
    }
    return TKS_LAZY_RECORD(prediction_record, lazy, offset);
}

tks_config_list tks_lazy_predicted(tks_lazy *lazy, tks_lazy_state state) {
    const prediction_record *next = prediction_of(lazy, state);
    lazy->work += next->count;
    return (tks_config_list){TKS_AFTER(tks_config, next), next->count};
}

/* ---- Transitions ---- */

/* Pushes the configs that take the code point. Says whether a stand-in length stopped any. */
static bool step_configs(tks_lazy *lazy, tks_config_list configs, uint32_t code_point) {
    bool unknown = false;
    lazy->work += configs.count;
    for (const tks_config *from = configs.items; from < configs.items + configs.count; from++) {
        if (!from->record)
            continue;
        const tks_lexeme_record *lexeme = tks_lazy_lexeme(lazy, from->record);
        const tks_dfa *dfa = lazy->grammar->dfas[lexeme->automaton];
        tks_config config = *from;
        if (!(config.state = tks_dfa_next(dfa, config.state, code_point)))
            continue;
        config.length += lexeme->max_length != TKS_UNBOUNDED || config.length < lexeme->min_length;
        if (tks_lexeme_is_live(lexeme, dfa, config.state, config.length) &&
            (config.tag != TKS_LENGTH_FAR_FROM_MIN || config.length < lexeme->min_length))
            tks_lazy_push(lazy, config);
        else
            unknown |= config.tag != 0;
    }
    return unknown;
}

static tks_lazy_state step(tks_lazy *lazy, tks_lazy_state state, uint32_t class_index) {
    if (!lazy->classes.used[class_index])
        return TKS_STATE_DEAD;
    const prediction_record *next = prediction_of(lazy, state);
    uint32_t code_point = lazy->classes.examples[class_index];
    uint32_t start = code_point < 0x80 ? code_point : TKS_START_WIDE;
    bool unknown = step_configs(lazy, tks_lazy_configs(lazy, state), code_point);
    if (tks_bit_test(next->plain.bits, start))
        step_configs(lazy, (tks_config_list){TKS_AFTER(tks_config, next), next->count}, code_point);
    unknown |= (state & TKS_STATE_UNKNOWN) || tks_bit_test(next->unknown.bits, start) ||
               (tks_bit_test(next->not_plain.bits, start) &&
                !(flags_of(lazy, state) & TKS_STATE_PLAIN_ONLY));
    lazy->work += WORK_PER_CONFIG;
    uint32_t level = flags_of(lazy, state) >> TKS_LEVEL_SHIFT;
    return tks_lazy_intern(lazy, level << TKS_LEVEL_SHIFT | (unknown ? TKS_STATE_UNKNOWN : 0));
}

tks_lazy_state tks_lazy_make_transition(tks_lazy *lazy, tks_lazy_state state,
                                        uint32_t class_index) {
    if (class_index < lazy->columns) {
        tks_lazy_state next = step(lazy, state, class_index);
        lazy->records
            .words[(state >> TKS_STATE_SHIFT) + TKS_WORDS_OF(tks_state_record) + class_index] =
            next;
        return next;
    }
    uint32_t key[] = {TKS_LAZY_TRANSITION, state, class_index};
    uint32_t offset = tks_flat_map_find(&lazy->records, key, TKS_WORDS_OF(key));
    lazy->work += WORK_PER_CONFIG;
    if (!offset) {
        tks_lazy_state next = step(lazy, state, class_index);
        offset = tks_lazy_add(lazy, &lazy->records, key, TKS_WORDS_OF(key), 1);
        lazy->records.words[offset] = next;
    }
    return lazy->records.words[offset];
}
