/* Reading a schema object into a set: which keywords there are, and their values, checked as they
 * are taken. Start at tks_read_schema, in read.c. */
#ifndef TKS_COMPILE_SCHEMA_READ_KEYWORDS_H
#define TKS_COMPILE_SCHEMA_READ_KEYWORDS_H

#include "compile/schema/sets/model.h"

/* Each keyword's constant, its name, and the drafts that have it. Those of a group stay together,
 * as tks_has_any tests a range. */
#define TKS_KEYWORDS(X)                                                                            \
    X(TKS_KW_TYPE, "type", ALWAYS)                                                                 \
    X(TKS_KW_NULLABLE, "nullable", TKS_DRAFT_UNSTATED)                                             \
    X(TKS_KW_ENUM, "enum", ALWAYS)                                                                 \
    X(TKS_KW_CONST, "const", SINCE_6)                                                              \
    /* Numbers */                                                                                  \
    X(TKS_KW_MINIMUM, "minimum", ALWAYS)                                                           \
    X(TKS_KW_MAXIMUM, "maximum", ALWAYS)                                                           \
    X(TKS_KW_EXCLUSIVE_MINIMUM, "exclusiveMinimum", ALWAYS)                                        \
    X(TKS_KW_EXCLUSIVE_MAXIMUM, "exclusiveMaximum", ALWAYS)                                        \
    X(TKS_KW_MULTIPLE_OF, "multipleOf", ALWAYS)                                                    \
    /* Strings */                                                                                  \
    X(TKS_KW_MIN_LENGTH, "minLength", ALWAYS)                                                      \
    X(TKS_KW_MAX_LENGTH, "maxLength", ALWAYS)                                                      \
    X(TKS_KW_PATTERN, "pattern", ALWAYS)                                                           \
    X(TKS_KW_FORMAT, "format", ALWAYS)                                                             \
    /* Arrays */                                                                                   \
    X(TKS_KW_ITEMS, "items", ALWAYS)                                                               \
    X(TKS_KW_PREFIX_ITEMS, "prefixItems", SINCE_2020)                                              \
    X(TKS_KW_ADDITIONAL_ITEMS, "additionalItems", ALWAYS)                                          \
    X(TKS_KW_MIN_ITEMS, "minItems", ALWAYS)                                                        \
    X(TKS_KW_MAX_ITEMS, "maxItems", ALWAYS)                                                        \
    X(TKS_KW_UNIQUE_ITEMS, "uniqueItems", ALWAYS)                                                  \
    X(TKS_KW_CONTAINS, "contains", SINCE_6)                                                        \
    X(TKS_KW_MIN_CONTAINS, "minContains", SINCE_2019)                                              \
    X(TKS_KW_MAX_CONTAINS, "maxContains", SINCE_2019)                                              \
    /* Objects */                                                                                  \
    X(TKS_KW_PROPERTIES, "properties", ALWAYS)                                                     \
    X(TKS_KW_REQUIRED, "required", ALWAYS)                                                         \
    X(TKS_KW_ADDITIONAL_PROPERTIES, "additionalProperties", ALWAYS)                                \
    X(TKS_KW_PATTERN_PROPERTIES, "patternProperties", ALWAYS)                                      \
    X(TKS_KW_PROPERTY_NAMES, "propertyNames", SINCE_6)                                             \
    X(TKS_KW_MIN_PROPERTIES, "minProperties", ALWAYS)                                              \
    X(TKS_KW_MAX_PROPERTIES, "maxProperties", ALWAYS)                                              \
    /* These apply other schemas to the same value. Later drafts recommend `dependencies` too. */  \
    X(TKS_KW_REF, "$ref", ALWAYS)                                                                  \
    X(TKS_KW_DYNAMIC_REF, "$dynamicRef", SINCE_2020)                                               \
    X(TKS_KW_RECURSIVE_REF, "$recursiveRef", TKS_DRAFT_2019 | TKS_DRAFT_UNSTATED)                  \
    X(TKS_KW_ALL_OF, "allOf", ALWAYS)                                                              \
    X(TKS_KW_ANY_OF, "anyOf", ALWAYS)                                                              \
    X(TKS_KW_ONE_OF, "oneOf", ALWAYS)                                                              \
    X(TKS_KW_IF, "if", SINCE_7)                                                                    \
    X(TKS_KW_DEPENDENCIES, "dependencies", ALWAYS)                                                 \
    X(TKS_KW_DEPENDENT_REQUIRED, "dependentRequired", SINCE_2019)                                  \
    X(TKS_KW_DEPENDENT_SCHEMAS, "dependentSchemas", SINCE_2019)                                    \
    X(TKS_KW_NOT, "not", ALWAYS)                                                                   \
    /* These depend on other keywords. */                                                          \
    X(TKS_KW_THEN, "then", SINCE_7)                                                                \
    X(TKS_KW_ELSE, "else", SINCE_7)                                                                \
    X(TKS_KW_UNEVALUATED_ITEMS, "unevaluatedItems", SINCE_2019)                                    \
    X(TKS_KW_UNEVALUATED_PROPERTIES, "unevaluatedProperties", SINCE_2019)

#define TKS_KEYWORD_CONSTANT(keyword, name, drafts) keyword,
typedef enum tks_keyword { TKS_KEYWORDS(TKS_KEYWORD_CONSTANT) TKS_KW_COUNT } tks_keyword;
_Static_assert(TKS_KW_COUNT <= 64, "a set of keywords is one word");

/* The keywords of one schema object, which the readers take as `k`. */
typedef struct tks_keywords {
    tks_schema_ctx *ctx;
    tks_schema_place place;
    uint64_t present, dropped;
    uint32_t member[TKS_KW_COUNT]; /* for those present, the index in the object */
    bool annotated;
    bool before; /* the keyword being applied stands before `properties` */
} tks_keywords;

static inline bool tks_is_dropped(const tks_schema_ctx *c, const tks_json *keyword) {
    return tks_map_find(c->dropped, &keyword, sizeof(void *));
}

/* ---- keywords.c ---- */

/* Leaves out the keywords that the draft does not have, and those that `lenient` dropped. */
tks_keywords tks_keywords_scan(tks_schema_ctx *c, tks_schema_place place);

static inline bool tks_has(const tks_keywords *k, tks_keyword keyword) {
    return k->present >> keyword & 1;
}

static inline bool tks_has_any(const tks_keywords *k, tks_keyword first, tks_keyword last) {
    return k->present >> first & (((uint64_t)2 << (last - first)) - 1);
}

/* The keyword's value, or NULL. From here on, errors name this keyword. */
static inline const tks_json *tks_take(const tks_keywords *k, tks_keyword keyword) {
    if (!tks_has(k, keyword))
        return NULL;
    const tks_json *value = &k->place.json->items[k->member[keyword]];
    k->ctx->site = (tks_error_site){value, k->place.resource->source};
    return value;
}

/* Refuses the keyword just taken: it applies to what a dropped keyword leaves, which is unknown. */
_Noreturn void tks_fail_after_drop(const tks_keywords *k);

/* For the JSON checks, whose faults get their place later, from the current keyword. */
#define TKS_AT_KEYWORD(c) (&(tks_json_source){.scope = (c)->scope})

static inline void tks_expect_kind(const tks_keywords *k, const tks_json *value,
                                   tks_json_kind kind) {
    tks_json_expect(TKS_AT_KEYWORD(k->ctx), value, kind);
}

/* As tks_take, for a value that must be of one kind. */
const tks_json *tks_take_kind(const tks_keywords *k, tks_keyword keyword, tks_json_kind kind);

/* For a subschema that applies to a member or item, or with `in_place` to this value. */
tks_formula *tks_subschema(const tks_keywords *k, const tks_json *schema, bool in_place);

/* ---- assertions.c ---- */

/* The set that `type` and the keywords for each type describe. */
tks_set *tks_read_assertions(const tks_keywords *k);

/* Requires each key of a JSON array of names, in an object whose properties are not shared. */
void tks_require(const tks_keywords *k, tks_object_shape *object, const tks_json *names,
                 bool always);

/* read.c: the set of a schema, with all its keywords applied. */
tks_set *tks_read_schema(tks_schema_ctx *c, tks_schema_place place, bool annotated);

/* guidance.c: narrows `options` to what the root's "x-guidance" allows. */
void tks_apply_guidance(tks_schema_ctx *c, tks_grammar_options *options);

#endif
