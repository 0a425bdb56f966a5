#include "grammar/grammar.h"

#include "base/memory.h"

tks_grammar *tks_grammar_retain(const tks_grammar *grammar) {
    tks_grammar *shared = (tks_grammar *)grammar;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void tks_grammar_free(tks_grammar *grammar) {
    if (!grammar || atomic_fetch_sub(&grammar->references, 1) != 1)
        return;
    tks_attachment *pool = atomic_load(&grammar->lazy_pool);
    if (pool)
        pool->free(pool);
    for (uint32_t i = 0; i < grammar->automaton_count; i++)
        tks_automaton_release(grammar->automata[i]);
    tks_vocab_free(grammar->vocab);
    tks_free(atomic_load(&grammar->costs));
    tks_free(grammar);
}

const tks_vocab *tks_grammar_vocab(const tks_grammar *grammar) {
    return grammar ? grammar->vocab : NULL;
}

const char *tks_grammar_drop(const tks_grammar *grammar, size_t index) {
    return grammar && index < grammar->drop_count ? grammar->drops[index] : NULL;
}

const char *tks_grammar_warning(const tks_grammar *grammar, size_t index) {
    return grammar && index < grammar->warning_count ? grammar->warnings[index] : NULL;
}

size_t tks_grammar_bytes(const tks_grammar *grammar) {
    if (!grammar)
        return 0;
    size_t bytes = grammar->bytes;
    for (uint32_t i = 0; i < grammar->automaton_count; i++)
        bytes += grammar->dfas[i]->size;
    return bytes;
}

tks_status tks_grammar_check_features(const tks_grammar *grammar, uint32_t supported,
                                      tks_error *error) {
    static const char names[][48] = {"rules",
                                     "JSON Schema",
                                     "regular expressions",
                                     "distinct items or keys",
                                     "terminals that name tokens",
                                     "text with max_tokens",
                                     "stack machines",
                                     "a string pattern with several long counts",
                                     "arguments in a style other than JSON",
                                     "uniqueItems over objects, arrays or tuples",
                                     "an object with many conditions on its keys",
                                     "max_tokens on a text that cannot end anywhere",
                                     "large parametric rules"};
    uint32_t lacking = grammar->features & ~supported;
    return lacking ? tks_report(error, TKS_ERROR_UNSUPPORTED, "this back end cannot run %s",
                                names[tks_ctz32(lacking)])
                   : TKS_OK;
}
