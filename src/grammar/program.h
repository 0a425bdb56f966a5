/* A compiled grammar's program: records of 32-bit words that name each other by offset, so that it
 * runs from any address, on the host or a GPU. Offset 0 means "none".
 *
 * Every record that can be reached describes at least one text. That is what lets a matcher judge
 * a prefix by looking at the innermost record alone. */
#ifndef TKS_GRAMMAR_PROGRAM_H
#define TKS_GRAMMAR_PROGRAM_H

#include "base/portable.h"

/* No record starts below this, so frames can use the small offsets as markers. The words there are
 * zeros, so a table, a text or a diagram that is "none" reads as an empty one. */
#define TKS_PROGRAM_FIRST_RECORD 2U

/* A set of bytes, laid out like a mask. */
#define TKS_BYTE_SET_WORDS 8U

/* The first word of each record but a table. */
enum {
    TKS_RECORD_VALUE = 1,
    TKS_RECORD_LEXEME,
    TKS_RECORD_TOKENS,
    TKS_RECORD_OBJECT,
    TKS_RECORD_ARRAY,
    TKS_RECORD_STACK_MACHINE,
    TKS_RECORD_MARK
};

/* What a program needs of the code that runs it. The builder notes these as it writes records,
 * and each GPU back end lists those that it has, so a new one stays on the CPU until then. */
enum {
    TKS_FEATURE_RULES = 1 << 0,
    TKS_FEATURE_JSON = 1 << 1,
    TKS_FEATURE_LEXEMES = 1 << 2,
    TKS_FEATURE_DISTINCT = 1 << 3,
    TKS_FEATURE_TOKEN_SETS = 1 << 4,
    TKS_FEATURE_TOKEN_LIMIT = 1 << 5,
    TKS_FEATURE_STACK_MACHINE = 1 << 6,
    TKS_FEATURE_SPLIT_STRINGS = 1 << 7,
    TKS_FEATURE_STYLES = 1 << 8,
    TKS_FEATURE_COMPARED_ITEMS = 1 << 9,
    TKS_FEATURE_DIAGRAMS = 1 << 10,
    TKS_FEATURE_TOKEN_CUTS = 1 << 11, /* a limit in tokens, on a text that cannot end anywhere */
    TKS_FEATURE_PARAMETERS = 1 << 12
};

/* A JSON value: one of some literals, lexemes, objects and arrays. The offsets of the last three
 * follow the record. */
typedef struct tks_value_record {
    uint32_t kind;
    uint32_t spacing;  /* the longest run of whitespace inside */
    uint32_t distinct; /* its lexemes read the array's frame, to differ from earlier items */
    uint32_t compared; /* it is, or is inside, an item that machine/identity.h compares */
    uint32_t literals; /* a table */
    uint32_t marks;    /* in a style: a mark with no text, which leads to its marked spellings */
    uint32_t parts;    /* a count, then the lexemes and containers of all its spellings */
    uint32_t first_bytes[TKS_BYTE_SET_WORDS / 2];
    uint32_t choice_count;
} tks_value_record;

enum {
    TKS_LEXEME_QUOTED = 1,    /* a JSON string, whose automaton reads the decoded text */
    TKS_LEXEME_DISTINCT = 2,  /* an item of an array whose items all differ */
    TKS_LEXEME_KEY = 4,       /* an undeclared key */
    TKS_LEXEME_EXTRA_KEY = 8, /* an *extra key*: an undeclared key of a kind that must come */
    /* A part of a string, other than its last. It takes no quote: wherever it may end, another
     * cursor begins the next part. */
    TKS_LEXEME_PART = 16,
    TKS_LEXEME_RAW = 32,       /* a string or a key, in a style that writes no escapes */
    TKS_LEXEME_MARKED = 64,    /* the mark `value` follows it */
    TKS_LEXEME_REPEATED = 128, /* an undeclared key that its closer repeats */
    TKS_LEXEME_COMPARED = 256, /* a key or a scalar of a compared value */
    /* From this bit up, an extra key has its place among those of its object. */
    TKS_LEXEME_EXTRA_KEY_SHIFT = 16
};

/* In a lexeme's `max_tokens`: past its last token, the text goes on until it is whole. Without
 * this, it ends where it stands. */
#define TKS_TOKENS_WAIT (1U << 31)

/* A *lexeme* is a regular language: an automaton, with its length counted beside it. */
typedef struct tks_lexeme_record {
    uint32_t kind, flags;
    uint32_t automaton; /* an index into the grammar's automata */
    uint32_t min_length, max_length;
    uint32_t value;      /* for a key, the value that comes after it; for a part, the next part */
    uint32_t max_tokens; /* if not 0, the tokens that may start inside it */
    uint32_t follow[TKS_BYTE_SET_WORDS]; /* the bytes that can come after it */
} tks_lexeme_record;

/* Code points that a lexeme must still have, and may still have. */
typedef struct tks_window {
    uint32_t least, most;
} tks_window;

TKS_PORTABLE tks_window tks_window_of(const DEVICE tks_lexeme_record *lexeme, uint32_t length) {
    tks_window window = {lexeme->min_length > length ? lexeme->min_length - length : 0,
                         lexeme->max_length - (lexeme->max_length == TKS_UNBOUNDED ? 0 : length)};
    return window;
}

/* Bounds over the tokens that stay inside a lexeme, in code points. `shortest` and `longest` are
 * what the automaton needs and allows after a token. */
typedef struct tks_slice_lengths {
    uint32_t most_shortest;
    uint32_t most_total;  /* of a token's length + shortest */
    uint32_t least_total; /* of its length + longest */
} tks_slice_lengths;

/* One token among the rising ids that follow the record, or one text token not among them. */
typedef struct tks_tokens_record {
    uint32_t kind, outside, count;
} tks_tokens_record;

enum {
    TKS_MARK_AFTER_SPACE = 1,   /* whitespace may come first */
    TKS_MARK_AFTER_NEWLINE = 2, /* one newline may */
    TKS_MARK_DISTINCT = 4,      /* it opens an item of an array whose items all differ */
    TKS_MARK_ENDS_VALUE = 8,
    TKS_MARK_BEGINS_MEMBER = 16, /* a key or an item of the frame follows */
    TKS_MARK_REPEATS_KEY = 32    /* its text is the latest of its frame's `seen` */
};

/* In code points. A token budget sets this much aside, since it prices a closer before the key. */
#define TKS_LONGEST_REPEATED_KEY 64U

/* A *mark* is a fixed text of a style, such as `</parameter>`. After it comes one of its literals,
 * or one of the marks, values, lexemes and containers whose offsets follow the record. */
typedef struct tks_mark_record {
    uint32_t kind, flags;
    uint32_t spacing;      /* the longest run of whitespace, from here on */
    uint32_t text, length; /* an offset in bytes, of a text that ends in NUL */
    uint32_t literals;     /* a table */
    uint32_t next_count;
} tks_mark_record;

/* The marks that a style has in place of brackets and commas: before the first member or item,
 * before a later one, and at the end. With no `first`, it is JSON's, and `close` comes after it. */
typedef struct tks_container_marks {
    uint32_t first, more, close;
} tks_container_marks;

enum {
    TKS_OBJECT_DISTINCT_TO_MIN = 1, /* undeclared keys differ until there are min_count keys */
    TKS_OBJECT_DISTINCT = 2,
    TKS_OBJECT_KEEPS_KEYS = TKS_OBJECT_DISTINCT_TO_MIN | TKS_OBJECT_DISTINCT,
    TKS_OBJECT_UNDECLARED_FLOAT = 4, /* undeclared keys come anywhere */
    TKS_CONTAINER_COMPARED = 8,      /* it is a compared value */
    TKS_ARRAY_COMPARES = 16          /* its items are, and all differ */
};

/* How the records of objects and arrays start. */
typedef struct tks_container_record {
    uint32_t kind;
    tks_container_marks marks;
    uint32_t flags;
    uint32_t comma_pad; /* the offset in bytes of fixed whitespace that ends in NUL */
} tks_container_record;

enum { TKS_KEY_REQUIRED = 1, TKS_KEY_FLOATING = 2, TKS_KEY_IN_DIAGRAM = 4 };

/* A table is a count, then that many literals in rising order of spelling. */
typedef struct tks_literal {
    uint32_t text;   /* the offset in bytes of its usual JSON spelling, which ends in NUL */
    uint32_t length; /* of that */
    uint32_t value;  /* a key's value, or 0 if it is forbidden; else the mark after it, or 0 */
    /* For a declared key: */
    uint32_t flags;
    uint32_t rank; /* its place among the ordered keys, or its bit among the floating ones */
} tks_literal;

/* *Ordered* keys come by rank, and undeclared keys after them. *Floating* keys come anywhere. The
 * offsets of the undeclared keys' lexemes follow the record. */
typedef struct tks_object_record {
    uint32_t kind;
    tks_container_marks marks;
    uint32_t flags;
    uint32_t comma_pad, colon_pad;
    uint32_t keys; /* a table */
    uint32_t ordered_count, floating_count;
    uint32_t next_required;  /* for each rank and one more, the first required rank from there on */
    uint32_t required_count; /* each extra key counts as one */
    uint32_t min_count, max_count;
    uint32_t extra_key_count;
    uint32_t diagram; /* or 0 */
    uint32_t lexeme_count;
} tks_object_record;

enum { TKS_NODE_DEAD, TKS_NODE_END, TKS_FIRST_NODE };

/* A decision diagram for the conditions among an object's keys. Each level is a key, whose values
 * are sorted into classes that no condition tells apart. A node has an edge for the key's absence
 * and one for each class, to a node of the next level. The object is valid if its keys lead from
 * the root to TKS_NODE_END. The levels follow the record. */
typedef struct tks_diagram_record {
    uint32_t level_count, node_count, edge_count;
    /* With more than one root, every key has a level, and the nth root allows n of them. */
    uint32_t roots, root_count;
    uint32_t levels_by_move; /* see machine/keys.h */
} tks_diagram_record;

typedef struct tks_level_record {
    uint32_t key;  /* its index in the object's table */
    uint32_t move; /* 0 if it cannot come */
    uint32_t values, class_count;
    uint32_t first_node, node_count;
    uint32_t edges;
} tks_level_record;

/* The values that an item may take: `hit` counts toward `contains`, and `miss` does not. */
typedef struct tks_slot {
    uint32_t miss, hit;
} tks_slot;

/* A slot for each prefix item follows the record, and one for the rest.
 *
 * An array that has more to count than one kind of hit has `states`: an automaton over its items,
 * in which every state can finish. Its slots are then disjoint classes of items, each a `miss`. */
typedef struct tks_array_record {
    uint32_t kind;
    tks_container_marks marks;
    uint32_t flags;
    uint32_t comma_pad;
    uint32_t prefix_count;
    uint32_t min_count, max_count;
    uint32_t min_hits, max_hits;
    /* A count, then a row for each state: the fewest items that finish it, and for each slot the
     * next state or TKS_UNBOUNDED. The start is first, and the others need ever more items. */
    uint32_t states;
    /* If it compares items and may need a later one than the first: for each slot, how many of its
     * values a shortest way to finish can use, the earlier items included. Else 0. */
    uint32_t needed;
} tks_array_record;

/* `count` minimum depths follow the record, then as many signed changes of depth. */
typedef struct tks_stack_record {
    uint32_t kind, count;
    uint32_t final_depth; /* TKS_UNBOUNDED for any */
} tks_stack_record;

/* How a terminal may start: with an ASCII byte, or as one of these. See tks_starts. */
enum {
    TKS_START_WIDE = 0x80, /* with a code point past ASCII */
    TKS_START_NOT_PLAIN,   /* with a terminal that is no plain lexeme: a JSON value or a token */
    TKS_START_ANY,         /* in the set of every terminal */
    TKS_START_NONE         /* in no set */
};

/* On a device, records after the program stand in for the parser. Each says what may follow a
 * terminal: the end of the text, or one of the `count` tks_expected_records after it. */
typedef struct tks_continuation_record {
    uint32_t complete, count;
    uint32_t cost; /* see costs.h; 0 without a token budget */
} tks_continuation_record;

typedef struct tks_expected_record {
    uint32_t terminal, continuation, starts; /* offsets */
} tks_expected_record;

#define TKS_RECORD(type, program, offset) ((const DEVICE type *)((program) + (offset)))
#define TKS_AFTER(type, record) ((const DEVICE type *)((record) + 1))

TKS_PORTABLE const DEVICE tks_literal *tks_table_literals(const DEVICE uint32_t *program,
                                                          uint32_t table) {
    return TKS_RECORD(tks_literal, program, table + 1);
}

TKS_PORTABLE const DEVICE uint8_t *tks_program_text(const DEVICE uint32_t *program,
                                                    uint32_t byte_offset) {
    return (const DEVICE uint8_t *)program + byte_offset;
}

TKS_PORTABLE const DEVICE uint32_t *tks_array_state(const DEVICE uint32_t *program,
                                                    const DEVICE tks_array_record *array,
                                                    uint32_t state) {
    return program + array->states + 1 + (uint64_t)state * (array->prefix_count + 2);
}

/* The slot of the item that comes after `count` others, in an array without states. */
TKS_PORTABLE tks_slot tks_slot_of(const DEVICE tks_array_record *array, uint32_t count) {
    return TKS_AFTER(tks_slot, array)[count < array->prefix_count ? count : array->prefix_count];
}

/* Whether an array with `count` items, `hits` of them hits, can still be finished. */
TKS_PORTABLE bool tks_array_can_finish(const DEVICE tks_array_record *array, uint32_t count,
                                       uint32_t hits) {
    uint64_t fewest = hits;
    uint64_t most = hits;
    for (; count <= array->max_count && fewest <= array->max_hits; count++) {
        if (count >= array->min_count && most >= array->min_hits)
            return true;
        tks_slot slot = tks_slot_of(array, count);
        if (!slot.miss && !slot.hit)
            return false;
        if (count >= array->prefix_count) {
            uint64_t for_hits = most < array->min_hits ? array->min_hits - most : 0;
            uint64_t for_count = count < array->min_count ? array->min_count - count : 0;
            uint64_t more = for_hits > for_count ? for_hits : for_count;
            return (slot.hit || !for_hits) && count + more <= array->max_count &&
                   (slot.miss || fewest + more <= array->max_hits);
        }
        fewest += !slot.miss;
        most += slot.hit != 0;
    }
    return false;
}

#endif
