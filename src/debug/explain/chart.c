/* A top-down chart parser. It reads each node once from each place, so it takes any grammar. */
#include "base/utf8.h"
#include "debug/explain/explainer.h"
#include "regex/expr/assertion.h"

enum { MOST_KEYWORDS = 16, LONGEST_KEYWORD = 24 };

/* A parse that has read `done` of its parts, or copies, up to `at`. */
typedef struct tks_parse_step {
    tks_parse *parse;
    uint32_t done, at;
} step;

typedef struct chart {
    tks_scope *scope;
    tks_tree *tree;
    tks_bytes text;
    tks_map parses, steps;
    TKS_VEC(step) pending;
    tks_open_leaves open;
    tks_map matchers;     /* by record */
    bool may_follow[256]; /* the bytes that some leaf that ends with the text allows after it */
} chart;

/* An empty copy takes a repeat no further. */
static void resume(chart *self, step next, const tks_parse *part, uint32_t end) {
    next.at = end;
    tks_spend(self->scope, 8);
    if ((next.parse->node->kind != TKS_NODE_REPEAT || end > part->start) &&
        !tks_map_add(self->scope, &self->steps, &next, sizeof next)->number++)
        TKS_PUSH(self->scope, self->pending, next);
}

static void finish(chart *self, tks_parse *parse, uint32_t end) {
    const tks_node *node = parse->node;
    parse->is_whole |= end == self->text.length;
    if (end == self->text.length && end > parse->start && tks_node_is_leaf(node) &&
        node->kind != TKS_NODE_LOOKAROUND)
        memset(self->may_follow, true, sizeof self->may_follow);
    TKS_PUSH(self->scope, parse->ends, end);
    for (uint32_t i = 0; i < parse->waiting.count; i++)
        resume(self, parse->waiting.items[i], parse, end);
}

/* Reads a part of `waiting.parse`, from where that stands. */
static void descend(chart *self, tks_node *node, step waiting) {
    if (!node->is[TKS_FINISHES])
        return;
    uint32_t key[] = {node->number, waiting.at};
    tks_map_entry *entry = tks_map_add(self->scope, &self->parses, key, sizeof key);
    tks_parse *parse = entry->pointer;
    if (!parse) {
        const tks_parse *outer = waiting.parse ? tks_named_parse(waiting.parse) : NULL;
        parse = entry->pointer = TKS_NEW(self->scope, tks_parse, 1);
        *parse = (tks_parse){node, waiting.at, outer, .depth = outer ? outer->depth + 1 : 0};
        TKS_PUSH(self->scope, self->pending, (step){parse, 0, waiting.at});
    }
    if (!waiting.parse)
        return;
    TKS_PUSH(self->scope, parse->waiting, waiting);
    for (uint32_t i = 0; i < parse->ends.count; i++)
        resume(self, waiting, parse, parse->ends.items[i]);
}

/* ---- Leaves ---- */

static tks_open_leaf *leave_open(chart *self, const tks_parse *parse) {
    TKS_PUSH(self->scope, self->open, (tks_open_leaf){.parse = parse});
    return &self->open.items[self->open.count - 1];
}

static void read_text(chart *self, tks_parse *parse, tks_bytes wanted) {
    size_t left = self->text.length - parse->start;
    size_t shared = wanted.length < left ? wanted.length : left;
    if (shared && memcmp(self->text.data + parse->start, wanted.data, shared) != 0)
        return;
    if (shared == wanted.length)
        finish(self, parse, parse->start + (uint32_t)shared);
    else
        leave_open(self, parse)->next[(uint8_t)wanted.data[shared]] = true;
}

/* An automaton of a leaf's texts, or with `extra` 1, of those and one more character. */
typedef struct automaton {
    const tks_dfa *dfa;
    uint32_t extra;
} automaton;

static bool is_inside(automaton of, uint32_t state) {
    return state && tks_dfa_longest(of.dfa, state) >= of.extra;
}

static bool may_end(automaton of, uint32_t state) {
    for (uint32_t each = 0; of.extra && each < of.dfa->class_count; each++)
        if (tks_dfa_accepts(of.dfa, tks_dfa_row(of.dfa, state)[each]))
            return true;
    return !of.extra && tks_dfa_accepts(of.dfa, state);
}

/* False if there are too many. */
static bool list_rests(tks_scope *scope, automaton of, uint32_t state, char *rest, size_t length,
                       tks_bytes_vec *rests) {
    tks_spend(scope, 128);
    if (length && may_end(of, state))
        TKS_PUSH(scope, *rests, tks_copy_text(scope, (tks_bytes){rest, length}));
    for (uint32_t byte = 0; byte < 0x80; byte++) {
        uint32_t next = tks_dfa_next(of.dfa, state, byte);
        if (!is_inside(of, next))
            continue;
        if (length == LONGEST_KEYWORD || rests->count > MOST_KEYWORDS)
            return false;
        rest[length] = (char)byte;
        if (!list_rests(scope, of, next, rest, length + 1, rests))
            return false;
    }
    return true;
}

static void leave_pattern_open(chart *self, const tks_parse *parse, automaton of, uint32_t state) {
    const tks_dfa *dfa = of.dfa;
    tks_open_leaf *leaf = leave_open(self, parse);
    bool wide = false;
    for (uint32_t range = 0; range < dfa->range_count; range++)
        wide |= is_inside(of, tks_dfa_row(dfa, state)[tks_dfa_range_class(dfa, range)]);
    for (uint32_t byte = 0; byte < 256; byte++)
        leaf->next[byte] = byte < 0x80 ? is_inside(of, tks_dfa_next(dfa, state, byte)) : wide;
    char rest[LONGEST_KEYWORD];
    if (wide || tks_dfa_longest(dfa, dfa->start) <= 1 + of.extra ||
        !list_rests(self->scope, of, state, rest, 0, &leaf->rests))
        leaf->rests.count = 0;
}

static void read_pattern(chart *self, tks_parse *parse) {
    tks_language language =
        *tks_tree_language(self->tree, tks_node_expr(self->tree, parse->node), TKS_ANY_STATES);
    const tks_dfa *dfa = language.dfa;
    uint32_t state = dfa->start;
    uint32_t at = parse->start;
    for (uint32_t count = 0; state; count++) {
        tks_spend(self->scope, 2);
        if (tks_dfa_accepts(dfa, state) && count >= language.min_length)
            finish(self, parse, at);
        if (count == language.max_length || !tks_dfa_longest(dfa, state))
            return;
        uint32_t code_point;
        size_t length = at < self->text.length ? tks_utf8_decode(self->text, at, &code_point) : 0;
        if (!length)
            break;
        state = tks_dfa_next(dfa, state, code_point);
        at += (uint32_t)length;
    }
    if (state && self->text.length - at < 4) /* the text may end inside a character */
        leave_pattern_open(self, parse, (automaton){dfa, 0}, state);
}

/* A terminal that looks ahead is read together with one more character. That is exact for `\b`, and
 * for any lookahead of one character. */
static void read_lookaround(chart *self, tks_parse *parse) {
    tks_exprs *exprs = self->tree->exprs;
    tks_expr longer = tks_expr_concat(exprs, parse->node->expr, TKS_ANY_CHAR);
    const tks_dfa *dfa =
        tks_tree_language(self->tree, tks_expr_isolate(exprs, longer, false), TKS_ANY_STATES)->dfa;
    uint32_t state = dfa->start;
    for (uint32_t at = parse->start, code_point; state && at < self->text.length;) {
        size_t length = tks_utf8_decode(self->text, at, &code_point);
        tks_spend(self->scope, 2);
        state = length ? tks_dfa_next(dfa, state, code_point) : 0;
        if (state && tks_dfa_accepts(dfa, state))
            finish(self, parse, at);
        at += (uint32_t)length;
    }
    if (!state)
        return;
    /* Past ASCII, a character is taken for a letter. */
    for (uint32_t byte = 0; byte < 256 && parse->start < self->text.length; byte++)
        self->may_follow[byte] |=
            tks_dfa_accepts(dfa, tks_dfa_next(dfa, state, byte < 0x80 ? byte : 'a'));
    if (may_end((automaton){dfa, 1}, state))
        finish(self, parse, (uint32_t)self->text.length);
    leave_pattern_open(self, parse, (automaton){dfa, 1}, state);
}

static void free_matcher(void *matcher) {
    tks_matcher_free(matcher);
}

/* A matcher for the record alone, at its start. */
static tks_matcher *matcher_of(chart *self, uint32_t record) {
    tks_scope *scope = self->scope;
    tks_map_entry *entry = tks_map_add(scope, &self->matchers, &record, sizeof record);
    if (!entry->pointer) {
        tks_grammar *grammar =
            tks_builder_finish(self->tree->builder, record, 0, self->tree->options);
        tks_matcher *matcher;
        tks_status status = tks_matcher_new(grammar, NULL, &matcher, scope->error);
        tks_grammar_free(grammar);
        tks_check(scope, status);
        tks_defer(scope, free_matcher, matcher);
        entry->pointer = matcher;
    }
    tks_matcher_reset(entry->pointer);
    return entry->pointer;
}

static void read_record(chart *self, tks_parse *parse) {
    tks_scope *scope = self->scope;
    tks_matcher *matcher = matcher_of(self, parse->node->record);
    for (uint32_t at = parse->start; at < self->text.length;) {
        tks_spend(scope, 32);
        if (!tks_takes_text(scope, matcher, (tks_bytes){self->text.data + at++, 1}))
            return;
        if (tks_matcher_is_complete(matcher))
            finish(self, parse, at);
    }
    tks_check(scope, tks_matcher_next_bytes(matcher, leave_open(self, parse)->next, scope->error));
}

/* The text has each token as its bytes. Which one a complement took is not known. */
static void read_tokens(chart *self, tks_parse *parse) {
    const tks_builder *builder = self->tree->builder;
    const tks_tokens_record *set =
        TKS_RECORD(tks_tokens_record, builder->words.items, parse->node->record);
    size_t left = self->text.length - parse->start;
    if (!left)
        leave_open(self, parse);
    else if (set->outside)
        finish(self, parse, parse->start + 1);
    for (uint32_t i = 0; i < set->count && !set->outside; i++) {
        tks_bytes piece = tks_vocab_piece(builder->vocab, TKS_AFTER(int32_t, set)[i]);
        tks_spend(self->scope, 2);
        if (piece.length && piece.length <= left)
            read_text(self, parse, piece);
    }
}

/* ---- Other nodes ---- */

static void take_step(chart *self, step now) {
    tks_parse *parse = now.parse;
    tks_node *node = parse->node;
    step onward = {parse, now.done + 1, now.at};
    switch (node->kind) {
    case TKS_NODE_TEXT:
        read_text(self, parse, node->text);
        break;
    case TKS_NODE_RECORD:
        read_record(self, parse);
        break;
    case TKS_NODE_TOKENS:
        read_tokens(self, parse);
        break;
    case TKS_NODE_LOOKAROUND:
        read_lookaround(self, parse);
        break;
    case TKS_NODE_SEQUENCE:
        if (now.done < node->count)
            descend(self, node->children[now.done], onward);
        else
            finish(self, parse, now.at);
        break;
    case TKS_NODE_CHOICE:
    case TKS_NODE_RULE:
        if (now.done)
            finish(self, parse, now.at);
        for (uint32_t i = node->count; !now.done && i-- > 0;)
            descend(self, node->children[i], onward);
        break;
    case TKS_NODE_REPEAT:
        if (now.done >= node->min || node->is[TKS_NULLABLE])
            finish(self, parse, now.at);
        /* Past the minimum of an endless repeat, counts make no difference. */
        onward.done -= node->max == TKS_UNBOUNDED && now.done > node->min;
        if (now.done < node->max)
            descend(self, node->children[0], onward);
        break;
    default:
        read_pattern(self, parse);
    }
}

/* Drops the leaves that take no byte, or would start where a lookahead rules them out. */
static void drop_closed_leaves(chart *self) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < self->open.count; i++) {
        tks_open_leaf leaf = self->open.items[i];
        for (size_t byte = 0; byte < 256 && leaf.parse->start == self->text.length; byte++)
            leaf.next[byte] &= self->may_follow[byte];
        if (leaf.parse->node->kind == TKS_NODE_TOKENS || memchr(leaf.next, true, sizeof leaf.next))
            self->open.items[kept++] = leaf;
    }
    self->open.count = kept;
}

tks_open_leaves tks_parse_prefix(tks_tree *tree, tks_node *root, tks_bytes text) {
    chart self = {.scope = tree->scope, .tree = tree, .text = text};
    memset(self.may_follow, !text.length, sizeof self.may_follow);
    descend(&self, root, (step){0});
    while (self.pending.count)
        take_step(&self, self.pending.items[--self.pending.count]);
    drop_closed_leaves(&self);
    return self.open;
}
