#include "compile/schema/read/keywords.h"

enum {
    SINCE_2020 = TKS_DRAFT_2020 | TKS_DRAFT_UNSTATED,
    SINCE_2019 = TKS_DRAFT_2019 | SINCE_2020,
    SINCE_7 = TKS_DRAFT_7 | SINCE_2019,
    SINCE_6 = TKS_DRAFT_6 | SINCE_7,
    ALWAYS = TKS_DRAFT_4 | SINCE_6
};

/* The C compiler turns these tests into a switch on the length. */
#define MATCH(keyword, name, drafts)                                                               \
    if (key.length == sizeof(name) - 1 && memcmp(key.data, name, sizeof(name) - 1) == 0)           \
        return draft & (drafts) ? (keyword) : TKS_KW_COUNT;

/* TKS_KW_COUNT if the draft has no such keyword. */
static tks_keyword keyword_named(tks_bytes key, unsigned draft) {
    TKS_KEYWORDS(MATCH)
    return TKS_KW_COUNT;
}

/* With `x-unenforced`, whoever made a schema lists the checks that it leaves out, such as a Python
 * type's validators. Each becomes one of the grammar's drops. Anything but a list of strings is an
 * annotation like any other. */
static void list_unenforced(tks_schema_ctx *c, tks_schema_place place, const tks_json *notes) {
    tks_scope *scope = c->scope;
    if (notes->kind != TKS_JSON_ARRAY)
        return;
    /* Only the pointer is wanted: nobody has seen the lines of a generated schema. */
    char pointer[sizeof scope->error->pointer];
    tks_json_pointer(place.resource->source->root, place.json, pointer, sizeof pointer);
    for (uint32_t i = 0; i < notes->count; i++) {
        if (notes->items[i].kind != TKS_JSON_STRING)
            continue;
        tks_bytes drop = tks_format(scope, "not enforced: %.*s, at %s",
                                    TKS_SHOW(tks_json_text(&notes->items[i])),
                                    pointer[0] ? pointer : "the root");
        tks_add_distinct(scope, &c->builder->drops, drop); /* a schema may be read more than once */
    }
}

tks_keywords tks_keywords_scan(tks_schema_ctx *c, tks_schema_place place) {
    tks_draft draft = place.resource->draft;
    tks_keywords k = {.ctx = c, .place = place};
    if (draft == TKS_DRAFT_ANCIENT) {
        c->site =
            (tks_error_site){tks_json_get(place.resource->root, "$schema"), place.resource->source};
        tks_fail(c->scope, TKS_ERROR_SYNTAX, "drafts before 4 are not supported");
    }
    tks_spend(c->scope, place.json->count);
    for (uint32_t i = 0; i < place.json->count; i++) {
        const tks_json *member = &place.json->items[i];
        tks_keyword keyword = keyword_named(tks_json_key(member), draft);
        if (keyword == TKS_KW_COUNT && tks_bytes_is(tks_json_key(member), "x-unenforced"))
            list_unenforced(c, place, member);
        /* Draft 3's `required: true` is about the enclosing object, and is read with its
         * `properties`. */
        bool is_flag = member->kind == TKS_JSON_TRUE || member->kind == TKS_JSON_FALSE;
        if (keyword == TKS_KW_COUNT || (keyword == TKS_KW_REQUIRED && is_flag))
            continue;
        *(tks_is_dropped(c, member) ? &k.dropped : &k.present) |= (uint64_t)1 << keyword;
        k.member[keyword] = i;
    }
    if ((k.present | k.dropped) >> TKS_KW_REF & 1 && (draft & TKS_DRAFTS_TO_7))
        k.present &= (uint64_t)1 << TKS_KW_REF;
    return k;
}

void tks_fail_after_drop(const tks_keywords *k) {
    tks_fail(k->ctx->scope, TKS_ERROR_UNSUPPORTED, "it depends on a keyword that was dropped");
}

const tks_json *tks_take_kind(const tks_keywords *k, tks_keyword keyword, tks_json_kind kind) {
    const tks_json *value = tks_take(k, keyword);
    return value ? tks_json_expect(TKS_AT_KEYWORD(k->ctx), value, kind) : NULL;
}

tks_formula *tks_subschema(const tks_keywords *k, const tks_json *schema, bool in_place) {
    tks_schema_ctx *c = k->ctx;
    return tks_formula_at(c, tks_registry_enter(&c->registry, k->place.resource, schema),
                          in_place && k->annotated);
}
