/* The costs of whole lexemes. One that must differ from other texts is given a cost within which it
 * has more texts than there are others. */
#include "match/cost_tables/builder.h"

enum { MOST_COUNTING = 200000 };

static bool is_one_token_byte(const tks_cost_builder *b, uint32_t record, uint32_t code_point) {
    bool quoted = tks_lexeme_at(b->m, record)->flags & TKS_LEXEME_QUOTED;
    return tks_spelling_cost(b->costs, quoted, 0, &(tks_span){code_point, code_point}) == 1;
}

/* If the lexeme's texts can start in more than `taken` ways, a bound on the costliest of those. */
static uint64_t cost_by_first_byte(const tks_cost_builder *b, uint32_t record, uint64_t taken) {
    const tks_lexeme_record *lexeme = tks_lexeme_at(b->m, record);
    const tks_dfa *dfa = b->grammar->dfas[lexeme->automaton];
    uint64_t most = tks_lexeme_cost(b->costs, record, dfa->start, 0);
    uint64_t ways = !taken;
    for (uint32_t first = 0; ways <= taken && first < 0x80; first++) {
        uint32_t state = tks_dfa_next(dfa, dfa->start, first);
        if (tks_lexeme_is_live(lexeme, dfa, state, 1) && is_one_token_byte(b, record, first)) {
            most = tks_max64(most, 1 + (uint64_t)tks_lexeme_cost(b->costs, record, state, 1));
            ways++;
        }
    }
    return ways > taken ? most : TKS_INFINITE_COST;
}

/* The least length up to which the lexeme has more than `taken` texts of one-byte characters.
 * TKS_INFINITE_COST if there is none, or it is not found soon. */
static uint64_t length_with_more_texts(const tks_cost_builder *b, uint32_t record, uint64_t taken) {
    const tks_lexeme_record *lexeme = tks_lexeme_at(b->m, record);
    const tks_dfa *dfa = b->grammar->dfas[lexeme->automaton];
    uint32_t *widths = TKS_NEW(b->scope, uint32_t, dfa->class_count);
    uint32_t *prefixes = TKS_NEW(b->scope, uint32_t, dfa->state_count); /* by their state */
    uint32_t *longer = TKS_NEW(b->scope, uint32_t, dfa->state_count);
    uint64_t longest = tks_min64(lexeme->max_length, tks_dfa_longest(dfa, dfa->start));
    uint64_t texts = 0;
    for (uint32_t code_point = 0; code_point < 0x80; code_point++)
        widths[dfa->ascii_class[code_point]] += is_one_token_byte(b, record, code_point);
    prefixes[dfa->start] = 1;
    for (uint32_t length = 0, work = 0; length <= longest && work < MOST_COUNTING; length++) {
        for (uint32_t state = 1; state < dfa->state_count && work < MOST_COUNTING; state++) {
            uint32_t classes = prefixes[state] ? dfa->class_count : 0;
            texts += tks_lexeme_accepts(lexeme, dfa, state, length) ? prefixes[state] : 0;
            for (uint32_t group = 0; group < classes; group++) {
                uint32_t *next = &longer[tks_dfa_row(dfa, state)[group]];
                *next = tks_saturate(*next + (uint64_t)prefixes[state] * widths[group]);
            }
            work += 1 + classes;
            tks_spend(b->scope, 1 + classes);
        }
        if (texts > taken)
            return length;
        memcpy(prefixes, longer, dfa->state_count * sizeof *longer);
        memset(longer, 0, dfa->state_count * sizeof *longer);
    }
    return TKS_INFINITE_COST;
}

/* Such a text costs its bytes up to some point, and then what its state costs. */
uint64_t tks_new_text_cost(const tks_cost_builder *b, uint32_t record, uint64_t taken) {
    const tks_lexeme_record *lexeme = tks_lexeme_at(b->m, record);
    const tks_dfa *dfa = b->grammar->dfas[lexeme->automaton];
    uint64_t quotes = lexeme->flags & TKS_LEXEME_QUOTED ? 2 : 0;
    uint64_t most = TKS_COSTS(tks_lexeme_costs, b->costs, record)->max_text;
    uint64_t step_bytes = tks_states_of(b->costs, record)->step_bytes;
    uint64_t least = cost_by_first_byte(b, record, taken);
    if (least < TKS_INFINITE_COST || !taken)
        return quotes + least;
    uint64_t length = length_with_more_texts(b, record, taken);
    least = lexeme->min_length ? length + most : tks_min64(length + most, length * step_bytes);
    if (step_bytes == TKS_INFINITE_COST)
        return quotes + least;
    uint64_t longest = tks_min64(lexeme->max_length, tks_dfa_longest(dfa, dfa->start));
    /* By pumping, each further text is longer than the last by at most the number of states. */
    uint64_t pumped = lexeme->min_length + (uint64_t)dfa->state_count +
                      tks_min64(dfa->state_count * (taken + 1), tks_dfa_longest(dfa, dfa->start));
    return quotes + tks_min64(least, tks_min64(TKS_LONGEST_SPELLING * pumped,
                                               TKS_LONGEST_SPELLING * longest + most));
}

void tks_set_lexeme_costs(tks_cost_builder *b, uint32_t record, uint64_t taken) {
    const tks_lexeme_record *lexeme = tks_lexeme_at(b->m, record);
    tks_lexeme_costs *own = TKS_COSTS(tks_lexeme_costs, b->costs, record);
    own->states = tks_list_state_costs(b, lexeme);
    const tks_state_costs *states = tks_states_of(b->costs, record);
    uint64_t padded =
        tks_bytewise_cost(states, b->grammar->dfas[lexeme->automaton], lexeme->min_length);
    if (states->min_padding)
        padded = tks_min64(padded, (uint64_t)states->max_tokens_if_padded +
                                       lexeme->min_length / states->min_padding + 1);
    own->max_text = tks_saturate(tks_max64(states->max_tokens, lexeme->min_length ? padded : 0));
    own->new_text = tks_saturate(tks_new_text_cost(b, record, taken) + own->rest);

    /* An item costs a token a byte while it begins one that the same token has added. */
    uint64_t avoided = lexeme->flags & TKS_LEXEME_DISTINCT ? b->costs->longest_token : 0;
    uint64_t bound = avoided + own->max_text + own->rest + (uint64_t)2 * TKS_LONGEST_CODE_POINT;
    if (lexeme->flags & TKS_LEXEME_PART)
        bound = tks_max64(bound, TKS_COSTS(tks_lexeme_costs, b->costs, lexeme->value)->bound);
    if (!tks_spells_every_ending(b->costs) || (avoided && states->step_bytes == TKS_INFINITE_COST))
        bound = TKS_INFINITE_COST;
    own->bound = tks_saturate(bound);
}
