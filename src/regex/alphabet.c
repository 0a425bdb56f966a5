/* Cuts the code points wherever one of an expression's sets starts or ends, then groups the spans
 * that lie in the same sets. */
#include "regex/alphabet.h"

#include "base/utf8.h"
#include <string.h>

typedef struct cutter {
    tks_exprs *exprs;
    tks_words sets;
    tks_words firsts;
    uint8_t ascii_span[128];
    uint32_t *classes; /* by span */
    uint32_t class_count;
    /* For each set: a count, then its spans. They later make way for its classes. */
    tks_words lists;
} cutter;

static void cut(cutter *self) {
    tks_exprs *exprs = self->exprs;
    bool cuts[128] = {true};
    uint32_t base = exprs->stack.count;
    tks_exprs_push(exprs, TKS_FIRST_SURROGATE);
    tks_exprs_push(exprs, TKS_LAST_SURROGATE + 1);
    for (uint32_t i = 0; i < self->sets.count; i++) {
        tks_expr set = self->sets.items[i];
        for (uint32_t j = 0; j < tks_node(exprs, set)->b; j++) {
            uint32_t edge = tks_list_item(exprs, set, j) + j % 2;
            if (edge < 0x80)
                cuts[edge] = true;
            else if (edge <= TKS_LAST_CODE_POINT)
                tks_exprs_push(exprs, edge);
        }
    }
    uint32_t *wide = exprs->stack.items + base;
    uint32_t wide_count = tks_sort_unique(exprs->scope, wide, exprs->stack.count - base);
    exprs->stack.count = base;
    TKS_ROOM(exprs->scope, self->firsts, 0x80 + wide_count);
    uint32_t *firsts = self->firsts.items;
    uint32_t count = 0;
    for (uint32_t code_point = 0; code_point < 0x80; code_point++) {
        firsts[count] = code_point;
        count += cuts[code_point];
        self->ascii_span[code_point] = (uint8_t)(count - 1);
    }
    memcpy(firsts + count, wide, wide_count * sizeof *wide);
    self->firsts.count = count + wide_count;
}

static uint32_t span_of(const cutter *self, uint32_t code_point) {
    if (code_point < 0x80)
        return self->ascii_span[code_point];
    uint32_t low = 0;
    for (uint32_t count = self->firsts.count; count > 1; count -= count / 2)
        low += self->firsts.items[low + count / 2] <= code_point ? count / 2 : 0;
    return low;
}

static void list_spans(cutter *self) {
    tks_exprs *exprs = self->exprs;
    for (uint32_t i = 0; i < self->sets.count; i++) {
        tks_expr set = self->sets.items[i];
        TKS_ROOM(exprs->scope, self->lists, self->firsts.count + 1);
        uint32_t *list = self->lists.items + self->lists.count;
        uint32_t count = 0;
        for (uint32_t j = 0; j < tks_node(exprs, set)->b; j += 2) {
            uint32_t last = tks_list_item(exprs, set, j + 1);
            uint32_t span = span_of(self, tks_list_item(exprs, set, j));
            for (; span < self->firsts.count && self->firsts.items[span] <= last; span++)
                list[++count] = span;
        }
        list[0] = count;
        tks_spend(exprs->scope, count);
        tks_node(exprs, set)->unfolded = self->lists.count;
        self->lists.count += count + 1;
    }
}

/* Each set moves its spans out of their groups into new ones; the groups left are the classes. */
static void group_spans(cutter *self) {
    tks_scope *scope = self->exprs->scope;
    uint32_t *groups = TKS_NEW(scope, uint32_t, self->firsts.count);
    uint32_t *heirs = TKS_NEW(scope, uint32_t, self->lists.count + 2);
    groups[span_of(self, TKS_FIRST_SURROGATE)] = 1;
    uint32_t group_count = 2;
    for (uint32_t at = 0; at < self->lists.count; at += self->lists.items[at] + 1) {
        const uint32_t *list = self->lists.items + at;
        uint32_t first_new = group_count;
        for (uint32_t i = 1; i <= list[0]; i++) {
            uint32_t *heir = &heirs[groups[list[i]]];
            if (*heir < first_new)
                *heir = group_count++;
            groups[list[i]] = *heir;
        }
    }
    uint32_t *numbers = memset(heirs, 0, group_count * sizeof *heirs); /* a class plus one */
    for (uint32_t span = 0; span < self->firsts.count; span++) {
        if (!numbers[groups[span]])
            numbers[groups[span]] = ++self->class_count;
        groups[span] = numbers[groups[span]] - 1;
    }
    self->classes = groups;
}

/* A set holds all of a class or none, so it meets its classes in rising order. */
static void list_classes(cutter *self) {
    for (uint32_t at = 0; at < self->lists.count;) {
        uint32_t *list = self->lists.items + at;
        uint32_t count = 0;
        for (uint32_t i = 1; i <= list[0]; i++)
            if (!count || self->classes[list[i]] > list[count])
                list[++count] = self->classes[list[i]];
        at += list[0] + 1;
        list[0] = count;
    }
}

tks_expr_classes tks_expr_classify(tks_exprs *exprs, tks_expr root) {
    cutter self = {.exprs = exprs};
    /* Derivatives can come to "any text" where the expression never said so. */
    tks_expr_collect(exprs, root, TKS_EXPR_CHARS, true, &self.sets);
    if (tks_node(exprs, TKS_ANY_CHAR)->visit != exprs->visit)
        TKS_PUSH(exprs->scope, self.sets, TKS_ANY_CHAR);
    cut(&self);
    list_spans(&self);
    group_spans(&self);
    list_classes(&self);
    return (tks_expr_classes){
        .alphabet = {self.firsts.items, self.classes, self.firsts.count, self.class_count},
        .surrogates = self.classes[span_of(&self, TKS_FIRST_SURROGATE)],
        .lists = self.lists.items};
}
