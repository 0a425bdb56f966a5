/* The classes of code points that none of a grammar's plain lexemes tells apart. */
#ifndef TKS_MATCH_LAZY_DFA_CLASSES_H
#define TKS_MATCH_LAZY_DFA_CLASSES_H

#include "base/order.h"
#include "grammar/grammar.h"
#include "grammar/rule_tables.h"

/* The classes that a kind of word is made of, by tks_word_part. Each is the offset in `lists` of a
 * count and then that many classes. Equal lists have equal offsets. */
typedef struct tks_word_alphabet {
    uint32_t first, rest, needed;
} tks_word_alphabet;

/* No class has both ASCII and other code points. Those of ASCII come first. */
typedef struct tks_classes {
    uint32_t count, range_count;
    uint32_t *examples;      /* by class; a block for tks_free(), with the next three */
    uint32_t *range_classes; /* by range */
    uint32_t *range_firsts;  /* rising from 0x80, and one more, past the last code point */
    bool *used;              /* by class, whether some terminal may take it */
    uint32_t *lists;         /* another block */
    tks_word_alphabet alphabets[TKS_WORD_KINDS];
    uint8_t of_ascii[128];
} tks_classes;

/* `classes` is all zeros. After a fault, it may have blocks to free. */
void tks_find_classes(tks_scope *scope, const tks_grammar *grammar, const tks_cfg *cfg,
                      tks_classes *classes);

static inline uint32_t tks_range_of(const tks_classes *classes, uint32_t code_point) {
    return tks_last_at_most(classes->range_firsts, classes->range_count, code_point);
}

static inline uint32_t tks_class_of(const tks_classes *classes, uint32_t code_point) {
    return code_point < 0x80 ? classes->of_ascii[code_point]
                             : classes->range_classes[tks_range_of(classes, code_point)];
}

#endif
