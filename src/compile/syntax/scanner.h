/* What GBNF and Lark share: a place in the source, literals, counts, tokens and named rules. */
#ifndef TKS_COMPILE_SYNTAX_SCANNER_H
#define TKS_COMPILE_SYNTAX_SCANNER_H

#include "compile/tree/tree.h"

typedef struct tks_definition {
    tks_bytes name;
    tks_node *rule;
    tks_node *body;          /* NULL until it is defined */
    size_t offset;           /* of the definition, or until then of the first use */
    tks_bytes needs_regular; /* an attribute or operator that only works on a regular body */
    tks_node *limited;       /* that body */
    uint32_t index;          /* among the definitions */
    tks_words references;    /* the indexes of those that its body names */
    bool is_used;            /* outside any definition */
    size_t plain_use;        /* in Lark, the offset of its first use without an argument, or 0 */
    bool has_parameter;
    bool is_implied; /* it is imported, or made from a template */
    bool is_lazy;    /* in GBNF, where `body` is not yet cut short */
} tks_definition;

/* A literal, or in Lark any terminal, where a rule uses it. */
typedef struct tks_mention {
    tks_node *node;
    const tks_node *terminal;
    size_t offset;
} tks_mention;

typedef struct tks_scanner tks_scanner;
typedef tks_node *tks_node_reader(tks_scanner *scanner);

struct tks_scanner {
    tks_tree *tree;
    tks_scope *scope;
    tks_bytes source;
    size_t at;
    unsigned depth;       /* of brackets */
    unsigned outer_depth; /* of a grammar inside another */
    bool lark;            /* Lark's escapes and comments, not GBNF's */
    tks_node_reader *read_alternative;
    tks_map names;
    TKS_VEC(tks_definition *) definitions;
    tks_definition *current; /* whose body is being read, if any */
    TKS_VEC(tks_mention) mentions;
};

/* Checks the encoding, and skips a byte-order mark. */
tks_scanner tks_scanner_of(tks_tree *tree, tks_bytes source, bool lark);

#define TKS_SYNTAX(scanner, offset, ...)                                                           \
    tks_fail_at((scanner)->scope, TKS_ERROR_SYNTAX, (scanner)->source, offset, __VA_ARGS__)
#define TKS_REFUSE(scanner, offset, ...)                                                           \
    tks_fail_at((scanner)->scope, TKS_ERROR_UNSUPPORTED, (scanner)->source, offset, __VA_ARGS__)

/* Notes a likely mistake, for tks_grammar_warning. */
TKS_PRINTF(3) void tks_warn(tks_scanner *scanner, size_t offset, const char *format, ...);

/* NUL past the end. */
static inline char tks_peek(const tks_scanner *scanner, size_t ahead) {
    size_t at = scanner->at + ahead;
    return (char)(at < scanner->source.length ? scanner->source.data[at] : 0);
}

static inline bool tks_at_end(const tks_scanner *scanner) {
    return scanner->at == scanner->source.length;
}

static inline bool tks_at_line_end(const tks_scanner *scanner) {
    return tks_at_end(scanner) || tks_peek(scanner, 0) == '\n' || tks_peek(scanner, 0) == '\r';
}

static inline bool tks_is_name_byte(char byte) {
    return tks_is_alphanumeric(byte) || byte == '_' || byte == '-';
}

static inline tks_bytes tks_read_since(const tks_scanner *scanner, size_t start) {
    return (tks_bytes){scanner->source.data + start, scanner->at - start};
}

/* Steps over `text` if it comes next. */
bool tks_eat(tks_scanner *scanner, const char *text);
void tks_expect(tks_scanner *scanner, const char *text);

/* "expected <what>, but found ...". */
_Noreturn void tks_fail_expected(tks_scanner *scanner, const char *what);

/* Steps over spaces and comments, and with `lines` over line ends too. */
void tks_skip_space(tks_scanner *scanner, bool lines);

/* The same, over line ends too where they do not end a rule: in GBNF, or inside brackets. */
static inline void tks_skip(tks_scanner *scanner) {
    tks_skip_space(scanner, !scanner->lark || scanner->depth);
}

/* These skip on both sides of the text. */
bool tks_eat_spaced(tks_scanner *scanner, const char *text);
void tks_expect_spaced(tks_scanner *scanner, const char *text);

/* Counts a level of nesting; `depth--` leaves it. */
static inline TKS_ALWAYS_INLINE void tks_nest(tks_scanner *scanner) {
    if (!tks_may_nest(scanner->scope, scanner->outer_depth + ++scanner->depth))
        tks_fail_at(scanner->scope, TKS_ERROR_LIMIT, scanner->source, scanner->at,
                    "groups nest" TKS_TOO_DEEP(scanner->scope));
}

uint32_t tks_read_number(tks_scanner *scanner);

/* One code point, which may be escaped. */
uint32_t tks_read_char(tks_scanner *scanner);
tks_bytes tks_read_string(tks_scanner *scanner);

/* Items and their repeats, until `read_item` gives NULL. */
tks_node *tks_read_sequence(tks_scanner *scanner, tks_node_reader *read_item);

/* Alternatives with bars between them; for a group, after its opening bracket. */
tks_node *tks_read_choice(tks_scanner *scanner);
tks_node *tks_read_group(tks_scanner *scanner, const char *closing);

/* `<name>`, `<[7]>`, `<[1-5,9]>`, `<[^1-5]>` or `<[*]>`. */
tks_node *tks_read_tokens(tks_scanner *scanner, bool outside);
uint32_t tks_read_token_id(tks_scanner *scanner);

/* Steps over a JSON object by its brackets alone. */
tks_bytes tks_read_json_object(tks_scanner *scanner);

/* Until tks_end_part, a fault is placed at `offset`, and its message starts with `part`. */
void tks_begin_part(tks_scanner *scanner, size_t offset, const char *part);

tks_node *tks_regex_node(tks_scanner *scanner, size_t offset, tks_bytes pattern, unsigned flags);

/* Any run of neighbouring chunks, or none. */
tks_node *tks_substrings_node(tks_scanner *scanner, size_t offset, tks_bytes_vec chunks);

/* What a rule's attributes ask for. */
typedef struct tks_attributes {
    tks_node *suffix, *stop; /* `stop` is the suffix, if it was given by that name */
    uint32_t max_chars, max_tokens;
    bool lazy;      /* also if it has a suffix */
    tks_bytes name; /* of one that changes the language, if any */
} tks_attributes;

/* Reads `[lazy, ...]` if it comes next. `read_suffix` is NULL where there is no such attribute. */
tks_attributes tks_read_attributes(tks_scanner *scanner, tks_node_reader *read_suffix);

/* The body under all the attributes but `max_tokens`. */
tks_node *tks_apply_attributes(tks_tree *tree, const tks_attributes *attributes, tks_node *body);

/* The definition of a name that stands at `offset`. */
tks_definition *tks_definition_of(tks_scanner *scanner, tks_bytes name, size_t offset);

/* The same, for a use of the name in the body that is being read. */
tks_definition *tks_reference_to(tks_scanner *scanner, tks_bytes name, size_t offset);

/* Gives a rule its body, or fails if it has none. */
void tks_definition_attach(tks_scanner *scanner, tks_definition *definition);

/* Once all are attached, checks the rules, and returns the one named `root`. */
tks_definition *tks_check_definitions(tks_scanner *scanner, const char *root);

_Noreturn void tks_fail_no_text(tks_scanner *scanner, const tks_definition *definition);

/* These warn of rules that the root does not use, and of keywords that can touch a name. */
void tks_warn_of_unused(tks_scanner *scanner, tks_definition *root);
void tks_warn_of_touching(tks_scanner *scanner, tks_node *root);

#endif
